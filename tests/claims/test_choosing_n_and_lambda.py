"""What lesson 07 says in prose holds for other seeds and other processes."""

import numpy as np
import pytest

import tdlib as td
from tdlib.exercises.choosing_n_and_lambda import averaged_rule
from tdlib.explorers.choosing_n_and_lambda import STUDY_ALPHAS, STUDY_LAMBDAS

each_seed = pytest.mark.parametrize("seed", range(4))
WALK, ALPHAS = td.random_walk(19), np.r_[0:10, 10:101:5] / 100
LAMBDAS = [0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1]


def sweep(rule, world=WALK, gamma=1, **settings):
    return td.sweep(rule, world, gamma=gamma, progress=False, **settings)


@each_seed
def test_bias_stays_under_its_ceiling(seed):
    error = np.random.default_rng(seed).uniform(-1, 1, 10)
    mrp, largest = td.random_mrp(seed=seed), abs(error).max()
    V = mrp.values(0.9) + error
    for n in 1, 2, 5, 20:
        assert abs(td.target_moments(mrp, V, gamma=0.9, n=n).bias).max() <= 0.9**n * largest
    for lam in 0, 0.5, 0.99:
        bias = td.target_moments(mrp, V, gamma=0.9, lam=lam).bias
        assert abs(bias).max() <= 0.9 * (1 - lam) / (1 - 0.9 * lam) * largest


@each_seed
def test_an_even_error_reaches_the_ceiling(seed):
    mrp = td.random_mrp(seed=seed)
    for target, factor in ({"n": 2}, 0.81), ({"lam": 0.5}, 9 / 11):
        bias = td.target_moments(mrp, mrp.values(0.9) + 1, gamma=0.9, **target).bias
        np.testing.assert_allclose(bias, factor)


@each_seed
def test_with_true_values_variance_grows_with_the_look_ahead(seed):
    mrp = td.random_mrp(seed=seed)
    for targets in [{"n": n} for n in range(1, 9)], [{"lam": k / 8} for k in range(9)]:
        moments = [td.target_moments(mrp, mrp.values(0.9), gamma=0.9, **t) for t in targets]
        assert (np.diff([m.variance for m in moments], axis=0) > 0).all()


@pytest.mark.slow
@each_seed
def test_the_books_three_figures(seed):
    n_step = sweep(td.n_step_td, n=2 ** np.arange(10), alpha=ALPHAS, seed=seed)
    forward = sweep(td.offline_lambda_return, lam=LAMBDAS, alpha=ALPHAS, seed=seed)
    backward = sweep(td.td_lambda, lam=LAMBDAS, alpha=ALPHAS, seed=seed)
    assert (n_step.best()["n"], forward.best()["lam"], backward.best()["lam"]) == (4, 0.8, 0.8)
    assert (np.diff(n_step.mean.argmin(axis=1)) <= 0).all()
    assert n_step.at(n=1, alpha=0.8).mean < n_step.at(n=1).mean.min() + 0.005
    assert n_step.at(n=32, alpha=0.8).mean > n_step.at(n=32, alpha=0).mean
    assert np.ptp([study.mean.min() for study in (n_step, forward, backward)]) < 0.012
    assert n_step.at(n=1).mean.min() == pytest.approx(0.35, abs=0.015)
    np.testing.assert_allclose(backward.mean[:5, :6], forward.mean[:5, :6], atol=0.02)
    assert backward.at(lam=0.9, alpha=1).diverged
    assert not (forward.diverged.any() or n_step.diverged.any())


@pytest.mark.slow
@each_seed
def test_the_winner_moves_with_the_problem(seed):
    def study(states=19, **changes):
        grid = {"lam": STUDY_LAMBDAS, "alpha": STUDY_ALPHAS, "seed": seed}
        return sweep(td.td_lambda, td.random_walk(states), **grid, **changes)

    def over_best(study, lam):
        return study.at(lam=lam).mean.min() / study.mean.min()

    book, replacing = study(), study(trace="replacing")
    assert study(5).best()["lam"] == 0
    assert over_best(study(25), 0) > 1.4
    assert over_best(book, 0.6) < 1.01 and over_best(book, 0.8) < 1.04
    assert study(episodes=20).best()["alpha"] < study(episodes=2).best()["alpha"]
    assert over_best(study(gamma=0.8), 0) - 1 < 0.6 * (over_best(book, 0) - 1)
    assert book.diverged.any() and not replacing.diverged.any()
    assert (replacing.mean.min(axis=1)[-3:] < 0.92 * book.mean.min(axis=1)[-3:]).all()


@pytest.mark.slow
@each_seed
def test_random_mrps_have_a_broad_valley_and_noise_halves_alpha(seed):
    lams, alphas = np.array([0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1]), np.geomspace(0.005, 1, 14)
    log_alphas = []
    for noise in 0.1, 2:
        mrps = [td.random_mrp(noise=noise, seed=20 * seed + k) for k in range(20)]
        grid = {"lam": lams, "alpha": alphas, "gamma": 0.9, "runs": 10, "seed": seed}
        errors = np.array([sweep(td.td_lambda, mrp, **grid).mean for mrp in mrps])
        tuned = errors.min(axis=2)
        excess = (tuned / tuned.min(axis=1, keepdims=True)).mean(axis=0) - 1
        assert np.ptp(lams[tuned.argmin(axis=1)]) >= 0.6
        assert 0.4 <= lams[excess.argmin()] <= 0.8
        assert excess[4] < 0.04 and excess[4] < min(excess[0], excess[-1])
        assert excess[0] < 0.2
        log_alphas.append(np.log(alphas[errors.argmin(axis=2)]).mean())
    assert 0.33 < np.exp(log_alphas[1] - log_alphas[0]) < 0.6


@pytest.mark.slow
@each_seed
def test_the_two_home_made_rules(seed):
    def backwards_td(ep, V, alpha, gamma):
        V, states = V.tolist(), ep.states.tolist()
        for t in reversed(range(len(ep))):
            V[states[t]] += alpha * (ep.rewards[t] + gamma * V[states[t + 1]] - V[states[t]])
        return V

    td0 = sweep(td.n_step_td, n=1, alpha=ALPHAS, seed=seed).mean.min()
    traces = sweep(td.td_lambda, lam=0.8, alpha=ALPHAS, seed=seed).mean.min()
    backwards = sweep(backwards_td, alpha=[0, 0.6, 1], seed=seed).mean
    assert backwards[1] < (td0 + traces) / 2 and backwards[2] > backwards[0]
    averaged = sweep(averaged_rule.right, lam=0.9, alpha=[0.6, 1], seed=seed)
    assert averaged.mean[0] == pytest.approx(traces, abs=0.01)
    assert averaged.mean[1] < td0


def test_one_vote_an_episode_settles_away_from_the_true_value():
    # Each step earns 1 and ends with chance 1/2, so v = 2. An episode of k visits has mean return
    # (k + 1) / 2, and k is 2 on average.
    mrp, V = td.MRP([[0.5, 0.5], [0, 0]], np.ones((2, 2)), terminal=[1]), np.zeros(2)
    for count, ep in enumerate(td.sample_episodes(mrp, 2000, seed=0), start=1):
        V = averaged_rule.right(ep, V, alpha=1 / count, lam=1, gamma=1)
    assert V[0] == pytest.approx(1.5, abs=0.07)
