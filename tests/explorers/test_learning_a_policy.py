"""Lesson 13's pictures, against answers worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tdlib.explorers import learning_a_policy as pictures

pytestmark = pytest.mark.usefixtures("defer_rendering")


def test_a_bad_action_gives_its_preference_to_the_others_by_their_probabilities(plotted):
    explorer = pictures.nudge()
    explorer.set(action=1, advantage=-1)
    weights = np.exp([0.1, -0.4, 0.2, 0.1]) * [0.1, 0.6, 0.2, 0.1]
    assert_allclose(plotted(explorer, "after").heights, weights / weights.sum())


def test_one_walk_teaches_one_cell_unless_that_half_has_a_trace():
    explorer = pictures.maze_actor()
    for lam, critic_lam in [(0, 0.9), (0.9, 0)]:
        explorer.set(lam=lam, critic_lam=critic_lam, episodes=1)
        actor, critic = map(int, explorer.numbers.values())
        assert (actor, critic)[lam > 0] == 1 and (critic, actor)[lam > 0] >= 9


def test_the_maze_starts_blank_and_ends_with_short_walks(plotted):
    explorer = pictures.maze_actor()
    explorer.set(episodes=0)
    assert [int(count) for count in explorer.numbers.values()] == [0, 0]
    explorer.set(episodes=20)
    steps = plotted(explorer, "steps").y
    assert len(steps) == 20 and 9 <= np.mean(steps[-5:]) < 20


@pytest.mark.parametrize("error", [0, 0.5, 1])
def test_the_bias_is_the_share_of_the_last_reward_that_does_not_come_back(plotted, error):
    explorer = pictures.gradient_error()
    explorer.set(error=error)
    line = plotted(explorer, "bias²")
    bias = error / 4 * sum(1 - line.x**k for k in range(6))
    assert_allclose(line.y, np.maximum(bias**2, 1e-4))


def test_a_bad_critic_adds_variance_even_where_it_adds_no_bias(plotted):
    explorer, variances = pictures.gradient_error(), []
    for error in (0, 0.5, 1):
        explorer.set(error=error, episodes=1)
        variances.append(plotted(explorer, "variance").y[-1])
    assert pytest.approx(15 / 16) == variances[0] < variances[1] < variances[2]


def test_a_larger_batch_or_a_worse_critic_raises_the_best_lambda(plotted):
    explorer = pictures.gradient_error()

    def best(**settings):
        explorer.set(**settings)
        ring, (low, high) = plotted(explorer, "best"), explorer.figure.axes[0].get_ylim()
        assert low < ring.y[0] < high
        return ring.x[0]

    assert best(episodes=1) < best(episodes=4) < best(episodes=256)
    assert 0 == best(episodes=4, error=0) < best(error=0.5) < best(error=1)


@pytest.mark.parametrize("lam", [0, 1])
@pytest.mark.parametrize("pi", [0, 0.2, 0.5, 0.8, 1])
def test_vtrace_settles_on_the_value_of_the_smaller_probabilities(plotted, pi, lam):
    explorer = pictures.stale()
    explorer.set(pi=pi, lam=lam)
    climb, rest = min(pi, 0.5), min(1 - pi, 0.5)
    assert_allclose(plotted(explorer, "V-trace").y[-1], 6 * climb / (climb + rest), atol=0.005)
    assert_allclose(plotted(explorer, "λ-return").y[-1], 3)


def test_falls_are_averaged_over_seeds_and_blocks(plotted):
    picture = pictures.falls({"right": np.repeat([[4.0, 1], [2, 0]], 10, axis=1)})
    assert_allclose(plotted(picture, "right").y, [3, 0.5])
