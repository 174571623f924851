"""Finding the line at fault: the search for one edit, or two, that make a function right."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tdlib.exercises.checking.edits import Edit, Editor
from tdlib.exercises.checking.inputs import scale_case
from tdlib.exercises.checking.mistakes import Mistake
from tdlib.exercises.checking.source import Lines, Place, Source, format_code, parsed
from tdlib.exercises.checking.trials import Problem, Specification, Trial, close, fresh, same_shapes
from tdlib.exercises.checking.values import as_numbers
from tdlib.exercises.checking.variants import Function, source_of
from tdlib.exercises.checking.verdict import Section

# The budget is in lines run, or their like, so that a verdict is the same on any machine.
MOST_WORK = 1_100_000
WORK_PER_CHARACTER = 0.2
WORK_PER_CALL = 25
MAX_EDITS_PER_LINE = 4
# The order of the search after the cheapest single edits: a cost, or `TWO_EDITS` for the next pair.
TWO_EDITS = 0
SCHEDULE = (3, TWO_EDITS, 4, TWO_EDITS, TWO_EDITS, 5, *[TWO_EDITS] * 20)
# Shown only where logical negation in place of `~` is the repair.
BITWISE_NOT = (
    "On a Python bool or on an integer, `~` is not logical negation: `~True` is -2 and `~False` "
    "is -1. Use `not` for one value, or `np.logical_not` for an array."
)

Fault = list[Edit]
"""The best edit on each of the lines that can equally well be blamed."""


class SearchBudgetError(Exception):
    """The search has done more than `MOST_WORK`."""


class Finding(NamedTuple):
    """The faults that together make it wrong. `mistakes` remain once the first is corrected."""

    faults: tuple[Fault, ...] = ()
    mistakes: tuple[Mistake, ...] = ()

    def line(self) -> int | None:
        # Of two statements in the wrong order, each is at fault.
        sure = (f for f in self.faults if len(f) == 1 or [e.kind for e in f] == ["moved"] * 2)
        return next((fault[0].place.number for fault in sure), None)

    def sections(self, repair: bool) -> Iterator[Section]:
        for fault in self.faults:
            rows = tuple(edit.place.row() for edit in fault)
            text = BITWISE_NOT if all(edit.kind == "negation" for edit in fault) else ""
            yield Section(f"Look at {' or '.join(dict(rows))}.", text, rows)
        if self.faults and repair:
            text = "This version gives the expected results on the short inputs of the check."
            yield Section("A repair.", text, (("", format_code(self.faults[-1][0].lines)),))
        elif self.faults:
            yield Section("Stuck?", "To see a repair, add `repair=True` to the `check` call.")


class Search:
    def __init__(self, exercise: Specification, source: Source, trials: list[Trial]) -> None:
        self.exercise, self.source, self.trials = exercise, source, trials
        self.work = 0.0
        self.wrong = [trial.problem for trial in trials if not trial.is_right()][:1]
        self.may_write = bool(self.wrong) and any(trial.changed() for trial in trials)
        self.order = [*self.wrong, *exercise.problems[24:], *exercise.problems[:24]]
        self.order += _pose_scaled_problems(exercise)
        self.probes = [*exercise.problems[14:42:4], *exercise.problems[:12:4], *self.wrong]
        self.most_lines = 1000 + 20 * max((t.outcome.lines for t in trials if t.parts), default=50)
        self.runnable: list[tuple[Edit, Function]] = []
        self.solution = ""
        with suppress(OSError, TypeError, SyntaxError, AttributeError):  # It may have no text.
            self.solution = ast.unparse(ast.parse(source_of(exercise.right)[0]))

    def find(self, named: bool) -> Finding:
        """Likelier repairs first. Costs that are searched together compete, to their end."""
        lines = self.source.lines
        with suppress(SearchBudgetError):
            if not self._rebuilds():
                return Finding()
            if fault := self._mend(lines, 1, 2):
                return Finding((fault,))
            first_steps = self._first_steps()
            for cost in () if named else SCHEDULE:
                if cost == TWO_EDITS:
                    found = self._complete_repair(*next(first_steps, ([], ())))
                    if found.faults:
                        return found
                elif fault := self._mend(lines, cost):
                    return Finding((fault,))
        return Finding()

    def _complete_repair(self, first: Fault, known: tuple[Mistake, ...]) -> Finding:
        """Search for a second edit that gives the expected results together with `first`."""
        second = self._mend(first[0].lines, 1, 2) if first else []
        if not second:
            return Finding()
        if second[0].place == first[0].place:
            return Finding((second,))
        if first[0].kind in ("extra", "deleted"):  # The second edit may only make up for it.
            return Finding()
        return Finding((first, second), known)

    def _rebuilds(self) -> bool:
        """Whether the text is that of the function: its file may have changed since it ran."""
        with suppress(Exception):
            function = self.source.build(self.source.lines)
            tried = [t for t in self.trials if t.parts]
            return all(self._try(function, t.problem).is_right() == t.is_right() for t in tried)
        return False

    def _mend(self, lines: Lines, *costs: int) -> Fault:
        editor, repairs = Editor(lines, self.solution, self.source.own_names), []
        seen = {"\n".join(text for text, _ in editor.lines)}
        for edit in (edit for cost in costs for edit in editor.edits(cost)):
            if (text := "\n".join(text for text, _ in edit.lines)) not in seen:
                seen.add(text)
                self.work += WORK_PER_CHARACTER * len(text)
                with suppress(SyntaxError, NameError, TypeError, ValueError):
                    repairs += [edit] * self._is_right(self.source.build(edit.lines), edit)
        # Code that no longer reads an argument has been replaced, and not mended.
        unread = _unread_arguments(editor.lines)
        return self._blame([e for e in repairs if _unread_arguments(e.lines) <= unread])

    def _try(self, function: Function, problem: Problem) -> Trial:
        if self.work > MOST_WORK:
            raise SearchBudgetError
        trial = self.exercise.attempt(function, problem, self.most_lines)
        self.work += WORK_PER_CALL + trial.outcome.lines
        return trial

    def _is_right(self, function: Function, edit: Edit) -> bool:
        for k, problem in enumerate(self.order):
            trial = self._try(function, problem)
            if not trial.is_right() or (trial.changed() and not self.may_write):
                self.runnable += [(edit, function)] * (bool(trial.parts) and edit.cost <= 2)
                self.order.insert(0, self.order.pop(k))  # It may well refute the next edit too.
                return False
        return True

    def _blame(self, repairs: list[Edit]) -> Fault:
        """Prefer edits that leave no variable unused, and then those that work as `right` does."""
        # Where a statement can be deleted, another edit may work only by disabling it.
        deletions = [edit for edit in repairs if edit.kind == "deleted"]
        negations = [edit for edit in repairs if edit.kind == "negation"]
        repairs = deletions or negations or repairs
        right = self._values_in(self.exercise.right) if repairs else set()

        def doubt(edit: Edit) -> tuple[int, ...]:
            names = [n for n in ast.walk(parsed(edit.lines)) if isinstance(n, ast.Name)]
            unused = {n.id for n in names} - {n.id for n in names if isinstance(n.ctx, ast.Load)}
            shared = self._values_in(self.source.build(edit.lines)) & right
            return len(unused), -len(shared)

        by_place: dict[Place, list[Edit]] = {}
        for edit in sorted(repairs, key=lambda edit: sum(len(text) for text, _ in edit.lines)):
            by_place.setdefault(edit.place, []).append(edit)
        # On each line, the shortest code is shown, and the likeliest edit decides the blame.
        ranked = []
        for _, edits in sorted(by_place.items()):
            doubts = [doubt(edit) for edit in edits[:MAX_EDITS_PER_LINE]]
            best = edits[doubts.index(min(doubts))]
            ranked.append(((*min(doubts), min(edit.cost for edit in edits)), best))
        least = min((rank for rank, _ in ranked), default=None)
        return [edit for rank, edit in ranked if rank == least]

    def _values_in(self, function: Function) -> set[tuple[int, bytes]]:
        """What its variables hold on the way, but for zeros, which match by chance."""
        seen: set[tuple[int, bytes]] = set()
        tracer = sys.gettrace()

        def look(frame: FrameType, event: str, arg: object) -> Any:
            held = (x for x in frame.f_locals.values() if isinstance(x, float | list | np.ndarray))
            telling = (x for x in map(as_numbers, held) if x is not None and x.any())
            seen.update((id(problem), _key(x)) for x in telling)
            return None if "numpy" in frame.f_code.co_filename else look

        for problem in [p for p in self.probes[:3] + self.wrong if self._try(function, p).parts]:
            sys.settrace(look)
            try:
                with suppress(Exception):
                    function(**fresh(problem.case))
            finally:
                sys.settrace(tracer)
        return seen

    def _results(self, function: Function) -> Iterator[Any]:
        """The result on each probe, as one row. NaN where there is none of the right shape."""
        for problem in self.probes:
            got, right = self._try(function, problem).parts, problem.readings[0]
            row = np.concatenate(got if same_shapes(got, right) else right, axis=None)
            yield row if same_shapes(got, right) else row * np.nan

    def _first_steps(self) -> Iterator[tuple[Fault, tuple[Mistake, ...]]]:
        """Edits that spoil no right entry: first those that leave just a known mistake."""
        start, right = (
            list(self._results(f))
            for f in (self.source.build(self.source.lines), self.exercise.right)
        )
        known = {_key(*self._results(f)) for made, f in self.exercise.versions if len(made) == 1}
        alike: dict[bytes, list[Edit]] = {}
        for edit, function in self.runnable:
            rows = []
            for row, was, wanted in zip(self._results(function), start, right, strict=True):
                if (
                    np.isnan(row[0]) > np.isnan(was[0])
                    or (close(was, wanted) > close(row, wanted)).sum() > 0
                ):
                    break
                rows.append(row)
            else:
                alike.setdefault(_key(*rows), []).append(edit)

        def promise(key: bytes) -> tuple[float, ...]:
            row, wanted = np.frombuffer(key), np.concatenate(right)
            return key not in known, -close(row, wanted).sum(), np.fmin(abs(row - wanted), 3).sum()

        alike.pop(_key(*start), None)
        for key in sorted(alike, key=promise):
            step = self._blame(alike[key])
            function = self.source.build(step[0].lines)
            if key in known:
                yield step, self.exercise.diagnose(function, self.exercise.trials(function))
            else:
                yield step, ()


def _pose_scaled_problems(exercise: Specification) -> list[Problem]:
    """Pose fractional inputs. On whole numbers, a wrong edit such as `a + 1 <= b` can work."""
    problems = []
    for problem in exercise.problems[24::4]:
        with suppress(ValueError):  # The solution may refuse it, as for scaled probabilities.
            problems.append(exercise.pose(scale_case(problem.case, 0.37)))
    return problems


def _unread_arguments(lines: Lines) -> set[str]:
    nodes = list(ast.walk(parsed(lines)))
    read = {node.id for node in nodes if isinstance(node, ast.Name)}
    return {node.arg for node in nodes if isinstance(node, ast.arg)} - read


def _key(*rows: Any) -> bytes:
    return bytes(np.nan_to_num(np.concatenate(rows, axis=None).round(6) + 0, nan=np.inf).tobytes())
