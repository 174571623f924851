import numpy as np

import tdlib as td
from tdlib.exercises import lambda_return as lesson
from tdlib.exercises.checking import mistakes


def last_value(ep, values):
    return 0.0 if ep.terminated else values[ep.states[-1]]


def fill_backwards(G, ep, values, last, lam, gamma):
    G[-1] = ep.rewards[-1] + gamma * last
    for t in reversed(range(len(ep) - 1)):
        G[t] = ep.rewards[t] + gamma * ((1 - lam) * values[ep.states[t + 1]] + lam * G[t + 1])
    return G


def by_recursion(ep, values, lam, gamma):
    return fill_backwards([0] * len(ep), ep, values, last_value(ep, values), lam, gamma)


def all_returns(ep, values, t, gamma):
    return [td.n_step_returns(ep, values, n=n, gamma=gamma)[t] for n in range(1, len(ep) - t + 1)]


def by_definition(ep, values, *, lam, gamma):
    return tuple(
        td.lambda_weights(lam, len(ep) - t) @ all_returns(ep, values, t, gamma)
        for t in range(len(ep))
    )


def summed_errors(ep, values, decay, gamma):
    V = np.append(values[ep.states[:-1]], last_value(ep, values))
    deltas = ep.rewards + gamma * V[1:] - V[:-1]
    lags = np.arange(len(ep)) - np.arange(len(ep))[:, None]
    return V[:-1] + np.triu(decay ** abs(lags)) @ deltas


def by_matrix(ep, values, lam, gamma):
    return summed_errors(ep, values, gamma * lam, gamma).astype(np.float32)


def ignores_terminated(ep, values, lam, gamma):
    return fill_backwards(np.zeros(len(ep)), ep, values, values[ep.states[-1]], lam, gamma)


def ends_at_zero(ep, values, lam, gamma):
    return fill_backwards(np.zeros(len(ep)), ep, values, 0, lam, gamma)


def geometric_to_the_end(ep, values, lam, gamma):
    return [
        sum((1 - lam) * lam**k * G for k, G in enumerate(all_returns(ep, values, t, gamma)))
        for t in range(len(ep))
    ]


def like_the_states(ep, values, lam, gamma):
    G = np.zeros_like(ep.states[1:])
    return fill_backwards(G, ep, values, last_value(ep, values), lam, gamma)


def reuses_the_rewards(ep, values, lam, gamma):
    return fill_backwards(ep.rewards, ep, values, last_value(ep, values), lam, gamma)


def appends(ep, values, lam, gamma):
    returns = [ep.rewards[-1] + gamma * last_value(ep, values)]
    for t in range(len(ep) - 2, -1, -1):
        blend = (1 - lam) * values[ep.states[t + 1]] + lam * returns[-1]
        returns.append(ep.rewards[t] + gamma * blend)
    return returns


def reading(estimate, last=lambda worth: worth):
    """An answer that takes `estimate(ep, values, k)` for the state at time k."""

    def lambda_returns(ep, values, lam, gamma):
        worth = [estimate(ep, values, k) for k in range(len(ep))]
        worth.append(0 if ep.terminated else estimate(ep, values, len(ep)))
        G = [last(worth[-1])]
        for t in reversed(range(len(ep))):
            G.insert(0, ep.rewards[t] + gamma * (worth[t + 1] + lam * (G[0] - worth[t + 1])))
        return G[:-1]

    return lambda_returns


RIGHT = {
    "lambda_returns": [by_recursion, by_definition, by_matrix],
    "one_lambda_return": [0.2 * 5 + 0.16 * 8 + 0.64 * 7],
    "between_the_ends": [[1, 2, 10, 5], (0, 4.7, 0, 0)],
}
WRONG = {
    "one_lambda_return": [
        (mistakes.BOOTSTRAPS_FROM_TERMINAL, 0.2 * 5 + 0.16 * 8 + 0.64 * 9),
        (mistakes.LAST_WEIGHT_LOST, 0.2 * 5 + 0.16 * 8 + 0.128 * 7),
        (mistakes.GAMMA_AND_LAMBDA_SWAPPED, 5.6 / 2 + 13.28 / 4 + 10.72 / 4),
        (mistakes.SHARES_EXCHANGED, 0.8 * 5 + 0.16 * 8 + 0.04 * 7),
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, 4 + 0.1 * 2 + 0.8 * (2 + 0.1 * 12 + 0.8 * 8)),
    ],
    "between_the_ends": [
        (None, [1, 2, 4, 5]),
        (None, [5.23, 4.7, 3, 0]),  # a tie, to rounding error
        (None, [2, 10]),
    ],
    "lambda_returns": [
        (mistakes.BOOTSTRAPS_FROM_TERMINAL, ignores_terminated),
        (mistakes.TIME_LIMIT_AS_TERMINAL, ends_at_zero),
        (mistakes.LAST_WEIGHT_LOST, geometric_to_the_end),
        (mistakes.GAMMA_AND_LAMBDA_SWAPPED, lambda ep, v, g, l: by_recursion(ep, v, l, g)),
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, summed_errors),
        (mistakes.INTEGER_TRUNCATION, like_the_states),
        (mistakes.CHANGES_INPUTS, reuses_the_rewards),
        (mistakes.SHARES_EXCHANGED, lambda ep, v, lam, gamma: by_recursion(ep, v, 1 - lam, gamma)),
        (mistakes.REVERSED_ORDER, appends),
        (
            mistakes.ESTIMATE_LEFT_OUT,
            lambda ep, v, lam, gamma: by_recursion(ep, v, lam, gamma) - v[ep.states[:-1]],
        ),
        (lesson.STARTS_FROM_ZERO, reading(lambda ep, v, k: v[ep.states[k]], last=lambda worth: 0)),
        (mistakes.TIME_FOR_STATE, reading(lambda ep, v, k: v[k])),
        (
            mistakes.TERMINAL_AT_EVERY_STEP,
            reading(lambda ep, v, k: 0 if ep.terminated else v[ep.states[k]]),
        ),
        (None, lambda ep, values, lam, gamma: ep.rewards),
    ],
}


def test_answers(exercise_name, assert_answers):
    assert_answers(exercise_name, RIGHT, WRONG)
