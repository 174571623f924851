"""Where linear TD(λ) settles, and the distribution of states that decides it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdlib as td

CHAIN = td.MRP(np.eye(4, k=1), np.diag([1, 2, 3], k=1), start=0, terminal=[3])
seeds, fractions = st.integers(0, 10**6), st.sampled_from([0, 0.3, 0.8, 1])


def random_problem(seed, ends=True):
    """Five states with loops, a sixth that ends the episode, and two dense features."""
    rng = np.random.default_rng(seed)
    size = 5 + ends
    P, R = rng.dirichlet(np.ones(size), size), rng.normal(size=(size, size))
    mrp = td.MRP(P, R, start=0, terminal=[5] if ends else [])
    return mrp, P, R, rng.normal(size=(size, 2))


def shares(P):
    """Expected visits in an episode, or the stationary distribution of a chain with no end."""
    if len(P) == 5:
        return np.linalg.matrix_power(P, 2000)[0]
    visits = np.linalg.inv(np.eye(5) - P[:5, :5])[0]
    return visits / visits.sum()


def test_the_walk_spends_its_time_in_a_triangle():
    expected = np.array([0, 1, 2, 3, 2, 1, 0]) / 9
    np.testing.assert_allclose(td.state_distribution(td.random_walk(5)), expected, atol=1e-12)


@given(seeds, st.booleans())
def test_state_distribution_against_dense_algebra(seed, ends):
    mrp, P, _, _ = random_problem(seed, ends)
    np.testing.assert_allclose(td.state_distribution(mrp)[:5], shares(P), atol=1e-10)


def test_state_distribution_against_counted_visits():
    mrp = random_problem(0)[0]
    visits = np.concatenate([ep.states[:-1] for ep in td.sample_episodes(mrp, 4000, seed=0)])
    counted = np.bincount(visits, minlength=6) / len(visits)
    np.testing.assert_allclose(td.state_distribution(mrp), counted, atol=0.015)


def test_a_cycle_shares_its_time_evenly_and_the_way_in_gets_none():
    mrp = td.MRP([[0, 1, 0], [0, 0, 1], [0, 1, 0]], np.zeros((3, 3)))
    np.testing.assert_allclose(td.state_distribution(mrp), [0, 0.5, 0.5], atol=1e-12)


@pytest.mark.parametrize(("lam", "w"), [(0, 5), (0.5, 8.8575 / 1.8975), (1, 4.31)])
def test_one_shared_weight_by_hand(lam, w):
    assert td.td_fixed_point(CHAIN, np.ones((4, 1)), lam=lam, gamma=0.9) == pytest.approx([w])


@given(seeds, fractions, st.booleans())
def test_the_fixed_point_is_the_best_fit_to_its_own_lambda_returns(seed, lam, ends):
    mrp, P, R, X = random_problem(seed, ends)
    w = td.td_fixed_point(mrp, X, lam=lam, gamma=0.9)
    root, reward = np.sqrt(shares(P)), (P * R).sum(axis=1)[:5]
    n_step, target = X[:5] @ w, np.zeros(5)
    for n in range(1, 401):
        n_step = reward + 0.9 * P[:5, :5] @ n_step
        target += (1 - lam if n < 400 else 1) * lam ** (n - 1) * n_step
    fit = np.linalg.lstsq(root[:, None] * X[:5], root * target, rcond=None)[0]
    np.testing.assert_allclose(w, fit, atol=1e-8)


@given(seeds, fractions, st.sampled_from([0.5, 1]))
def test_one_hot_features_give_the_true_values(seed, lam, gamma):
    mrp, P, R, _ = random_problem(seed)
    truth = np.linalg.solve(np.eye(5) - gamma * P[:5, :5], (P * R).sum(axis=1)[:5])
    w = td.td_fixed_point(mrp, np.eye(6), lam=lam, gamma=gamma)
    np.testing.assert_allclose(w, [*truth, 0], atol=1e-8)


def test_a_repeated_feature_shares_the_weight_evenly():
    w = td.td_fixed_point(CHAIN, np.ones((4, 2)), lam=0, gamma=0.9)
    np.testing.assert_allclose(w, [2.5, 2.5])


@pytest.mark.slow
@pytest.mark.parametrize("rule", [td.td_lambda, td.true_online_td])
@pytest.mark.parametrize("seed", range(2))
def test_long_runs_end_at_their_own_fixed_points(rule, seed):
    walk = td.random_walk(9)
    X, episodes = td.aggregate_features(walk, 3), td.sample_episodes(walk, 4000, seed=seed)
    exact = {lam: td.td_fixed_point(walk, X, lam=lam, gamma=1) for lam in (0, 0.8)}
    assert abs(exact[0] - exact[0.8]).max() > 0.15
    for lam, fixed_point in exact.items():
        history = [np.zeros(3)]
        for ep in episodes:
            history.append(rule(ep, history[-1], features=X, alpha=0.003, lam=lam, gamma=1))
        np.testing.assert_allclose(np.mean(history[1000:], axis=0), fixed_point, atol=0.05)


def test_neighbours_are_grouped_evenly_and_terminal_states_left_out():
    X = td.aggregate_features(td.random_walk(5), 3)
    assert X.T.tolist() == [[0, 1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 1, 1, 0]]


FORK = td.MRP([[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]], np.zeros((3, 3)))
ENDLESS = random_problem(0, ends=False)[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: td.state_distribution(FORK), "more than one set of states"),
        (lambda: td.td_fixed_point(CHAIN, np.ones((3, 1)), lam=0, gamma=1), "features"),
        (lambda: td.td_fixed_point(CHAIN, np.ones(4), lam=0, gamma=1), "features"),
        (lambda: td.td_fixed_point(CHAIN, np.full((4, 1), np.nan), lam=0, gamma=1), "finite"),
        (lambda: td.td_fixed_point(CHAIN, np.ones((4, 1)), lam=2, gamma=1), "lam"),
        (lambda: td.td_fixed_point(ENDLESS, np.ones((5, 1)), lam=0, gamma=1), "end"),
        (lambda: td.aggregate_features(CHAIN, 4), "groups"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_world_with_actions_is_refused():
    with pytest.raises(TypeError, match="MRP"):
        td.state_distribution(td.cliff_walk())


@pytest.mark.parametrize(("states", "degree"), [(1000, 2), (100, 3), (19, 5)])
def test_badly_scaled_features_that_span_the_truth_find_it(states, degree):
    walk, X = td.random_walk(states), np.vander(np.arange(states + 2.0), degree + 1)
    estimates = X @ td.td_fixed_point(walk, X, lam=0.5, gamma=1)
    np.testing.assert_allclose(estimates[1:-1], walk.values(1)[1:-1], atol=1e-7)


def test_the_longest_walk_spends_its_time_in_a_triangle():
    triangle = np.minimum(np.arange(19_999), np.arange(19_999)[::-1])
    shares = td.state_distribution(td.random_walk(19_997))
    np.testing.assert_allclose(shares, triangle / triangle.sum(), rtol=1e-6)
