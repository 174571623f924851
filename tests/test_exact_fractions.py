"""Exact answers on badly conditioned problems: right, by exact fractions, or refused."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import tdlib as td
from tdlib.worlds.outcomes import Outcomes

exactly = np.vectorize(lambda x: Fraction(float(x)), otypes=[object])
GAMMAS = [0.9, 1 - 1e-6, 1 - 1e-12, 1]


def solve(A, b):
    rows = np.column_stack([A, b])
    for k in range(len(A)):
        pivot = next(i for i in range(k, len(A)) if rows[i, k])
        rows[[k, pivot]] = rows[[pivot, k]]
        rows[k] /= rows[k, k]
        for i in np.flatnonzero(rows[:, k]):
            if i != k:
                rows[i] -= rows[i, k] * rows[k]
    return rows[:, len(A) :].reshape(np.shape(b))


def chances(P):
    P = exactly(P)
    return P / P.sum(axis=-1, keepdims=True)


def total(P, decay, amounts):
    return solve(exactly(np.eye(len(P))) - Fraction(decay) * P, amounts)


def harsh(rng, *shape):
    """P and R for states in a ring, whose last is terminal. Chances go down to 1e-20."""
    P = 10.0 ** -rng.choice([0, 0, 1, 6, 13, 20], (*shape, shape[0]))
    P *= rng.random(P.shape) < 0.4
    for s in range(len(P)):
        P[s, ..., (s + 1) % len(P)] += 10.0 ** -rng.choice([0, 0, 3, 11])
    R = rng.integers(rng.choice([-3, 0]), 4, P.shape) * rng.choice([-1.0, 1e-9, 1e9])
    return P / P.sum(axis=-1, keepdims=True), R


def count_right(attempt, seeds=range(60)):
    """Each attempt gives a call, the true answer and its scale. No answer may be wrong."""
    right = 0
    for seed in seeds:
        call, truth, scale = attempt(np.random.default_rng(seed), GAMMAS[seed % 4])
        try:
            answer = call()
        except ValueError as error:
            assert "exact answer" in str(error)
        else:
            np.testing.assert_allclose(
                answer, truth.astype(float), 3e-6, 3e-6 * scale, err_msg=seed
            )
            right += 1
    return right


def values(rng, gamma):
    P, R = harsh(rng, 6)
    truth = total(chances(P)[:5, :5], gamma, (chances(P) * exactly(R)).sum(axis=1)[:5])
    return lambda: td.MRP(P, R, terminal=[5]).values(gamma)[:5], truth, abs(R).max()


def shares(rng, gamma):
    P, R = harsh(rng, 6)
    visits = total(chances(P)[:5, :5].T, 1, exactly(np.eye(5)[0]))
    return lambda: td.state_distribution(td.MRP(P, R, 0, [5]))[:5], visits / visits.sum(), 0


def variances(rng, gamma):
    P, R = harsh(rng, 5)
    p, r, g = chances(P)[:4], exactly(R)[:4], Fraction(gamma)
    mean = total(p[:, :4], g, (p * r).sum(axis=1))
    square = total(p[:, :4], g**2, (p * r * (r + 2 * g * np.r_[mean, 0])).sum(axis=1))
    mrp, V = td.MRP(P, R, terminal=[4]), np.zeros(5)
    return (
        lambda: td.target_moments(mrp, V, gamma=gamma, lam=1).variance[:4],
        square - mean**2,
        abs(R).max() ** 2,
    )


def fixed_points(rng, gamma):
    (P, R), lam = harsh(rng, 7), rng.choice([0, 0.5, 1])
    X = [rng.normal(size=(7, 3)), np.eye(3)[np.arange(7) // 2 % 3], np.vander(np.arange(7.0), 4)]
    X = X[rng.integers(3)]
    X = X * 10.0 ** rng.choice([-9, 0, 9], X.shape[1])
    p, x, g = chances(P)[:6], exactly(X)[:6], Fraction(gamma)
    weighted, decay = x.T * total(p[:, :6].T, 1, exactly(np.eye(6)[0])), g * Fraction(float(lam))
    A = weighted @ total(p[:, :6], decay, x - g * p[:, :6] @ x)
    truth = x @ solve(A, weighted @ total(p[:, :6], decay, (p * exactly(R)[:6]).sum(axis=1)))
    X, mrp = np.c_[X, X[:, : rng.integers(2)] * 4], td.MRP(P, R, terminal=[6])
    return (
        lambda: X[:6] @ td.td_fixed_point(mrp, X, lam=lam, gamma=gamma),
        truth,
        float(abs(truth).max()) + abs(R).max(),
    )


def best_values(rng, gamma):
    P, R = harsh(rng, 4, 2)
    p, s = chances(P), np.arange(3)
    r = (p * exactly(R)).sum(axis=2)
    each = [total(p[s, a, :3], gamma, r[s, a]) for a in itertools.product((0, 1), repeat=3)]
    q = r[:3] + Fraction(gamma) * p[:3, :, :3] @ np.max(each, axis=0)
    return lambda: td.MDP(P, R, terminal=[3]).optimal_action_values(gamma)[:3], q, abs(R).max()


def off_policy_means(rng, gamma):
    (P, R), Q = harsh(rng, 4, 2), rng.normal(size=(4, 2))
    pi, b = (np.c_[p, 1 - p] for p in rng.choice([2.0**-30, 0.125, 0.375, 0.75], (2, 4)))
    p, g, target, behaviour = chances(P)[:3], Fraction(gamma), exactly(pi)[:3], exactly(b)[:3]
    passed = {
        "importance sampling": target,
        "retrace": np.minimum(target, behaviour),
        "tree backup": target * behaviour,
        "uncut": behaviour,
    }
    method = rng.choice(list(passed))
    ahead = ((target - passed[method]) * exactly(Q)[:3]).sum(axis=1)
    first = (p * exactly(R)[:3]).sum(axis=2) + g * p[..., :3] @ ahead
    truth = total((p[..., :3, None] * passed[method]).reshape(6, 6), g, first.ravel())
    settings = {"target": pi, "behaviour": b, "lam": 1, "gamma": gamma, "method": method}
    return (
        lambda: td.expected_off_policy_returns(td.MDP(P, R, 0, [3]), Q, **settings)[:3].ravel(),
        truth,
        abs(R).max() + abs(Q).max(),
    )


@pytest.mark.parametrize(
    "attempt", [values, shares, variances, fixed_points, best_values, off_policy_means]
)
def test_harsh_problems_are_never_wrong_and_seldom_refused(attempt):
    assert count_right(attempt) >= 45


def test_fixed_points_that_rest_on_the_last_digits_of_gamma():
    assert count_right(fixed_points, range(130, 200)) >= 60


def drift(n, right):
    state = np.arange(n).repeat(2)
    to, chance = np.clip(state + np.tile([-1, 1], n), 0, n - 1), np.tile([1 - right, right], n)
    outcomes = Outcomes(state, chance, to, np.ones(2 * n), np.zeros(2 * n, bool))
    return td.MRP.from_outcomes(outcomes, (n, 1), 0)


@pytest.mark.slow
@pytest.mark.parametrize("right", [0.9, 0.1, 0.6])
@pytest.mark.parametrize("n", [2, 5, 19, 41, 139, 400, 20_000])
def test_a_drifting_chain_of_any_size(n, right):
    chain, logs = drift(n, right), np.arange(n) * np.log(right / (1 - right))
    truth = np.exp(logs - logs.max())
    np.testing.assert_allclose(td.state_distribution(chain), truth / truth.sum(), 1e-9, 1e-290)
    if n <= 400:
        np.testing.assert_allclose(td.td_fixed_point(chain, np.eye(n), lam=0.5, gamma=0.9), 10)
    if 5 <= n < 400:
        X = td.aggregate_features(chain, n // 2)
        np.testing.assert_allclose(td.td_fixed_point(chain, X, lam=0.5, gamma=0.9), 10)


def test_weights_that_rest_on_shares_too_small_to_hold_are_refused():
    chain = drift(1000, 0.9)
    with pytest.raises(ValueError, match="under 1e-270 of the time"):
        td.td_fixed_point(chain, td.aggregate_features(chain, 10), lam=0, gamma=0.9)


@pytest.mark.parametrize("columns", [7, 10])
def test_powers_of_the_state_number_find_the_walks_values(columns):
    walk, X = td.random_walk(1000), np.vander(np.arange(1002.0), columns, True)
    estimates = X @ td.td_fixed_point(walk, X, lam=0.5, gamma=1)
    np.testing.assert_allclose(estimates[1:-1], walk.values(1)[1:-1], atol=1e-8)


def test_features_that_differ_only_in_their_last_digits_are_refused():
    X = np.c_[np.ones(21), 1 + 1e-13 * np.arange(21)]
    with pytest.raises(ValueError, match="nearly redundant"):
        td.td_fixed_point(td.random_walk(19), X, lam=0, gamma=1)


def test_redundant_features_of_any_size_get_the_shortest_weights():
    x = np.arange(7.0)
    X = np.c_[1e9 * x**0, 2e9 * x**0, 1e-9 * x, 3e-9 * x]
    w = td.td_fixed_point(td.random_walk(5), X, lam=0.5, gamma=1)
    np.testing.assert_allclose(w, [-1e-9 / 5, -2e-9 / 5, 1e9 / 30, 3e9 / 30])


def test_a_policy_that_shuns_the_goal_pays_for_it():
    cliff = td.cliff_walk()
    mrp = cliff.under(td.epsilon_greedy_policy(np.eye(4)[[3] * 48], 0.1))
    P, R = chances(mrp.P[:37]), exactly(mrp.R[:37])
    truth = total(P[:, :37], 1, (P * R).sum(axis=1))
    np.testing.assert_allclose(mrp.values(1)[:37], truth.astype(float), 1e-12)


@pytest.mark.slow
def test_an_n_step_target_that_changes_too_slowly_to_see_is_not_cut_off():
    sticky = td.MRP([[1, 1e-17], [0, 1]], np.zeros((2, 2)), terminal=[1])
    assert td.target_moments(sticky, [1, 0], gamma=0.5, n=10**18).mean[0] == pytest.approx(0)
    with pytest.raises(ValueError, match="n must be at most"):
        td.target_moments(sticky, [1, 0], gamma=1, n=10**18)
