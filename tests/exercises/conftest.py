"""Fixtures for the files test_<lesson>.py, which hold answers as learners would write them."""

import pytest

from tdlib.exercises import Status
from tdlib.exercises.checking import CounterexampleExercise, FunctionExercise, repair, running
from tdlib.exercises.checking.finding import exercises_of, find
from tdlib.exercises.checking.mistakes import CHANGES_INPUTS
from tdlib.exercises.checking.trials import MUTABLE


def pytest_generate_tests(metafunc):
    """`exercise_name` runs through the exercises of the lesson that the test file is named for."""
    if "exercise_name" in metafunc.fixturenames:
        lesson = metafunc.definition.path.stem.removeprefix("test_")
        metafunc.parametrize("exercise_name", exercises_of(lesson))


@pytest.fixture
def without_search(monkeypatch):
    """Skip the search for the line at fault, which most of a wrong answer's check is spent on."""
    monkeypatch.setattr(repair.Search, "find", lambda self, named: repair.Finding())


@pytest.fixture
def low_line_limit(monkeypatch):
    """Stop an endless loop sooner."""
    monkeypatch.setattr(running, "MOST_LINES", 5_000)


def diagnoses_of(exercise):
    """What the wrong answers must cover. None stands for failing with no mistake named."""
    if isinstance(exercise, CounterexampleExercise):
        return {None}
    can_overwrite = isinstance(exercise, FunctionExercise) and any(
        isinstance(value, MUTABLE) for value in exercise.problems[0].case.values()
    )
    return set(exercise.mistakes) | ({CHANGES_INPUTS} if can_overwrite else set())


@pytest.fixture
def assert_answers(without_search, monkeypatch):
    """`right` maps each exercise's name to answers, and `wrong` to (mistake, answer) pairs."""
    # An answer of cubic cost runs to the limit on each long input, whatever the limit is.
    monkeypatch.setattr(running, "MOST_LINES", 40_000)

    def assert_answers(name, right, wrong):
        exercise, right, wrong = find(name), right.get(name, []), wrong.get(name, [])
        needed = 3 if isinstance(exercise, FunctionExercise) else 1
        different = {getattr(answer, "__code__", None) or repr(answer) for answer in right}
        assert len(different) >= needed, f"{name} needs {needed} different right answers"
        missing = diagnoses_of(exercise) - {mistake for mistake, _ in wrong}
        assert not missing, f"{name} needs a wrong answer for {[m and m.name for m in missing]}"

        for answer in right:
            exercise.check(answer).assert_passed()
        for mistake, answer in wrong:
            verdict = exercise.check(answer)
            report = f"{answer} should fail with {mistake and mistake.name}, but got\n{verdict}"
            assert (verdict.status, verdict.mistake) == (Status.FAILED, mistake), report

    return assert_answers
