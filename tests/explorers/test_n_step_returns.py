import numpy as np
import pytest

import tdlib as td
from tdlib.explorers.n_step_returns import learning, sampled_targets, timeline

pytestmark = pytest.mark.usefixtures("defer_rendering")


def test_the_timeline_starts_on_the_running_episode(plotted):
    explorer = timeline()
    np.testing.assert_allclose(plotted(explorer, "discounted reward").heights, [1, 1.8, 2.43])
    np.testing.assert_allclose(plotted(explorer, "discounted estimate").heights, [3.645])
    assert plotted(explorer, "before discounting").heights.tolist() == [1, 2, 3, 5]
    assert plotted(explorer, "shares").texts == ["11", "20", "27", "41"]
    assert explorer.numbers["n-step return"] == pytest.approx(8.875)
    assert plotted(explorer, "estimates").texts[-1] == "terminal"
    assert plotted(explorer.set(terminated=False), "estimates").texts[-1] == "5"


@pytest.mark.parametrize(
    ("settings", "terms", "stop"),
    [
        ({"n": 1}, [1, 1.8], 1),
        ({"gamma": 0}, [1, 0, 0, 0], 3),
        ({"n": 10, "gamma": 1}, [1, 2, 3, 1, 1, 2, 1, 2, 0], 8),
        ({"n": 10, "gamma": 1, "terminated": False}, [1, 2, 3, 1, 1, 2, 1, 2, 5], 8),
        ({"t": 7}, [2, 0], 8),
        ({"t": 6, "n": 10, "terminated": False}, [1, 1.8, 4.05], 8),
    ],
)
def test_the_terms_add_up_to_the_return(plotted, settings, terms, stop):
    explorer = timeline().set(**settings)
    bars = [plotted(explorer, f"discounted {part}").heights for part in ("reward", "estimate")]
    np.testing.assert_allclose(np.concatenate(bars), terms)
    assert plotted(explorer, "shares").texts == [f"{100 * term / sum(terms):.0f}" for term in terms]
    assert plotted(explorer, "discounted estimate").x.tolist() == [stop]
    assert explorer.numbers["n-step return"] == pytest.approx(sum(terms))


@pytest.mark.parametrize(("n", "alpha"), [(1, 0.4), (8, 0), (8, 0.4), (40, 1)])
def test_the_first_episode_moves_the_states_under_the_dots(plotted, n, alpha):
    explorer = learning().set(n=n, alpha=alpha)
    ep = td.sample_episode(td.random_walk(19), seed=0)
    last_states = ep.states[-n - 1 : -1]
    dots = plotted(explorer, "credit")
    assert dots.x[dots.sizes > 0].tolist() == last_states[::-1].tolist()
    visits = np.bincount(last_states, minlength=21)[1:20]
    expected = ep.rewards[-1] * (1 - (1 - alpha) ** visits)
    np.testing.assert_allclose(plotted(explorer, "estimate after this episode").heights, expected)
    error = np.sqrt(np.mean((expected - np.arange(-9, 10) / 10) ** 2))
    assert explorer.numbers["RMS error"] == pytest.approx(error)


def test_thirty_episodes_match_a_plain_td0_loop(plotted):
    explorer = learning().set(n=1, episodes=30)
    V = np.zeros(21)
    for ep in td.sample_episodes(td.random_walk(19), 30, seed=0):
        before = V.copy()
        for state, reward, following in zip(ep.states, ep.rewards, ep.states[1:], strict=False):
            V[state] += 0.4 * (reward + V[following] - V[state])
    np.testing.assert_allclose(plotted(explorer, "before it").y, before[1:20])
    np.testing.assert_allclose(plotted(explorer, "estimate after this episode").heights, V[1:20])


@pytest.mark.parametrize(
    ("n", "accuracy", "shares"),
    [
        (1, 0, {0: 1}),
        (1, 0.5, {0.2: 0.5, 0.3: 0.5}),
        (2, 1, {0.3: 0.25, 0.5: 0.5, 0.7: 0.25}),
        (512, 0, {-1: 0.25, 0: 0, 1: 0.75}),
    ],
)
def test_sampled_targets_land_where_coin_tosses_send_them(plotted, n, accuracy, shares):
    bars = plotted(sampled_targets().set(n=n, accuracy=accuracy), "targets")
    assert set(bars.x) <= set(shares)
    for place, share in shares.items():
        assert bars.heights[bars.x == place].sum() == pytest.approx(share, abs=0.06)


@pytest.mark.parametrize("accuracy", [0, 0.5, 1])
def test_sampled_bias_and_spread_are_near_the_exact_ones(plotted, accuracy):
    explorer, walk = sampled_targets().set(accuracy=accuracy), td.random_walk(19)
    exact = [td.target_moments(walk, accuracy * walk.values(1), gamma=1, n=2**k) for k in range(10)]
    bias, spread = np.transpose([(abs(m.bias[15]), m.variance[15] ** 0.5) for m in exact])
    assert (abs(plotted(explorer, "size of the bias").y - bias) < 1e-9 + spread / 8).all()
    np.testing.assert_allclose(plotted(explorer, "standard deviation").y, spread, atol=0.05)
