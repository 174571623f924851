import numpy as np
import pytest

import tdlib as td
from tdlib.exercises import sarsa_lambda as lesson
from tdlib.exercises.checking import mistakes


def with_arrays(q, traces, s, a, reward, s2, a2, terminated, alpha, lam, gamma):
    delta = reward + gamma * q[s2, a2] * (1 - terminated) - q[s, a]
    traces = traces * gamma * lam
    traces[s, a] += 1
    return q + alpha * delta * traces, traces


def with_lists(q, traces, s, a, reward, s2, a2, terminated, alpha, lam, gamma):
    target = reward if terminated else reward + gamma * q[s2][a2]
    Q, E = q.tolist(), traces.tolist()
    for i, j in np.ndindex(q.shape):
        E[i][j] = gamma * lam * E[i][j] + ((i, j) == (s, a))
        Q[i][j] += alpha * (target - q[s][a]) * E[i][j]
    return [Q, E]


def clears_when_done(q, traces, s, a, reward, s2, a2, done, alpha, lam, gamma):
    step = alpha * (reward - q[s, a] + (0 if done else gamma * q[s2, a2]))
    new_q, new_traces = q + step * gamma * lam * traces, gamma * lam * traces
    new_q[s, a] += step
    new_traces[s, a] += 1
    return new_q, np.zeros(q.shape) if done else new_traces


def learner(move, target=lambda q, a, s2, a2, done: 0 if done else q[s2, a2]):
    """An answer whose lines after the TD error are `move`, working on copies."""

    def update(q, traces, s, a, reward, s2, a2, done, alpha, lam, gamma):
        delta = reward + gamma * target(q, a, s2, a2, done) - q[s, a]
        Q, E = q.copy(), traces.copy()
        move(Q, E, (s, a), alpha * delta, lam, gamma)
        return Q, E

    return update


def properly(Q, E, pair, step, lam, gamma):
    E *= gamma * lam
    E[pair] += 1
    Q += step * E


def adds_first(Q, E, pair, step, lam, gamma):
    E[pair] += 1
    E *= gamma * lam
    Q += step * E


def decays_last(Q, E, pair, step, lam, gamma):
    E[pair] += 1
    Q += step * E
    E *= gamma * lam


def updates_first(Q, E, pair, step, lam, gamma):
    Q += step * E
    E *= gamma * lam
    E[pair] += 1


def sets_to_one(Q, E, pair, step, lam, gamma):
    E *= gamma * lam
    E[pair] = 1
    Q += step * E


def one_pair(Q, E, pair, step, lam, gamma):
    E *= gamma * lam
    E[pair] += 1
    Q[pair] += step * E[pair]


def whole_traces(Q, E, pair, step, lam, gamma):
    E[:] = (gamma * lam * E).astype(int)
    E[pair] += 1
    Q += step * E


def in_place(q, traces, s, a, reward, s2, a2, done, alpha, lam, gamma):
    delta = reward + (0 if done else gamma * q[s2, a2]) - q[s, a]
    properly(q, traces, (s, a), alpha * delta, lam, gamma)
    return q, traces


def rewards(step_reward, goal_reward, gamma):
    return {"step_reward": step_reward, "goal_reward": goal_reward, "gamma": gamma}


RIGHT = {
    "shared_reward": [[2.71, 1.01, 5], (2.705625, 1.0125, 5.0)],
    "goal_is_entered": [rewards(1, 5, 0.9), rewards(1, 1.99, 0.5), rewards(99, 100, 0.99)],
    "sarsa_lambda_update": [with_arrays, with_lists, clears_when_done, learner(properly)],
}
WRONG = {
    "shared_reward": [
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, [3.125, 1.25, 5]),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, [8.145, 4.05, 5]),
        (mistakes.ADDS_BEFORE_DECAYING, [1.22, 0.46, 2.25]),
        (mistakes.REPLACING_FOR_ACCUMULATING, [2.25, 1.01, 5]),
        (mistakes.ONLY_CURRENT_STATE_UPDATED, [0, 0, 5]),
        (lesson.TRACES_ON_STATES, [2.71, 6.01, 6.01]),
        (lesson.NO_STEP_SIZE, [5.41, 2.025, 10]),
        (None, [5, 1.01, 2.71]),
    ],
    "goal_is_entered": [
        (None, rewards(0, 1, 0.9)),
        (None, rewards(1, 10, 0.9)),  # a tie
        (None, rewards(-5, -1, 0.9)),
        (None, rewards(5, 1, 0.9)),
        (None, rewards(1, 5, 1)),
        (None, rewards(200, 300, 0.9)),
        (None, rewards("1", 5, 0.9)),
    ],
    "sarsa_lambda_update": [
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, learner(lambda *a: properly(*a[:4], a[4], 1))),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, learner(lambda *a: properly(*a[:4], 1, a[5]))),
        (mistakes.ADDS_BEFORE_DECAYING, learner(adds_first)),
        (mistakes.REPLACING_FOR_ACCUMULATING, learner(sets_to_one)),
        (mistakes.INTEGER_TRUNCATION, learner(whole_traces)),
        (mistakes.ONLY_CURRENT_STATE_UPDATED, learner(one_pair)),
        (mistakes.CHANGES_INPUTS, in_place),
        (mistakes.BOOTSTRAPS_FROM_TERMINAL, learner(properly, lambda q, a, s2, a2, d: q[s2, a2])),
        (lesson.GREEDY_TARGET, learner(properly, lambda q, a, s2, a2, d: 0 if d else max(q[s2]))),
        (lesson.SAME_ACTION_TARGET, learner(properly, lambda q, a, s2, a2, d: q[s2, a] * (not d))),
        (lesson.UPDATES_WITH_OLD_TRACES, learner(updates_first)),
        (lesson.DECAYS_AFTERWARDS, learner(decays_last)),
        (lesson.TRACES_ON_STATES, learner(lambda Q, E, pair, *a: properly(Q, E, pair[0], *a))),
        (lesson.NO_STEP_SIZE, lambda *a, alpha, **k: learner(properly)(*a, alpha=1, **k)),
        (mistakes.PARTS_EXCHANGED, lambda *a, **k: learner(properly)(*a, **k)[::-1]),
        (mistakes.ARGUMENT_RETURNED, lambda *a, **k: (learner(properly)(*a, **k)[0], a[1])),
        (None, lambda *arguments, **settings: with_arrays(*arguments, **settings)[0]),
        (
            None,
            lambda q, e, s, a, r, s2, a2, d, x, y, z: with_arrays(
                q, e, s, a, r, s2, a2, d, x, y, z
            ),
        ),
    ],
}


def test_answers(exercise_name, assert_answers):
    assert_answers(exercise_name, RIGHT, WRONG)


def test_the_update_asked_for_is_one_step_of_tdlib():
    ep = td.Episode([0, 1, 0, 2], [1, 2, 3], actions=[1, 0, 1, 0])
    start = np.array([[1.0, 2], [4, 5], [7, 8]])
    q, traces = start, np.zeros_like(start)
    for t in range(3):
        step = ep.states[t], ep.actions[t], ep.rewards[t], ep.states[t + 1], ep.actions[t + 1]
        q, traces = lesson.sarsa_lambda_update.right(q, traces, *step, t == 2, 0.1, 0.5, 0.9)
    np.testing.assert_allclose(q, td.sarsa_lambda(ep, start, alpha=0.1, lam=0.5, gamma=0.9))


@pytest.mark.parametrize("rule", RIGHT["sarsa_lambda_update"])
def test_a_right_answer_learns_exactly_as_tdlib_does(rule):
    room = td.maze("S..#\n...G", step_reward=0, goal_reward=1)
    trial = {"alpha": 0.3, "lam": 0.9, "gamma": 0.95, "episodes": 8, "seed": 3}
    np.testing.assert_allclose(
        td.learn(rule, room, **trial).q, td.learn(td.sarsa_lambda, room, **trial).q
    )
    np.testing.assert_array_equal(
        td.sweep(rule, room, runs=3, **trial).curves,
        td.sweep(td.sarsa_lambda, room, runs=3, **trial).curves,
    )


def test_one_table_is_not_read_as_two_results(without_search):
    verdict = lesson.sarsa_lambda_update.check(lambda *a, **k: learner(properly)(*a, **k)[0])
    assert "should return `q, traces`" in verdict.message
    assert "got traces" not in dict(verdict.rows)
