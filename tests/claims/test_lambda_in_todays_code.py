"""What lesson 11 says about sampled runs, on seeds that the page does not use."""

import gymnasium as gym
import numpy as np
import pytest

import tdlib as td
from tdlib import rollouts
from tdlib.explorers.lambda_in_todays_code import BUGS, advantages

each_seed = pytest.mark.parametrize("seed", [10, 20, 30])


def carts(seed, **request):
    played = rollouts.collect("CartPole-v1", copies=4, seed=seed, **request)
    return played.judged_by(lambda states: 15 - 50 * abs(states[..., 2]))


@each_seed
def test_each_time_limit_spoils_one_advantage_or_its_whole_episode(seed):
    batch = carts(seed, steps=60, time_limit=20)
    limits = np.sum(batch["truncated"] & ~batch["terminated"])
    assert limits > 0
    for lam, spoiled in {0: 1, 0.95: 20}.items():
        right = td.gae(**batch, lam=lam, gamma=0.99)
        wrong = advantages(batch, lam, "time limit")
        assert np.sum(wrong < right - 1e-3) == spoiled * limits
        assert (right[batch["terminated"]] < 0).all()


@each_seed
def test_with_no_ending_only_the_last_value_shows(seed):
    batch = carts(seed, steps=5, time_limit=20)
    right = td.gae(**batch, lam=0.95, gamma=0.99)
    shown = [bug for bug in BUGS if not np.allclose(advantages(batch, 0.95, bug), right)]
    assert shown == ["last value"]


@pytest.mark.slow
@each_seed
def test_the_lakes_critic_finds_the_exact_value_unless_the_flag_is_wrong(seed):
    env = gym.make("FrozenLake-v1")
    lake = td.from_gymnasium(env)
    best = lake.optimal_action_values(0.99).round(9).argmax(axis=1)
    exact = lake.values(best, 0.99)
    episodes = td.sample_episodes(env, 200, policy=best, seed=seed)
    G = [td.monte_carlo_returns(ep, exact, gamma=0.99)[0] for ep in episodes]
    assert abs(np.mean(G) - exact[0]) < 3 * np.std(G) / 200**0.5
    assert 0 < sum(not ep.terminated for ep in episodes) < 40

    played = rollouts.collect(
        "FrozenLake-v1", best.take, copies=8, steps=2000, time_limit=20, seed=seed
    )

    def trained(bug):
        critic, states = np.zeros(16), played.left.ravel()
        for _ in range(100):
            errors = advantages(played.judged_by(critic.take), 0.95, bug).ravel()
            critic += np.bincount(states, errors, 16) / np.bincount(states, None, 16).clip(1)
        return critic[0]

    assert trained(None) == pytest.approx(exact[0], abs=0.07)
    assert trained("time limit") < exact[0] / 3
