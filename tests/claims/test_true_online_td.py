"""What lesson 08 says about sampled results, on several seeds."""

import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import true_online_td as pictures

WALK = td.random_walk(19)
ALPHAS = np.linspace(0, 1, 21).round(2).tolist()
each_seed = pytest.mark.parametrize("seed", range(4))


def study(rule, seed, **settings):
    return td.sweep(rule, WALK, alpha=ALPHAS, gamma=1, seed=seed, progress=False, **settings)


@pytest.mark.slow
@each_seed
def test_figure_12_8(seed):
    lams = [0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1]
    online = study(td.true_online_td, seed, lam=lams)
    offline = study(td.offline_lambda_return, seed, lam=lams)
    assert 0 < offline.mean.min() - online.mean.min() < 0.01
    assert online.at(lam=0.95, alpha=0.6).mean < offline.at(lam=0.95, alpha=0.6).mean - 0.02
    assert not online.diverged.any()
    assert not offline.diverged.any()
    for lam, alpha, reference in [(0, 0.8, 0.345), (0.8, 0.4, 0.255)]:
        point = online.at(lam=lam, alpha=alpha)
        assert abs(point.mean - reference) < 4 * point.stderr


@pytest.mark.slow
@each_seed
def test_the_rules_of_equal_cost(seed):
    true_online = study(td.true_online_td, seed, lam=0.9)
    accumulating, replacing, dutch = (
        study(td.td_lambda, seed, lam=0.9, trace=kind)
        for kind in ("accumulating", "replacing", "dutch")
    )
    assert accumulating.at(alpha=0.9).diverged
    assert abs(accumulating.mean - true_online.mean)[:2].max() < 0.01
    assert abs(dutch.mean - true_online.mean).max() < 0.01
    assert 0 < true_online.mean.min() - replacing.mean.min() < 0.04
    at_one = (
        study(td.true_online_td, seed, lam=1),
        study(td.td_lambda, seed, lam=1, trace="replacing"),
    )
    assert at_one[0].mean.min() - at_one[1].mean.min() > 0.08
    assert study(td.td_lambda, seed, lam=1).mean.min() > at_one[1].mean.min() + 0.08


def test_the_gaps_shrink_faster_than_the_step_size():
    explorer = pictures.the_gap()
    large, small = (explorer.set(alpha=alpha).numbers for alpha in (0.1, 0.01))
    for name in ("gap, TD(λ)", "gap, dutch trace alone"):
        assert small[name] < large[name] / 30
    explorer.close()


def test_five_visits():
    ep, settings = td.Episode([0] * 5 + [1], [0, 0, 0, 0, 1]), {"alpha": 0.5, "lam": 1, "gamma": 1}
    assert td.td_lambda(ep, [0, 0], **settings)[0] == 2.5
    assert td.true_online_td(ep, [0, 0], **settings)[0] == 0.96875
