"""What lesson 02 says in prose, beyond the numbers that its cells print."""

import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import n_step_returns as pictures

WALK = td.random_walk(19)
TRUTH = WALK.values(gamma=1)
each_seed = pytest.mark.parametrize("seed", range(5))


@pytest.mark.parametrize("terminated", [True, False])
def test_one_more_step_adds_a_discounted_td_error(terminated):
    ep, V = pictures.long_episode(terminated), pictures.VALUES
    returns = [td.n_step_returns(ep, V, n=n, gamma=0.9)[0] for n in range(1, 9)]
    errors = td.td_errors(ep, V, gamma=0.9)
    np.testing.assert_allclose(np.diff(returns), (0.9 ** np.arange(8) * errors)[1:])
    assert np.diff(returns).min() < 0 < np.diff(returns).max()


def test_the_first_episode_is_as_described():
    explorer = pictures.learning()
    assert explorer.numbers["steps in the episode"] == 96
    assert explorer.numbers["estimates that moved"] == 5
    assert explorer.set(n=1).numbers["estimates that moved"] == 1
    assert td.sample_episode(WALK, seed=0).rewards[-1] == 1
    explorer.close()


@each_seed
def test_one_episode_carries_a_reward_n_steps_back(seed):
    ep = td.sample_episode(WALK, seed=seed)
    for n in [1, 8, 40]:
        learned = td.n_step_td(ep, np.zeros(21), alpha=0.4, n=n, gamma=1)
        assert set(np.flatnonzero(learned)) == set(ep.states[:-1][-n:])


@each_seed
def test_the_bias_is_the_discounted_error_of_the_bootstrap(seed):
    error = np.random.default_rng(seed).normal(size=21) * WALK.active
    step = (np.eye(21, k=1) + np.eye(21, k=-1)) / 2 * WALK.active[:, None]
    for n in [1, 3, 20]:
        bias = td.target_moments(WALK, WALK.values(0.9) + error, gamma=0.9, n=n).bias
        expected = np.linalg.matrix_power(0.9 * step, n) @ error
        np.testing.assert_allclose(bias, expected, atol=1e-12)


def test_bias_waits_for_step_five_then_falls_while_variance_rises():
    exact = [td.target_moments(WALK, TRUTH / 2, gamma=1, n=2**k) for k in range(10)]
    bias, variance = np.transpose([(abs(m.bias[15]), m.variance[15]) for m in exact])
    np.testing.assert_allclose(bias[:3], 0.25)
    assert (np.diff(bias[2:]) < 0).all()
    assert (np.diff(variance) > 0).all()


@pytest.mark.slow
@each_seed
def test_long_returns_are_right_on_average_and_almost_never_close(seed):
    episodes = td.sample_episodes(WALK.starting_from(15), 1000, seed=seed)
    G = np.array([td.n_step_returns(ep, TRUTH / 2, n=512, gamma=1)[0] for ep in episodes])
    assert np.mean(abs(G) < 1) < 0.01
    assert np.mean(G == 1) == pytest.approx(0.75, abs=0.05)


@pytest.mark.slow
@each_seed
def test_the_middle_n_wins_and_the_best_step_size_falls(seed):
    lengths, step_sizes = [1, 4, 32], np.linspace(0, 1, 21)
    race = td.sweep(td.n_step_td, WALK, n=lengths, alpha=step_sizes, gamma=1, seed=seed)
    short, middle, long = race.mean.min(axis=1)
    assert middle < min(short, long) - 0.05
    assert (np.diff(race.mean.argmin(axis=1)) < 0).all()


def test_the_power_of_gamma_counts_the_steps_taken():
    explorer = pictures.timeline().set(t=6, n=5, terminated=False)
    assert explorer.numbers["discounted estimate"] == pytest.approx(0.9**2 * 5)
    explorer.close()
