"""A right answer to each function exercise, and model-labelled faults to put into it.

A fault is a list of replacements. Its labelled lines are those that the replacements change.
"""

import numpy as np

import tdlib as td


def lambda_weights(lam, steps):
    weights = []
    remaining = 1.0
    for _ in range(steps - 1):
        weights.append(remaining * (1 - lam))
        remaining *= lam
    weights.append(remaining)
    return weights


def n_step_return(ep, values, t, n, gamma):
    end = min(t + n, len(ep))
    G = 0.0
    for k in range(t, end):
        G += gamma ** (k - t) * ep.rewards[k]
    if end < len(ep) or not ep.terminated:
        G += gamma ** (end - t) * values[ep.states[end]]
    return G


def lambda_returns(ep, values, lam, gamma):
    V = values[ep.states]
    if ep.terminated:
        V[-1] = 0
    G = V.copy()
    for t in range(len(ep) - 1, -1, -1):
        G[t] = ep.rewards[t] + gamma * ((1 - lam) * V[t + 1] + lam * G[t + 1])
    return G[:-1]


def trace_update(traces, state, lam, gamma):
    result = traces.copy()
    result *= gamma * lam
    result[state] += 1
    return result


def td_lambda(ep, values, alpha, lam, gamma):
    V = values.copy()
    z = np.zeros(len(V))
    for state, reward, next_state, terminal in ep.steps():
        target = reward if terminal else reward + gamma * V[next_state]
        z[state] += 1
        V += alpha * (target - V[state]) * z
        z *= gamma * lam
    return V


def lambda_errors(deltas, lam, gamma):
    errors = []
    total = 0
    for delta in deltas[::-1]:
        total = delta + gamma * lam * total
        errors.append(total)
    return errors[::-1]


def sarsa_lambda_update(
    q, traces, state, action, reward, next_state, next_action, terminated, alpha, lam, gamma
):
    target = reward + gamma * q[next_state, next_action] * (not terminated)
    z = traces * gamma * lam
    z[state, action] += 1
    new_q = q + alpha * (target - q[state, action]) * z
    return new_q, z


def averaged_rule(ep, values, alpha, lam, gamma):
    targets = td.lambda_returns(ep, values, lam=lam, gamma=gamma)
    visited = ep.states[:-1]
    V = values.copy()
    for state in set(visited):
        V[state] += alpha * (targets[visited == state].mean() - V[state])
    return V


def true_online_td(ep, values, alpha, lam, gamma):
    V = values.copy()
    z = np.zeros(len(V))
    old = V[ep.states[0]]
    for state, reward, next_state, terminal in ep.steps():
        next_value = 0 if terminal else V[next_state]
        delta = reward + gamma * next_value - V[state]
        change = V[state] - old
        z *= gamma * lam
        z[state] += 1 - alpha * z[state]
        V += alpha * (delta + change) * z
        V[state] -= alpha * change
        old = next_value
    return V


def watkins_update(
    q, traces, state, action, reward, next_state, next_action, terminated, alpha, lam, gamma
):
    best = q[next_state].max()
    delta = reward + (0 if terminated else gamma * best) - q[state, action]
    z = gamma * lam * traces
    z[state, action] += 1
    new_q = q + alpha * delta * z
    if q[next_state, next_action] < best:
        z[:] = 0
    return new_q, z


def linear_td_step(w, E, x, reward, next_x, terminated, alpha, lam, gamma):
    next_value = 0 if terminated else np.dot(w, next_x)
    delta = reward + gamma * next_value - np.dot(w, x)
    z = gamma * lam * E + x
    return w + alpha * delta * z, z


def gae(rewards, values, next_values, terminated, truncated, lam, gamma):
    deltas = rewards + gamma * (1 - terminated) * next_values - values
    ended = terminated | truncated
    advantages = deltas.copy()
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += gamma * lam * (1 - ended[t]) * advantages[t + 1]
    return advantages


def lstd_sums(ep, X, lam, gamma):
    size = X.shape[1]
    A = np.zeros((size, size))
    b = np.zeros(size)
    z = np.zeros(size)
    for state, reward, next_state, terminal in ep.steps():
        z = gamma * lam * z + X[state]
        A += np.outer(z, X[state] - gamma * X[next_state] * (not terminal))
        b += reward * z
    return A, b


def actor_step(h, traces, state, action, delta, t, alpha, lam, gamma):
    policy = np.exp(h[state])
    policy /= policy.sum()
    z = gamma * lam * traces
    z[state] -= gamma**t * policy
    z[state, action] += gamma**t
    return h + alpha * delta * z, z


FAULTS = {
    lambda_weights: [
        {"range(steps - 1)": "range(steps)"},
        {"remaining *= lam": "remaining -= lam"},
        {"append(remaining)": "append(remaining * (1 - lam))"},
        {"= 1.0": "= lam", "remaining * (1 - lam)": "remaining * 1 - lam"},
    ],
    n_step_return: [
        {"(k - t)": "k"},
        {"or not": "and not"},
        {"values[ep.states[end]]": "ep.rewards[end - 1]"},
        {"(end - t)": "n", "range(t, end)": "range(end)"},
    ],
    lambda_returns: [
        {"G[:-1]": "G[1:]"},
        {"G = V.copy()": "G = V"},
        {"(1 - lam) * V[t + 1]": "(1 - lam) * V[t]"},
        {"V[-1] = 0": "V[0] = 0", "- 1, -1, -1)": "- 1, 0, -1)"},
    ],
    trace_update: [
        {"traces.copy()": "traces[:]"},
        {"*= gamma * lam": "*= gamma + lam"},
        {"+= 1": "+= lam"},
        {"*= gamma * lam": "*= lam", "+= 1": "= 1"},
    ],
    td_lambda: [
        {"np.zeros": "np.ones"},
        {"z[state] += 1": "z[next_state] += 1"},
        {"(target - V[state])": "(V[state] - target)"},
        {"gamma * V[next_state]": "V[next_state]", "z *= gamma * lam": "z *= lam"},
    ],
    lambda_errors: [
        {"errors[::-1]": "errors"},
        {"total = delta +": "total += delta +"},
        {"total = 0": "total = deltas[-1]"},
        {"deltas[::-1]": "deltas", "append(total)": "append(delta)"},
    ],
    sarsa_lambda_update: [
        {"(not terminated)": "~terminated"},
        {"z[state, action]": "z[state][next_action]"},
        {"return new_q, z": "return new_q, traces"},
        {"(not terminated)": "terminated", "alpha * (": "("},
    ],
    averaged_rule: [
        {"[:-1]": "[1:]"},
        {"set(visited)": "visited"},
        {".mean()": ".max()"},
        {"V[state] +=": "V[state] =", "lam=lam": "lam=1"},
    ],
    true_online_td: [
        {"old = next_value": "old = V[next_state]"},
        {"V[state] -= alpha": "V[state] += alpha"},
        {"1 - alpha * z[state]": "(1 - alpha) * z[state]"},
        {"delta + change": "delta", "z *= gamma * lam": "z *= lam"},
    ],
    watkins_update: [
        {"].max()": "].argmax()"},
        {"< best": "<= best"},
        {"z[:] = 0": "z[state] = 0"},
        {"if q[next_state, next_action]": "if q[state, action]", "gamma * best": "best"},
    ],
    linear_td_step: [
        {"np.dot(w, x)": "w * x"},
        {"E + x": "E + next_x"},
        {"w + alpha": "w - alpha"},
        {"0 if terminated else ": "", "delta * z": "delta * x"},
    ],
    gae: [
        {" | truncated": ""},
        {"terminated | truncated": "terminated & truncated"},
        {"reversed(range(len(rewards) - 1))": "range(len(rewards) - 1)"},
        {"- values": "- next_values", "ended[t]": "ended[t + 1]"},
    ],
    lstd_sums: [
        {"np.outer": "np.dot"},
        {"b += reward": "b = reward"},
        {"z + X[state]": "z + 1"},
        {"X[state] - gamma": "X[state] + gamma", "reward * z": "reward * X[state]"},
    ],
    actor_step: [
        {"np.exp(h[state])": "np.exp(h)"},
        {"policy.sum()": "len(policy)"},
        {"+= gamma**t": "+= 1"},
        {"-= gamma**t": "+= gamma**t", "alpha * delta": "alpha"},
    ],
}
