"""Lesson 12's theorems on random problems, and its sampled claims on other seeds."""

import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import does_it_converge as pictures

SEEDS = pytest.mark.parametrize("seed", [1, 2, 3])
WALK, BAIRD = td.random_walk(5, left=0), td.baird()
TWO_STATES = td.MDP(np.array([np.eye(2)] * 2), np.zeros((2, 2, 2)))
COIN = {"target": np.array([[0, 1], [0, 1]]), "behaviour": np.full((2, 2), 0.5)}


def random_problem(seed):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.full(6, 0.2), 6) + 0.001
    mrp = td.MRP(P / P.sum(axis=1, keepdims=True), rng.normal(size=(6, 6)))
    lam, gamma = rng.choice([0, 0.3, 0.8, 0.95, 1]), rng.uniform(0.3, 0.99)
    return rng, mrp, {"lam": lam, "gamma": gamma}, gamma * (1 - lam) / (1 - gamma * lam)


def mu_norm(mrp, d):
    return np.sqrt(td.state_distribution(mrp) @ d**2)


def test_the_mean_update_contracts_by_kappa_in_both_norms_and_by_no_less():
    for seed in range(100):
        rng, mrp, settings, kappa = random_problem(seed)
        V, U = rng.normal(size=(2, 6))
        new_v, new_u, raised = (td.target_moments(mrp, t, **settings).mean for t in (V, U, V + 1))
        assert abs(new_v - new_u).max() <= kappa * abs(V - U).max() + 1e-9
        assert mu_norm(mrp, new_v - new_u) <= kappa * mu_norm(mrp, V - U) + 1e-9
        np.testing.assert_allclose(raised - new_v, kappa, atol=1e-9)


def test_the_fixed_point_obeys_both_bounds_in_the_mu_norm():
    for seed in range(100):
        rng, mrp, settings, kappa = random_problem(seed)
        X, v = rng.normal(size=(6, 1 + seed % 4)), mrp.values(settings["gamma"])
        root = np.sqrt(td.state_distribution(mrp))
        least = mu_norm(mrp, X @ np.linalg.lstsq(root[:, None] * X, root * v)[0] - v)
        error = mu_norm(mrp, X @ td.td_fixed_point(mrp, X, **settings) - v)
        lam, gamma = settings.values()
        assert least - 1e-9 <= error <= least / np.sqrt(1 - kappa**2) + 1e-9
        assert error <= least * (1 - gamma * lam) / (1 - gamma) + 1e-9


def middle(V):
    return V[3]


def walk_runs(seed, lam, alpha, episodes=200):
    settings = {"gamma": 1, "updates": "summed", "measure": middle, "progress": False}
    return td.sweep(
        td.td_lambda,
        WALK,
        runs=1000,
        episodes=episodes,
        seed=seed,
        lam=lam,
        alpha=alpha,
        **settings,
    )


@pytest.mark.slow
@SEEDS
@pytest.mark.parametrize(("lam", "power"), [(0, 0), (0.8, 0), (0.8, 1), (1, 2)])
def test_the_exact_mean_curve_is_within_sampling_error(seed, lam, power):
    runs = walk_runs(seed, lam, lambda k: 0.1 / (1 + k / 20) ** power)
    exact = pictures._mean_curve(WALK, 0.1 / (1 + np.arange(1, 201) / 20) ** power, lam, 1)[:, 3]
    assert (abs(runs.curves - exact) <= 4.5 * runs.curves_stderr + 1e-12).all()


@pytest.mark.slow
@SEEDS
def test_a_quarter_of_the_step_size_halves_the_jitter(seed):
    large, small = walk_runs(seed, 0.8, [0.1, 0.025], episodes=400).curves_stderr[:, -1]
    assert small / large == pytest.approx(0.5, abs=0.08)


@pytest.mark.slow
@SEEDS
def test_p_of_1_closes_in_and_p_of_2_stops_short(seed):
    steady = walk_runs(seed, 0.8, 0.1)
    slow = walk_runs(seed, 0.8, lambda k: 0.1 / (1 + k / 20))
    fast = walk_runs(seed, 0.8, lambda k: 0.1 / (1 + k / 20) ** 2, episodes=1000)
    assert slow.curves[-1] > 0.47
    assert slow.curves_stderr[-1] < steady.curves_stderr[-1] / 2
    assert fast.curves[-1] < 0.42


@pytest.mark.slow
@pytest.mark.parametrize("leg", ["shared", "bootstrap", "off_policy"])
def test_removing_any_leg_stops_the_divergence(leg):
    explorer = pictures.triad()
    for lam in (0, 0.5, 0.92):
        assert explorer.set(lam=lam, **{leg: True}).numbers["last error"] == "over a billion"
        assert explorer.set(**{leg: False}).numbers["last error"] < 0.001
    assert explorer.set(lam=0.93, **{leg: True}).numbers["last error"] < 0.001


@pytest.mark.parametrize("lam", [0, 0.5, 0.9])
def test_the_expected_emphatic_update_converges_on_baird(lam):
    problem = (BAIRD.under(BAIRD.target).P, BAIRD.features, BAIRD.weights, [10**5], 0.01, lam, 0.99)
    assert pictures._expected_errors(*problem, emphatic=True) < 1e-6
    assert pictures._expected_errors(*problem, emphatic=False) > 1e6


def last_errors(rule, name, alpha, seed):
    world, w, settings = pictures._problem(name)
    played = td.sample_episodes(world, 10, seed=seed, policy=settings["behaviour"], max_steps=3000)
    tables = [settings["features"] @ rule(ep, w, alpha=alpha, lam=0, **settings) for ep in played]
    return np.linalg.norm(tables, axis=1) / np.linalg.norm(settings["features"] @ w)


@pytest.mark.slow
@SEEDS
@pytest.mark.parametrize("alpha", [0.001, 0.003, 0.01])
def test_sampled_emphasis_saves_the_two_states_but_not_baird(seed, alpha):
    assert last_errors(td.off_policy_td, "two states", alpha, seed).min() > 1.3
    assert last_errors(td.off_policy_td, "Baird", alpha, seed).min() > 5
    assert np.median(last_errors(td.emphatic_td, "two states", alpha, seed)) < 0.1
    assert np.median(last_errors(td.emphatic_td, "Baird", alpha, seed)) > 1


@pytest.mark.parametrize(
    ("method", "kappa"), [("retrace", 27 / 31), ("importance sampling", 9 / 11)]
)
def test_retrace_pushes_the_weight_outwards_and_importance_sampling_inwards(method, kappa):
    x = np.array([[0.0, 1], [0, 2]])
    G = td.expected_off_policy_returns(TWO_STATES, x, lam=0.5, gamma=0.9, method=method, **COIN)
    np.testing.assert_allclose(G[:, 1], 2 * kappa)
    assert (np.mean((G - x) * x) > 0) == (method == "retrace")


@SEEDS
def test_sampled_retrace_diverges_with_features_and_not_with_a_table(seed):
    x = np.array([[0.0, 1], [0, 2]])
    w, table = 1.0, x.copy()
    for ep in td.sample_episodes(TWO_STATES, 150, seed=seed, max_steps=100):
        pairs = ep.states[:-1], ep.actions[: len(ep)]
        shared, own = (
            td.off_policy_returns(ep, q, lam=0.5, gamma=0.9, **COIN) - q[pairs]
            for q in (w * x, table)
        )
        w += 0.01 * shared @ x[pairs]
        np.add.at(table, pairs, 0.01 * own)
    assert w > 100
    assert abs(table).max() < 0.1
