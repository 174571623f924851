import numpy as np
import pytest

from tdlib.exercises import check
from tdlib.exercises import forward_equals_backward as lesson
from tdlib.exercises.checking import mistakes


def by_the_sum(deltas, lam, gamma):
    T = len(deltas)
    return [sum((gamma * lam) ** (k - t) * deltas[k] for k in range(t, T)) for t in range(T)]


def by_rows_of_the_table(deltas, lam, gamma):
    t, k = np.indices((len(deltas), len(deltas)))
    return np.triu((gamma * lam) ** abs(k - t)) @ deltas


def in_place(deltas, lam, gamma):
    for t in range(len(deltas) - 2, -1, -1):
        deltas[t] += gamma * lam * deltas[t + 1]
    return deltas


def from_the_end(deltas, lam, gamma):
    return in_place(list(deltas), lam, gamma)


def from_the_start(deltas, lam, gamma):
    total = 0
    for delta in deltas:
        total = delta + gamma * lam * total
        yield total


def into_integers(deltas, lam, gamma):
    return in_place(deltas.astype(int), lam, gamma)


def powers_from_one(deltas, lam, gamma):
    return [
        sum((gamma * lam) ** j * delta for j, delta in enumerate(deltas[t:], 1))
        for t in range(len(deltas))
    ]


def powers_of_the_index(deltas, lam, gamma):
    faded = [(gamma * lam) ** k * delta for k, delta in enumerate(deltas)]
    return [sum(faded[t:]) for t in range(len(deltas))]


def counts_down_to_one(deltas, lam, gamma):
    errors = deltas.copy()
    for t in range(len(deltas) - 2, 0, -1):
        errors[t] += gamma * lam * errors[t + 1]
    return errors


def recurses_on_a_list(deltas, lam, gamma):
    if not deltas[1:]:
        return deltas[:]
    later = recurses_on_a_list(deltas[1:], lam, gamma)
    return [deltas[0] + gamma * lam * later[0], *later]


RIGHT = {
    "summed_and_sequential": [[4.5, 5.25]],
    "return_from_errors": [5.24],
    "lambda_errors": [by_the_sum, by_rows_of_the_table, from_the_end],
    "repeats_always_matter": [
        {"visits": "A B A", "rewards": "0 0 1"},
        {"visits": "a -> a -> b -> c", "rewards": [0, 0, -3, 2]},
    ],
}
WRONG = {
    "summed_and_sequential": [
        (lesson.UPDATES_EXCHANGED, [5.25, 4.5]),
        (lesson.NEVER_FROZEN, [5.25, 5.25]),
        (lesson.ALWAYS_FROZEN, [4.5, 4.5]),
        (lesson.TARGETS_FOR_ESTIMATES, [5, 4]),
    ],
    "return_from_errors": [
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, 5.5),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, 6.76),
        (lesson.SCALED_BY_ONE_MINUS_LAMBDA, 4.12),
        (lesson.FIRST_ERROR_FADED, 3.896),
        (lesson.WRONG_WAY_IN_TIME, 6.92),
        (mistakes.ESTIMATE_LEFT_OUT, 2.24),
    ],
    "lambda_errors": [
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, lambda d, lam, gamma: by_the_sum(d, lam, 1)),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, lambda d, lam, gamma: by_the_sum(d, 1, gamma)),
        (
            lesson.SCALED_BY_ONE_MINUS_LAMBDA,
            lambda d, lam, gamma: (1 - lam) * by_rows_of_the_table(d, lam, gamma),
        ),
        (lesson.FIRST_ERROR_FADED, powers_from_one),
        (lesson.WRONG_WAY_IN_TIME, from_the_start),
        (mistakes.REVERSED_ORDER, lambda d, lam, gamma: by_the_sum(d, lam, gamma)[::-1]),
        (lesson.FADED_FROM_THE_START, powers_of_the_index),
        (lesson.FIRST_STEP_MISSED, counts_down_to_one),
        (mistakes.WRITTEN_FOR_LISTS, recurses_on_a_list),
        (mistakes.INTEGER_TRUNCATION, into_integers),
        (mistakes.CHANGES_INPUTS, in_place),
    ],
    "repeats_always_matter": [
        (None, {"visits": "A B A", "rewards": "1 2 3"}),
        (None, {"visits": "A B C D E F G A", "rewards": "0 0 0 0 0 1 0 0"}),
    ],
}


def test_answers(exercise_name, assert_answers):
    assert_answers(exercise_name, RIGHT, WRONG)


@pytest.mark.parametrize(
    ("visits", "rewards", "cause"),
    [
        ("A B C", "1 2 3", "must repeat a state"),
        ("A B A", "0 0 0", "not all 0"),
        ("A B A", "1e-20 0 0", "whole numbers"),
        ("A " * 9, "0 " * 8 + "1", "limit of 8"),
    ],
)
def test_a_counterexample_against_the_rules_is_told_why(visits, rewards, cause):
    verdict = check("repeats_always_matter", {"visits": visits, "rewards": rewards})
    assert not verdict
    assert cause in repr(verdict)
