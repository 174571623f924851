"""Answers to lesson 13's exercises, as learners would write them."""

import numpy as np

import tdlib as td
from tdlib.exercises import learning_a_policy as lesson
from tdlib.exercises.checking import mistakes
from tdlib.learning.actor import actor_critic


def by_loops(h, traces, state, action, delta, t, alpha, lam, gamma):
    new, total = traces * gamma * lam, sum(np.exp(h[state]))
    for a in range(h.shape[1]):
        new[state, a] += gamma**t * ((a == action) - np.exp(h[state, a]) / total)
    return h + alpha * delta * new, new


def by_tdlibs_rule(h, traces, state, action, delta, t, alpha, lam, gamma):
    silent = np.zeros(len(h)), np.zeros(len(h))  # A critic of zeros makes the reward the TD error.
    step = state, action, delta, state, action, False
    run_state = (*silent, np.array([float(t)]))
    return actor_critic(h.copy(), traces.copy(), *step, *run_state, alpha, lam, 0, 0, gamma)


def written(slip=None):
    def actor_step(h, traces, state, action, delta, t, alpha, lam, gamma):
        g, pi = np.zeros(h.shape), td.softmax_policy(h)[state]
        g[state] = {"no π": 0, "taken only": -pi * (np.arange(len(pi)) == action)}.get(slip, -pi)
        g[state, action] += 1
        g *= 1 if slip == "no γᵗ" else gamma**t
        decay = {"λ": lam, "γ": gamma}.get(slip, gamma * lam)
        traces = decay * (traces + g) if slip == "adds first" else decay * traces + g
        h = h if slip == "in place" else h.copy()
        h += alpha * delta * (g if slip == "last" else traces)
        return h, traces

    return actor_step


RIGHT = {
    "one_nudge": [[0.32, -0.2, -0.12]],
    "actor_step": [by_loops, by_tdlibs_rule, written()],
    "vtrace_by_hand": [
        [1.63, 3.24, -0.8],
        td.vtrace(
            *([1, 2, 3], [1, 2, 4], [2, 4, 5], [0.5, 2, 0.8]),
            **{"terminated": [0, 0, 1], "truncated": [0, 0, 0], "lam": 0.5, "gamma": 0.9},
        )
        - [1, 2, 4],
    ],
}
WRONG = {
    "one_nudge": [(lesson.NO_PROBABILITIES, [0.4, 0, 0]), (lesson.OTHERS_UNCHANGED, [0.32, 0, 0])],
    "actor_step": [
        (lesson.NO_PROBABILITIES, written("no π")),
        (lesson.OTHERS_UNCHANGED, written("taken only")),
        (lesson.NO_TIME_DISCOUNT, written("no γᵗ")),
        (lesson.LAST_ACTION_ONLY, written("last")),
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, written("λ")),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, written("γ")),
        (mistakes.ADDS_BEFORE_DECAYING, written("adds first")),
        (mistakes.CHANGES_INPUTS, written("in place")),
    ],
    "vtrace_by_hand": [
        (lesson.NOT_CLIPPED, [2.36, 6.48, -0.8]),
        (lesson.OWN_ERROR_UNWEIGHTED, [2.51, 3.15, -1]),
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, [1.7, 3.2, -0.8]),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, [2.2, 2.88, -0.8]),
    ],
}


def test_answers(exercise_name, assert_answers):
    assert_answers(exercise_name, RIGHT, WRONG)
