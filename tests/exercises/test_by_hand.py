"""Fresh numbers, steps and progress."""

import re

import pytest

import tdlib as td
from tdlib.exercises import Status, check, progress, question, start_here
from tdlib.exercises.checking import ByHandExercise, calls, mistakes
from tdlib.exercises.checking.finding import exercises_of, find, lessons

BY_HAND = [
    name
    for lesson in lessons()
    for name, exercise in exercises_of(lesson).items()
    if isinstance(exercise, ByHandExercise)
]


@pytest.mark.slow
@pytest.mark.parametrize("name", BY_HAND)
def test_a_seed_gives_other_numbers_and_the_question_states_them_all(name):
    exercise = find(name)
    assert set(re.findall(r"{(\w+)}", exercise.question)) == set(exercise.given)
    assert len({repr(question(name, seed)) for seed in range(12)}) > 5
    for seed in range(12):
        given, posed = exercise.posed(seed)
        assert given != exercise.given
        verdict = check(name, posed.right, seed=seed, steps=list(posed.steps.values()))
        assert verdict
        assert "not right" not in repr(verdict)


@pytest.mark.parametrize("seed", [0, 1, 2, "ada"])
def test_the_question_as_shown_can_be_answered(seed):
    text = repr(question("one_lambda_return", seed))
    _, *numbers, gamma, lam, _ = map(float, re.findall(r"\d+(?:\.\d+)?", text.split("\n")[0]))
    ep = td.Episode(range(4), numbers[:3])
    right = td.lambda_returns(ep, numbers[3:], lam=lam, gamma=gamma)[0]
    assert check("one_lambda_return", round(right, 2), seed=seed)
    assert not check("one_lambda_return", round(right, 2))


def test_a_name_is_the_same_seed_however_it_is_typed():
    assert repr(question("two_returns", " Ada  L")) == repr(question("two_returns", "ada l"))
    with pytest.raises(TypeError, match="seed must be"):
        question("two_returns", 1.5)
    with pytest.raises(ValueError, match="only by-hand"):
        check("td_lambda", td.td_lambda, seed=1)


def test_steps_are_checked_but_not_given_away():
    text = repr(check("one_td0_update", 2.34, steps=[5.6, 3.4, ...]))
    assert "5.6 is right" in text
    assert "first to go wrong is: the TD error δ" in text
    assert "3.6" not in text
    assert "steps=[..., ..., ...]" in repr(check("one_td0_update", 7))
    assert check("one_td0_update", ..., steps=[5.6]).status is Status.NOT_STARTED


def test_a_step_given_as_the_answer_is_recognised():
    verdict = check("one_td0_update", 3.6)
    assert (verdict.mistake, "the TD error δ" in repr(verdict)) == (mistakes.STOPPED_EARLY, True)


def test_two_mistakes_are_both_named():
    verdict = check("one_td0_update", 2 + 0.1 * (2 + 4))
    assert verdict.mistake == start_here.UNDISCOUNTED_ESTIMATE
    assert verdict.also == start_here.OLD_ESTIMATE_NOT_SUBTRACTED


def test_only_a_short_answer_is_asked_for_more_decimals():
    assert "decimal places" not in repr(check("one_td0_update", 2.35))
    assert "decimal places" in repr(check("one_td0_update", 2.3))


def test_progress_follows_the_latest_check(monkeypatch):
    monkeypatch.setattr(calls, "_LATEST", {})

    def done():
        return int(repr(progress("01_geometric_weights")).split()[0])

    assert done() == 0
    check("three_weights", 0.488)
    check("three_weights", 0, counts=False)
    check("three_weights", 0, seed=3)
    assert done() == 1
    check("three_weights", 1)
    assert done() == 0
    assert re.search("three_weights +Not yet", repr(progress("geometric_weights")))
    with pytest.raises(ValueError, match="lesson must be one of"):
        progress("weights")
