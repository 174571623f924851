"""An exercise whose answer is a number, or a few, worked by hand."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from tdlib.arrays import Bools, Floats
from tdlib.exercises.checking import advice
from tdlib.exercises.checking.mistakes import STOPPED_EARLY, Mistake
from tdlib.exercises.checking.running import run
from tdlib.exercises.checking.values import as_numbers, holds_placeholder, shape_in_words, shown
from tdlib.exercises.checking.verdict import Section, Status, Verdict, not_started

SLACK = 1e-9
Made = tuple[Mistake, ...]


def _expand_answer(answer: object) -> object:
    """Read any ordered iterable as a list. One that raises or never ends is left unchanged."""
    outcome = run(lambda: answer)
    return answer if outcome.error else outcome.value


@dataclass(frozen=True, kw_only=True)
class NumberExercise:
    """`mistakes` gives the answer that each mistake leads to, or a list of such answers.

    An answer passes if it is right to `decimals` places, whether rounded or cut off. Feedback
    never reveals `right`. `steps` are results on the way, and `pairs` two mistakes at once.
    """

    right: ArrayLike
    mistakes: Mapping[Mistake, ArrayLike] = field(default_factory=dict)
    decimals: int = 2
    moral: str = "That is right."
    steps: Mapping[str, ArrayLike] = field(default_factory=dict)
    pairs: Mapping[Made, ArrayLike] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for mistake, wrong in self.mistakes.items():
            if np.shape(self.right) not in (np.shape(wrong), np.shape(wrong)[1:]):
                raise ValueError(f"the answer for {mistake.name!r} must have the shape of `right`")
            if any(self._is(w.round(self.decimals), self.right) for w in self._each(wrong)):
                raise ValueError(
                    f"the answer for {mistake.name!r} would pass at decimals={self.decimals}; "
                    "raise decimals or change the question"
                )

    def check(self, answer: object, steps: object = None) -> Verdict:
        answer = _expand_answer(answer)
        verdict = not_started() if holds_placeholder(answer) else self._judge(answer)
        if steps is not None:
            return replace(verdict, more=(self._judge_steps(_expand_answer(steps)),))
        if verdict.status is Status.FAILED and self.steps and not verdict.mistake:
            return replace(verdict, more=(self.invitation(),))
        return verdict

    def invitation(self) -> Section:
        blanks = [f"{np.full(np.shape(x), ...).tolist()}" for x in self.steps.values()]
        text = f"To check your working, add `steps=[{', '.join(blanks)}]` to the `check` call."
        rows = tuple((f"step {k}", label) for k, label in enumerate(self.steps, 1))
        return Section("Step by step.", text.replace("Ellipsis", "..."), rows)

    def _judge(self, answer: object) -> Verdict:
        rows = (("your answer", shown(answer)),)
        got = as_numbers(answer)
        if got is None or got.shape != np.shape(self.right):
            return Verdict(Status.FAILED, self._wrong_form(answer), rows)
        if not np.isfinite(got).all():
            return Verdict(Status.FAILED, "Your answer holds NaN or infinity.", rows)
        agrees = self._agrees(got, self.right)
        if agrees.all():
            return Verdict(Status.PASSED, self.moral)
        alone: dict[Made, ArrayLike] = {(m,): wrong for m, wrong in self.mistakes.items()}
        matches = self._explaining(got, alone)
        if not matches and (
            step := next((k for k, x in self.steps.items() if self._is(got, x)), 0)
        ):
            return Verdict(Status.FAILED, f"That is a step: {step}.", rows, STOPPED_EARLY)
        if not matches and self._is_rounded(got):
            message = f"That is close. Keep more digits, and give {self.decimals} decimal places."
        elif not matches and got.ndim == 1 and self._is(np.sort(got), np.sort(self.right)):
            message = "Those are the right numbers, but not in the order that was asked for."
        elif not matches and np.allclose(got, self.right, rtol=0.01, atol=0):
            message = "That is close. Check your arithmetic, and round nothing until the end."
        elif got.ndim == 1 and agrees.any():
            matches = matches or self._explaining(got, self.pairs)
            places = " and ".join(f"number {place + 1}" for place in np.flatnonzero(~agrees))
            message = f"Some are right. Counting from 1, look again at {places}."
        elif len(matches := matches or self._explaining(got, self.pairs)) == 1:
            message = "Your answer is not right."
        else:
            index = int(np.argmin(agrees))
            size = "large" if got.flat[index] > np.ravel(self.right)[index] else "small"
            subject = "first wrong number" if got.ndim else "answer"
            message = f"Your {subject} is too {size}."
        if len(matches) == 1:
            message += " The explanation below gives the same answer, so check it first."
        mistake, also, *_ = (*(matches[0] if len(matches) == 1 else ()), None, None)
        return Verdict(Status.FAILED, message, rows, mistake, also)

    def _judge_steps(self, steps: object) -> Section:
        if not isinstance(steps, list | tuple) or not 0 < len(steps) <= len(self.steps):
            return self.invitation() if self.steps else Section("Steps.", "This one has none.")
        rows, first_wrong = [], ""
        for given, (label, right) in zip(steps, self.steps.items(), strict=False):
            if not holds_placeholder(given):
                got = as_numbers(given)
                fine = got is not None and self._is(got, right)
                first_wrong = first_wrong or ("" if fine else label)
                rows.append((label, f"{shown(given)} is {'right' if fine else 'not right'}"))
        text = f"The first to go wrong is: {first_wrong}." if first_wrong else "None is wrong."
        return Section("Your steps.", text, tuple(rows)) if rows else self.invitation()

    def _explaining(self, got: Floats, answers: Mapping[Made, ArrayLike]) -> list[Made]:
        return [
            m for m, wrong in answers.items() if any(self._is(got, w) for w in self._each(wrong))
        ]

    def _each(self, answers: ArrayLike) -> Floats:
        return np.asarray(answers, dtype=float).reshape(-1, *np.shape(self.right))

    def _is(self, got: Floats, wanted: ArrayLike) -> bool:
        return got.shape == np.shape(wanted) and bool(self._agrees(got, wanted).all())

    def _agrees(self, got: Floats, wanted: ArrayLike) -> Bools:
        unit = 10.0**-self.decimals
        exact = np.asarray(wanted, dtype=float)
        cut_off = np.trunc(np.round(exact / unit, 6)) * unit
        return np.asarray((abs(got - exact) <= unit / 2 + SLACK) | (abs(got - cut_off) <= SLACK))

    def _is_rounded(self, got: Floats) -> bool:
        """Right, but to one place fewer than was asked for."""
        fewer = NumberExercise(right=self.right, decimals=self.decimals - 1)
        return np.array_equal(got, got.round(fewer.decimals)) and fewer._is(got, self.right)

    def _wrong_form(self, answer: object) -> str:
        message = f"The answer should be {shape_in_words(np.shape(self.right))}."
        if isinstance(answer, str):
            return f"{message} Yours is text: leave out the quotation marks."
        size = np.size(self.right)
        if (
            isinstance(answer, tuple | list)
            and size < len(answer) <= 2 * size
            and all(isinstance(part, int) for part in answer)
        ):
            return f"{message} {advice.DECIMAL_COMMA}"
        return message
