"""What lesson 10 says about sampled runs, across seeds."""

from itertools import groupby

import numpy as np
import pytest

import tdlib as td

CAR = td.mountain_car()
GREEDY = {"gamma": 1, "epsilon": 0}
each_seed = pytest.mark.parametrize("seed", [1, 2, 3])


def drive(episodes, lam, seed):
    settings = {"alpha": 0.5 / 8, "lam": lam, "trace": "replacing", **GREEDY}
    return td.learn(td.sarsa_lambda, CAR, episodes=episodes, seed=seed, **settings)


def study(rule, seed, scaled_alphas, **settings):
    alpha = np.array(scaled_alphas) / 8
    return td.sweep(
        rule, CAR, runs=10, seed=seed, alpha=alpha, progress=False, **GREEDY, **settings
    )


@pytest.mark.slow
@each_seed
def test_optimism_gets_the_car_out_in_a_long_first_episode(seed):
    for lam in (0, 0.9):
        (first,) = drive(1, lam, seed).episodes
        assert first.terminated
        assert len(first.rewards) > 400
        tile = CAR.coding.active(first.states)[:, 0]
        assert max(len(list(stay)) for _, stay in groupby(tile)) >= 10


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_ten_episodes_raise_the_peak_far_higher_with_a_trace(seed):
    low, high = (-CAR.action_values(drive(10, lam, seed).q, [-0.5, 0]).max() for lam in (0, 0.9))
    assert 80 < high < 125
    assert low < high / 2


@pytest.mark.slow
@each_seed
def test_figure_12_10(seed):
    settings = {"trace": "replacing", "episodes": 50}
    steps = study(td.sarsa_lambda, seed, np.linspace(0.3, 1.8, 6), lam=[0, 0.92], **settings).mean
    assert (steps[0] > steps[1] + 25).all()
    assert study(td.sarsa_lambda, seed, [1.8], lam=0.99, **settings).mean > steps[0, -1]


@pytest.mark.slow
@each_seed
def test_figure_12_11(seed):
    settings = {"lam": 0.9, "episodes": 20}
    alphas = [0.2, 0.4, 0.6, 1.4, 1.8, 2]
    online = study(td.true_online_sarsa, seed, alphas, **settings)
    replacing = study(td.sarsa_lambda, seed, alphas, trace="replacing", **settings)
    accumulating = study(td.sarsa_lambda, seed, [0.4, 1], **settings)
    assert (online.mean[:3] < replacing.mean[:3]).all()
    np.testing.assert_allclose(online.mean[3:5], replacing.mean[3:5], rtol=0.2)
    assert replacing.mean[3] < replacing.mean[2]
    assert online.diverged.tolist() == [False] * 5 + [True]
    assert not replacing.diverged.any()
    assert accumulating.diverged.tolist() == [False, True]


@pytest.mark.parametrize("groups", [2, 3, 5, 7, 10])
def test_the_final_error_falls_as_lambda_rises(groups):
    walk = td.random_walk(19)
    X, share = td.aggregate_features(walk, groups), td.state_distribution(walk)
    settled = [X @ td.td_fixed_point(walk, X, lam=lam, gamma=1) for lam in np.linspace(0, 1, 11)]
    errors = np.sqrt((settled - walk.values(1)) ** 2 @ share)
    assert (np.diff(errors) < 0).all()
    if groups == 5:
        assert errors[[0, -1]].round(3).tolist() == [0.263, 0.101]
