import numpy as np
import pytest

import tdlib as td
from tdlib.explorers.lambda_return import blend, learning, two_dials

pytestmark = pytest.mark.usefixtures("defer_rendering")


@pytest.mark.parametrize(
    ("lam", "gamma", "t", "returns", "weights"),
    [
        (0, 1, 0, [3, 7, 11, 9, 14, 13, 15, 13], [1, 0, 0, 0, 0, 0, 0, 0]),
        (1, 1, 0, [3, 7, 11, 9, 14, 13, 15, 13], [0, 0, 0, 0, 0, 0, 0, 1]),
        (0.5, 0.9, 5, [4.7, 6.14, 4.52], [0.5, 0.25, 0.25]),
        (0.5, 0, 5, [2, 2, 2], [0.5, 0.25, 0.25]),
        (0.7, 0.9, 7, [2], [1]),
    ],
)
def test_the_columns_have_the_same_area_as_the_line(artist, lam, gamma, t, returns, weights):
    explorer = blend().set(lam=lam, gamma=gamma, t=t)
    names = "n-step returns", "Monte Carlo return"
    columns = [path.get_extents() for name in names for path in artist(explorer, name).get_paths()]
    np.testing.assert_allclose([column.height for column in columns], returns)
    np.testing.assert_allclose([column.width for column in columns], weights)
    np.testing.assert_allclose([column.x1 for column in columns], np.cumsum(weights))
    np.testing.assert_allclose(artist(explorer, "λ-return").get_ydata(), np.dot(weights, returns))
    assert artist(explorer, "names").texts == [f"n={n + 1}" for n in np.flatnonzero(weights)]


def test_the_two_ends_of_lambda_on_the_walk(plotted):
    truth = np.arange(-9, 10) / 10
    explorer = two_dials().set(lam=0)
    np.testing.assert_allclose(plotted(explorer, "mean λ-return").y, [-0.5, *[0] * 17, 0.5])
    np.testing.assert_allclose(plotted(explorer, "true value").y, truth, atol=1e-12)
    band = plotted(explorer.set(lam=1), "± one standard deviation")
    np.testing.assert_allclose(plotted(explorer, "true value").y, truth, atol=1e-12)
    np.testing.assert_allclose(band.high, truth + np.sqrt(1 - truth**2))
    np.testing.assert_allclose(band.low, truth - np.sqrt(1 - truth**2))


@pytest.mark.parametrize("lam", [0, 0.6, 1])
def test_exact_estimates_leave_no_bias_under_a_discount(plotted, lam):
    explorer = two_dials().set(lam=lam, gamma=0.5, accuracy=1)
    # v(s) = γ (v(s-1) + v(s+1)) / 2, where an exit counts as ±1/γ.
    growth = np.arccosh(1 / 0.5)
    truth = np.sinh(growth * np.arange(-9, 10)) / np.sinh(growth * 10) / 0.5
    for name in ["true value", "estimate", "mean λ-return"]:
        np.testing.assert_allclose(plotted(explorer, name).y, truth, atol=1e-12)


def test_sequential_monte_carlo_over_thirty_episodes(plotted):
    explorer = learning().set(lam=1, episodes=30)
    V = np.zeros(21)
    for ep in td.sample_episodes(td.random_walk(19), 30, seed=0):
        for state in ep.states[:-1]:
            V[state] += 0.4 * (ep.rewards[-1] - V[state])
    np.testing.assert_allclose(plotted(explorer, "estimate after this episode").heights, V[1:20])
