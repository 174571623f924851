"""An exercise whose answer is a function: what a learner is told about theirs."""

from contextlib import suppress
from itertools import pairwise, product

import numpy as np

from tdlib.exercises.checking import advice, mistakes
from tdlib.exercises.checking.inputs import LONG_INPUTS, Case, first_steps
from tdlib.exercises.checking.mistakes import CHANGES_INPUTS, Mistake
from tdlib.exercises.checking.repair import Search
from tdlib.exercises.checking.running import StillRunning, quietly
from tdlib.exercises.checking.source import Source
from tdlib.exercises.checking.trials import (
    Specification,
    Trial,
    agree,
    close,
    copy_as_writable,
    fresh,
    same_shapes,
)
from tdlib.exercises.checking.values import argument_rows, holds_placeholder, shape_in_words, shown
from tdlib.exercises.checking.variants import Function
from tdlib.exercises.checking.verdict import Rows, Section, Status, Verdict, not_started
from tdlib.exercises.checking.working import notes_of

LONG_INPUT_TOLERANCE = 1e-3


class FunctionExercise(Specification):
    def check(self, answer: object, repair: bool = False) -> Verdict:
        if answer is ...:
            return not_started()
        if not callable(answer):
            message = "Give `check` the function itself: its name, with no brackets after it."
            return Verdict(Status.FAILED, message, (("you gave", shown(answer)),))
        arguments = list(self.problems[0].case)
        try:
            source = Source(answer, arguments, self.keywords)
        except (TypeError, ValueError):
            message = f"Your function should take `({', '.join(arguments)})`, in that order."
            if self.keywords:
                message += f" Keep the names `{', '.join(self.keywords)}`: they go by keyword."
            return Verdict(Status.FAILED, message)
        with quietly():
            return self._judge(source.by_keyword(answer), source, repair)

    def _judge(self, answer: Function, source: Source, repair: bool) -> Verdict:
        trials = self.trials(answer)
        overwriting = [trial for trial in trials if trial.changed()]
        wrong = [trial for trial in trials if not trial.is_right()]
        if not wrong and not overwriting:
            return self._judge_long(answer, source)
        last = trials[-1].outcome
        gap = source.gap(gave_numbers=bool(trials[-1].parts))
        if gap or holds_placeholder(last.value) or isinstance(last.error, NotImplementedError):
            return not_started(gap)

        failure = self._shortest(answer, wrong[0]) if wrong else overwriting[0]
        made = self.diagnose(answer, trials) if wrong else ()
        found = Search(self, source, trials).find(named=bool(made))
        if len(made) == 2 and found.faults:  # One edit corrects it, so the pair matched by chance.
            made = ()
        is_refused = self._writes_read_only(answer, trials[-1])
        if not made and not is_refused:
            made = self._general_slip(answer, trials)
        if overwriting or is_refused:
            made += (CHANGES_INPUTS,)
        mistake, also, *_ = (*found.mistakes, *made, None, None)
        message, rows = self._shown(answer, failure, source)
        more = *found.sections(repair), *self._ignored(answer, trials), *self._working(failure)
        line = found.line() if found.faults else advice.find_line(failure.outcome)
        return Verdict(Status.FAILED, message, rows, mistake, also, line, more)

    def _writes_read_only(self, answer: Function, trial: Trial) -> bool:
        """Whether `trial` raised only because the answer writes into a read-only argument."""
        if not isinstance(trial.outcome.error, ValueError):
            return False
        problem = trial.problem._replace(case=copy_as_writable(trial.problem.case))
        writable = self.attempt(answer, problem)
        return bool(writable.changed()) or not isinstance(writable.outcome.error, ValueError)

    def _judge_long(self, answer: Function, source: Source) -> Verdict:
        """A slow or recursive method is no fault, and neither are the errors of 32-bit numbers."""
        for size, rates in LONG_INPUTS if self.long else ():
            case = self.inputs(np.random.default_rng(size), size)
            trial = self._attempt_with(answer, case, rates)
            gave_up = isinstance(trial.outcome.error, StillRunning | RecursionError | MemoryError)
            if gave_up or trial.is_right(LONG_INPUT_TOLERANCE):
                continue
            message = f"Your function is right on short inputs, but not on {size} steps."
            rows = self._shown(answer, trial, source)[1]
            more = self._working(trial)
            if not self._has_power_out_of_range(answer, trial):
                return Verdict(Status.FAILED, message, rows, more=more)
            with np.errstate(divide="raise", invalid="raise", over="raise"):
                strict = self.attempt(answer, trial.problem).outcome
            if trial.parts:
                rows = strict.error_rows()[:1] + rows
            mistake = mistakes.POWERS_OUT_OF_RANGE
            return Verdict(Status.FAILED, message, rows, mistake, None, strict.get_line(), more)
        return Verdict(Status.PASSED, f"Your function is right on all {len(self.problems)} inputs.")

    def _attempt_with(self, answer: Function, case: Case, rates: Case) -> Trial:
        """Call `answer` on `case`, with `rates` in place of the arguments of the same names."""
        return self.attempt(answer, self.pose({k: rates.get(k, x) for k, x in case.items()}))

    def _has_power_out_of_range(self, answer: Function, trial: Trial) -> bool:
        """Whether the arithmetic fails in `trial`, but not at γ = λ = 1, where each power is 1."""
        is_finite = all(np.isfinite(part).all() for part in trial.parts)
        if is_finite and not isinstance(trial.outcome.error, ArithmeticError):
            return False
        rates = {"lam": 1.0, "gamma": 1.0, "alpha": 0.001}
        return self._attempt_with(answer, trial.problem.case, rates).is_right(LONG_INPUT_TOLERANCE)

    def _shortest(self, answer: Function, failure: Trial) -> Trial:
        """The failing episode, cut after the first step that goes wrong."""
        for steps in range(1, len(failure.given["ep"])) if self.by_steps else ():
            trial = self.attempt(answer, self.pose(first_steps(failure.problem.case, steps)))
            if not trial.is_right():
                return trial
        return failure

    def _general_slip(self, answer: Function, trials: list[Trial]) -> tuple[Mistake, ...]:
        """A mistake that any function can make, and that needs no mistaken version."""
        if all(trial.is_right() for trial in trials):
            return ()
        pairs = [(trial.parts, trial.problem.readings[0]) for trial in trials]
        if all(agree(got[::-1], right) for got, right in pairs):
            return (mistakes.PARTS_EXCHANGED,)
        if all(same_shapes(got, right) for got, right in pairs):
            if all(agree([np.flip(x, 0) if x.ndim else x for x in got], r) for got, r in pairs):
                return (mistakes.REVERSED_ORDER,)
            mine, exact = (np.concatenate([x for p in pairs for x in p[k]], None) for k in (0, 1))
            for places in range(5):
                near = np.allclose(mine, exact, rtol=0, atol=0.5 * 10.0**-places + 1e-9)
                if near and np.allclose(mine, mine.round(places), rtol=0, atol=1e-12):
                    return (mistakes.ROUNDED,)
        arrays = [name for name, x in trials[0].given.items() if isinstance(x, np.ndarray)]
        for k, name in product(range(len(trials[0].parts)), arrays):
            if all(agree(t.parts[k : k + 1], [t.problem.case[name]]) for t in trials):
                return (mistakes.ARGUMENT_RETURNED,)
        # An answer that passes its episode on to tdlib needs that episode as it is.
        for depth in () if isinstance(trials[-1].outcome.error, StillRunning) else (2, 1):
            listed = (p._replace(case=fresh(p.case, depth)) for p in self.problems)
            if all(self.attempt(answer, problem).is_right() for problem in listed):
                return (mistakes.WRITTEN_FOR_LISTS,)
        return ()

    def _ignored(self, answer: Function, trials: list[Trial]) -> list[Section]:
        """The arguments that change the right result, but never the answer's."""

        def is_ignored(name: str) -> bool:
            matters = False
            for trial, other in pairwise(trials):
                case, new = trial.problem.case, other.problem.case[name]
                if all(np.shape(case[k]) == np.shape(other.given[k]) for k in case if k != "ep"):
                    with suppress(IndexError):  # as where a time lies past the end of this episode
                        problem = self.pose(case | {name: new})
                        if not agree(self.attempt(answer, problem).parts, trial.parts):
                            return False
                        matters |= not agree(problem.readings[0], trial.problem.readings[0])
            return matters

        names = [name for name in trials[0].given if trials[-1].parts and is_ignored(name)]
        if not names:
            return []
        quoted = " or ".join(f"`{name}`" for name in names)
        sentences = [f"Changing {quoted} never changed your result, but it should."]
        sentences += [self.if_unused[name] for name in names if name in self.if_unused]
        return [Section("Not used.", " ".join(sentences))]

    def _shown(self, answer: Function, trial: Trial, source: Source) -> tuple[str, Rows]:
        """What went wrong on one input."""
        with quietly() as printed:
            again = self.attempt(answer, trial.problem)
        right, got, error = trial.problem.readings[0], trial.parts, trial.outcome.error
        wanted = " and ".join(shape_in_words(part.shape) for part in right)
        wanted = f"`{', '.join(self.returns)}`: {wanted}" if self.returns else wanted
        if self.returns and isinstance(trial.outcome.value, np.ndarray):
            got = got if same_shapes(got, right) else []  # The rows of one array are not results.
        rows = trial.outcome.error_rows() if error else source.returns()
        if isinstance(error, StillRunning):
            message = error.message
        elif error:
            message = f"Your function raised an error on this input. {advice.for_error(error)}"
        elif trial.outcome.value is None:
            message = f"Your function returned `None`. {advice.for_none(rows)}"
        elif not got:
            message = f"Your function should return {wanted}."
        elif not same_shapes(got, right):
            given = " and ".join(shape_in_words(part.shape) for part in got)
            message = f"For this input your function should return {wanted}, but it gave {given}."
        elif not all(np.isfinite(part).all() for part in got):
            message = "Your result holds NaN or infinity."
        elif trial.is_right():
            message, rows = "Your results are right, but the call changed an argument.", ()
        else:
            message, rows = "This is the smallest input on which your function went wrong.", ()
            if not agree(again.parts, got):
                message += " A second call with this same input gave a different result."
        rows += argument_rows(trial.problem.case)
        for k, name in enumerate(self.returns or ("",)):
            rows += ((f"expected {name}".strip(), shown(right[k])),)
            rows += ((f"got {name}".strip(), shown(got[k])),) if got else ()
        rows += () if got or error else (("got", shown(trial.outcome.value)),)
        rows += tuple((f"{name} after", shown(x)) for name, x in trial.changed().items())
        return message.strip(), rows + printed.rows()

    def _working(self, trial: Trial) -> tuple[Section, ...]:
        """The solution's notes, up to the first step at which the answer's result leaves it."""
        notes, right = notes_of(self.right, fresh(trial.problem.case)), trial.problem.readings[0]
        times = list(dict.fromkeys(note.time for note in notes))
        text = "These are the right numbers on the way."
        if same_shapes(trial.parts, right) and None not in times and right[0].ndim:
            wrong = [
                t for t in times if self.by_steps or not close(trial.parts[0][t], right[0][t]).all()
            ]
            if wrong := wrong[-1:] if self.by_steps else wrong:
                times = times[: times.index(wrong[0]) + 1]
                position = "first wrong after" if self.by_steps else "wrong at"
                text = f"Your result is {position} step {wrong[0]}. {text}"
        rows = tuple(
            (label if time is None else f"step {time}: {label}", shown(value))
            for label, value, time in notes
            if time in times[-2:]
        )
        return (Section("The working.", text, rows),) if rows and not trial.is_right() else ()
