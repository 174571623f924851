"""Decide the grade of each answer in a notebook, outside the sandbox that runs its code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from tdlib.exercises import Status, Verdict
from tdlib.exercises.checking import ByHandExercise, FunctionExercise
from tdlib.exercises.checking.running import StillRunning
from tdlib.exercises.checking.verdict import Card
from tdlib_server.homework.assignment import AnswerGrade, Outcome, Question, QuestionType
from tdlib_server.homework.cells import (
    WRITTEN_PLACEHOLDER,
    SubmittedCell,
    collect_written_cells,
    find_answer_index,
)
from tdlib_server.homework.execution import (
    MAXIMUM_RESTARTS,
    NotebookExecution,
    RestartLimitError,
)
from tdlib_server.homework.judging import remove_steps_offer, select_variant
from tdlib_server.homework.questions import Exercise
from tdlib_server.homework.sandbox.guest.codec import OpaqueValue, decode_value
from tdlib_server.homework.sandbox.process import Message, MonitoredProcess, ProcessError
from tdlib_server.homework.sandbox.remote import (
    ForbiddenCallError,
    MissingFeatureError,
    RemoteFunction,
)
from tdlib_server.homework.tdlib_calls import make_forbidden_call_verdict

T = TypeVar("T")
_MAXIMUM_MISTAKE_LENGTH = 120
_MAXIMUM_TEXT_LENGTH = 100_000


@dataclass(frozen=True)
class Result:
    """An outcome and its reasons.

    `has_undefined_name` means that a later cell may define what the answer lacks.
    `is_conclusive` is False for a failure that a difference between two Pythons could explain.
    """

    outcome: Outcome
    feedback: str
    mistakes: tuple[str, ...] = ()
    has_undefined_name: bool = False
    is_conclusive: bool = True


def request_review(reason: str, explanation: str) -> Result:
    """Return a result that leaves the mark to the teacher."""
    return Result(Outcome.NEEDS_REVIEW, f"To be marked by the teacher. {explanation}", (reason,))


def make_grade(question: Question, result: Result, answer: str) -> AnswerGrade:
    """Award the points for `result`, and make the student's text safe to store."""
    points = {Outcome.PASSED: question.points, Outcome.NEEDS_REVIEW: None}.get(result.outcome, 0)
    mistakes = tuple(_sanitize_text(name, _MAXIMUM_MISTAKE_LENGTH) for name in result.mistakes)
    feedback = _sanitize_text(result.feedback, _MAXIMUM_TEXT_LENGTH)
    answer = _sanitize_text(answer, _MAXIMUM_TEXT_LENGTH)
    return AnswerGrade(question.name, result.outcome, points, mistakes, feedback, answer)


def grade_written_answer(question: Question, cells: list[SubmittedCell]) -> AnswerGrade:
    """Collect a written answer for the teacher."""
    answer_cells = collect_written_cells(cells, question.name)
    texts = [cell.source.replace(WRITTEN_PLACEHOLDER, "").strip() for cell in answer_cells]
    answer = "\n\n".join(filter(None, texts))
    if not answer_cells:
        result = request_review("answer cell not found", "Look for the answer in the notebook.")
    elif any(cell.has_attachments for cell in answer_cells):
        result = request_review("written answer", "It has an image: open the notebook.")
    elif answer:
        result = request_review("written answer", "It is a written answer.")
    else:
        result = Result(Outcome.NOT_STARTED, "Not started.", ("not started",))
    return make_grade(question, result, answer)


class NotebookEvaluation:
    """Check each code answer where it stands: at its check cell, as the student did.

    Parameters
    ----------
    execution : NotebookExecution
        Entered, and with no statement run yet.
    cells : list of SubmittedCell
    exercises : mapping
        The exercise of each question to grade.
    student_key : str
        The notebook's owner, whatever ID is typed in it.
    """

    def __init__(
        self,
        execution: NotebookExecution,
        cells: list[SubmittedCell],
        exercises: Mapping[Question, Exercise],
        student_key: str,
    ) -> None:
        self._execution = execution
        self._cells = cells
        self._exercises = exercises
        self._student_key = student_key
        self._positions = {question: self._find_position(question) for question in exercises}

    def grade_answers(self) -> dict[Question, AnswerGrade]:
        """Run the notebook, and return the grade of each question."""
        results = {
            question: self._evaluate_answer(question, self._positions[question])
            for question in sorted(self._positions, key=self._positions.__getitem__)
        }
        end_index = len(self._execution.statements)
        for question, result in results.items():
            if self._may_depend_on_later_cells(question, result):
                retry = self._evaluate_answer(question, end_index)
                if retry.outcome is Outcome.PASSED:
                    results[question] = retry
                    self._positions[question] = end_index
        return {
            question: make_grade(
                question, self._compare_with_saved(question, result), self._get_source(question)
            )
            for question, result in results.items()
        }

    def _find_position(self, question: Question) -> int:
        """Return the index of the last check, or the end of the answer cell or of the notebook."""
        statements = self._execution.statements
        for index in reversed(range(len(statements))):
            if statements[index].checked_name == question.name:
                return index
        answer_index = find_answer_index(self._cells, question.name)
        if answer_index is None:
            return len(statements)
        return sum(statement.cell_index <= answer_index for statement in statements)

    def _find_answer_cells(self, question: Question) -> list[int]:
        """Return the indices of the answer cell, and of the cell that last set the variable."""
        indices = [
            statement.cell_index
            for statement in self._execution.statements[: self._positions[question]]
            if question.name in statement.changed_names
        ][-1:]
        answer_index = find_answer_index(self._cells, question.name)
        if answer_index is not None:
            indices.append(answer_index)
        return sorted(set(indices))

    def _get_source(self, question: Question) -> str:
        return "\n\n".join(self._cells[i].source for i in self._find_answer_cells(question))

    def _evaluate_answer(self, question: Question, position: int) -> Result:
        try:
            return self._check_answer(question, self._execution.run_until(position))
        except ForbiddenCallError as error:
            return _convert_verdict(make_forbidden_call_verdict(str(error)))
        except MissingFeatureError as error:
            return request_review(f"needs {error}", f"The sandbox cannot provide {error}.")
        except ProcessError as error:
            self._execution.stop_process()
            return request_review(str(error), f"Its check was stopped: {error}.")
        except RestartLimitError:
            explanation = f"The notebook stopped Python more than {MAXIMUM_RESTARTS} times."
            return request_review("too many crashes or timeouts", explanation)

    def _check_answer(self, question: Question, process: MonitoredProcess) -> Result:
        description = process.exchange_message({"method": "describe_answer", "name": question.name})
        if description.get("missing_feature"):
            raise MissingFeatureError(description["missing_feature"])
        if "missing_feature" in description:
            return self._explain_undefined_answer(question)
        exercise = self._exercises[question]
        if isinstance(exercise, FunctionExercise) and "parameters" in description:
            function = _parse_reply(
                lambda: RemoteFunction(process, description, question.allowed_calls)
            )
            return _check_function(exercise, function)
        answer = _parse_reply(lambda: _decode_answer(description))
        if not isinstance(exercise, ByHandExercise):
            return _convert_verdict(remove_steps_offer(exercise, exercise.check(answer)))
        seed: str | int = self._student_key
        if question.type is QuestionType.CUSTOM:
            seed = select_variant(question.name, self._student_key)
        result = _convert_verdict(remove_steps_offer(exercise, exercise.check(answer, seed=seed)))
        statement = Card(exercise.ask(seed).sections[:1])
        return replace(result, feedback=f"{statement}\n{result.feedback}")

    def _explain_undefined_answer(self, question: Question) -> Result:
        answer_indices = self._find_answer_cells(question)
        failures = [
            failure
            for index, failure in sorted(self._execution.failures.items())
            if index in answer_indices or not answer_indices
        ]
        lines = [f"{Status.FAILED.value}. `{question.name}` is not defined."]
        lines += [failure.text for failure in failures]
        limits = dict.fromkeys(failure.limit for failure in failures if failure.limit)
        return Result(
            Outcome.FAILED,
            "\n".join(lines),
            ("its cell did not run", *limits),
            has_undefined_name=True,
            is_conclusive=False,
        )

    def _may_depend_on_later_cells(self, question: Question, result: Result) -> bool:
        """Check for signs that the student ran a cell below the check before they ran the check."""
        later_statements = self._execution.statements[self._positions[question] :]
        if result.outcome is Outcome.PASSED or not later_statements:
            return False
        if result.outcome is Outcome.NOT_STARTED:
            return any(question.name in item.changed_names for item in later_statements)
        return result.has_undefined_name or self._has_saved_pass(question)

    def _has_saved_pass(self, question: Question) -> bool:
        statements = self._execution.statements[self._positions[question] :]
        if question.type is not QuestionType.COURSE or not statements:
            return False
        check = statements[0]
        return check.checked_name == question.name and self._cells[check.cell_index].shows_pass

    def _compare_with_saved(self, question: Question, result: Result) -> Result:
        """A saved "Passed" earns nothing, but it turns an unexplained failure into a review."""
        if result.is_conclusive or not self._has_saved_pass(question):
            return result
        explanation = "The saved output shows a pass, but the code gave this verdict:"
        return request_review("saved output differs", f"{explanation}\n{result.feedback}")


def _parse_reply(parse: Callable[[], T]) -> T:
    try:
        return parse()
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ProcessError("Python sent a malformed result") from error


def _decode_answer(description: Message) -> object:
    if "parameters" in description:
        return OpaqueValue("<function>")
    return decode_value(description["value"])


def _check_function(exercise: FunctionExercise, function: RemoteFunction) -> Result:
    verdict = exercise.check(function)
    if function.interruption:
        raise function.interruption
    result = _convert_verdict(verdict)
    if result.outcome is not Outcome.FAILED or verdict.mistake:
        return result
    if isinstance(function.last_error, StillRunning):
        result = replace(result, mistakes=("endless loop",))
    has_undefined_name = isinstance(function.last_error, NameError)
    return replace(result, has_undefined_name=has_undefined_name, is_conclusive=False)


def _convert_verdict(verdict: Verdict) -> Result:
    if verdict.status is Status.PASSED:
        return Result(Outcome.PASSED, repr(verdict))
    if verdict.status is Status.NOT_STARTED:
        return Result(Outcome.NOT_STARTED, repr(verdict), ("not started",))
    names = tuple(mistake.name for mistake in (verdict.mistake, verdict.also) if mistake)
    return Result(Outcome.FAILED, repr(verdict), names or ("no known mistake",))


def _sanitize_text(text: str, maximum_length: int) -> str:
    if len(text) > maximum_length:
        text = f"{text[:maximum_length]} [truncated]"
    return text.encode(errors="backslashreplace").decode()  # JSON allows lone surrogates.
