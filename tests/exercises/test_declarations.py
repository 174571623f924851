"""What must hold of every lesson's module, and proof that the fixtures insist on it."""

import re
from pathlib import Path

import numpy as np
import pytest

import tdlib as td
from tdlib.exercises.checking import FunctionExercise, mistakes, variants
from tdlib.exercises.checking.finding import exercises_of, find, lessons
from tdlib.exercises.checking.running import quietly

FUNCTION_EXERCISES = [
    name
    for lesson in lessons()
    for name, exercise in exercises_of(lesson).items()
    if isinstance(exercise, FunctionExercise)
]


@pytest.mark.parametrize("lesson", lessons())
def test_every_exercise_is_found_by_its_name_alone(lesson):
    for name, exercise in exercises_of(lesson).items():
        assert find(name) is exercise


@pytest.mark.parametrize("lesson", lessons())
def test_every_lesson_has_its_answers_tested(lesson):
    tests = Path(__file__).with_name(f"test_{lesson}.py").read_text(encoding="utf-8")
    assert "assert_answers(exercise_name, " in tests


@pytest.mark.parametrize("lesson", lessons())
def test_every_mistake_is_explained_in_two_sentences(lesson):
    for exercise in exercises_of(lesson).values():
        for mistake in getattr(exercise, "mistakes", ()):
            assert len(re.findall(r"(?<!\.)[.?!](?: |$)", mistake.explanation)) == 2, mistake


@pytest.mark.parametrize("name", FUNCTION_EXERCISES)
def test_every_mistaken_version_applies_and_changes_a_result(name):
    exercise = find(name)
    for made, version in exercise.versions:
        trials = (exercise.attempt(version, problem) for problem in reversed(exercise.problems))
        with quietly():
            wrong = next((trial for trial in trials if not trial.is_right()), None)
        if len(made) == 1:  # Two mistakes may cancel.
            assert wrong, f"a version of {made[0].name!r} gives the right results"
        if wrong and not wrong.parts:
            assert isinstance(wrong.outcome.error, IndexError), made


def decay_trace(trace, lam, gamma):
    return gamma * lam * trace


@pytest.mark.parametrize(
    "edit",
    [{"lam * gamma": "lam"}, {"gamma * lam": "lam", "* lam": ""}],
    ids=["absent", "shadowed"],
)
def test_an_edit_that_does_not_match_its_source_raises(edit):
    declared = {mistakes.N_OFF_BY_ONE: "lam = 0", mistakes.LAMBDA_FOR_GAMMA_LAMBDA: edit}
    with pytest.raises(variants.EditMismatchError, match="not in the source"):
        list(variants.mistaken(decay_trace, declared))


def test_a_declaration_that_raises_on_some_inputs_still_gives_a_verdict():
    def compute_mean(probabilities, rewards):
        if not np.isclose(probabilities.sum(), 1):
            raise ValueError("probabilities must sum to 1")
        return probabilities @ rewards

    def answer(probabilities, rewards):
        return -(probabilities @ rewards)

    exercise = FunctionExercise(
        right=compute_mean,
        inputs=lambda rng, size: {
            "probabilities": rng.dirichlet([1] * size),
            "rewards": rng.random(size),
        },
        mistakes={mistakes.N_OFF_BY_ONE: lambda probabilities, rewards: 1 / (len(rewards) - 1)},
    )
    verdict = exercise.check(answer)
    assert (verdict.mistake, verdict.line) == (None, answer.__code__.co_firstlineno + 1)


def test_too_few_right_answers_are_refused(assert_answers):
    with pytest.raises(AssertionError, match="needs 3 different right answers"):
        assert_answers("lambda_weights", {"lambda_weights": [td.lambda_weights] * 3}, {})


def test_a_mistake_without_a_wrong_answer_is_refused(assert_answers):
    with pytest.raises(AssertionError, match=r"needs a wrong answer for .*n off by one"):
        assert_answers("three_weights", {"three_weights": [0.488]}, {})


def test_a_wrong_answer_with_another_diagnosis_is_refused(assert_answers):
    wrong = [(None, {"lam": 0.5, "n": 10}), (mistakes.N_OFF_BY_ONE, {"lam": 0.5, "n": 11})]
    name = "ten_weights_suffice"
    with pytest.raises(AssertionError, match="should fail with n off by one"):
        assert_answers(name, {name: [{"lam": 0.99, "n": 10}]}, {name: wrong})


def test_the_declarations_in_the_docs_work():
    docs = (Path(__file__).parents[2] / "docs" / "exercises.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"### 1\. Declare it.*?```python(.*?)```", docs, re.DOTALL)[1], names)

    def td_errors(ep, values, gamma):
        V = values[ep.states]
        V[-1] *= not ep.terminated
        return ep.rewards + V[1:] - V[:-1]

    verdict = names["td_errors"].check(td_errors)
    assert verdict.mistake == names["NO_DISCOUNT"]
    assert verdict.line == td_errors.__code__.co_firstlineno + 3
    assert names["first_error"].check(1.8)
    assert names["weights_shrink"].check(0.9)
