import numpy as np
import pytest
from scipy.stats import norm

import tdlib as td
from tdlib.explorers import lambda_in_todays_code as pictures

pytestmark = pytest.mark.usefixtures("defer_rendering")

# The running episode twice: in copy 0 it terminates on its time limit, and in copy 1 it is cut
# short. Then each takes one step of a new episode.
BATCH = {
    "rewards": np.array([[1, 2, 3, 1]] * 2).T,
    "values": np.array([[1, 2, 4, 1]] * 2).T,
    "next_values": np.array([[2, 4, 5, 2]] * 2).T,
    "terminated": np.array([[0, 0, 1, 0], [0, 0, 0, 0]], bool).T,
    "truncated": np.array([[0, 0, 1, 0]] * 2, bool).T,
}


def road(rewards, lam, trained):
    """The exact GAE of taking one road from the fork."""
    steps = len(rewards)
    mrp = td.MRP(np.eye(steps + 1, k=1), np.diag(rewards, k=1), terminal=[steps], noise=0.4)
    target = td.target_moments(mrp, trained * mrp.values(1), gamma=1, lam=lam)
    return norm(target.mean[0] - trained * 1.5, target.variance[0] ** 0.5)


@pytest.mark.parametrize("lam", [0, 0.8, 1])
@pytest.mark.parametrize("trained", [0, 0.5, 1])
def test_the_fork_against_exact_moments(plotted, lam, trained):
    explorer = pictures.fork().set(lam=lam, trained=trained)
    near, far = road([1], lam, trained), road([0, 0, 0, 0, 0, 2], lam, trained)
    for name, spread in {"near": near, "far": far}.items():
        line = plotted(explorer, name)
        np.testing.assert_allclose(line.y, spread.pdf(line.x), atol=1e-9)
    chance = norm(far.mean() - near.mean(), (far.var() + near.var()) ** 0.5).sf(0)
    assert explorer.numbers["chance that far is higher"] == pytest.approx(chance)


def test_the_best_lambda_moves_with_the_critic():
    explorer = pictures.fork()

    def chance(lam, trained):
        return explorer.set(lam=lam, trained=trained).numbers["chance that far is higher"]

    assert chance(0.87, 0) < 0.5 < chance(0.88, 0)
    assert chance(0, 1) > chance(0.5, 1) > chance(1, 1)


def test_a_rollout_is_drawn_with_time_across(plotted):
    advantages = np.arange(8.0).reshape(4, 2)
    picture = pictures.rollout(BATCH, advantages)
    np.testing.assert_array_equal(plotted(picture, "grid").values, advantages.T)
    ended, cut = plotted(picture, "terminated"), plotted(picture, "truncated")
    assert [m.tolist() for m in (ended.x, ended.y, cut.x, cut.y)] == [[2], [0], [2, 2], [0, 1]]


@pytest.mark.parametrize(
    ("bug", "errors"),
    [
        ("time limit", [[0, 0, 0, 0], [0, 0, -4.95, 0]]),
        ("both flags", [[0, 0, 4.95, 0], [0, 0, 0, 0]]),
        ("late flags", [[0, 0, 4.95, -1.98], [0, 0, 0, 0]]),
        ("reset value", [[0, 0, 0, 0], [0, 0, -3.96, 0]]),
        ("last value", [[0, 0, 0, -0.99], [0, 0, 0, -0.99]]),
        ("no cut", [[0, 0, 0, 0], [0, 0, 0, 0]]),
    ],
)
def test_each_bug_by_hand_at_lambda_zero(plotted, bug, errors):
    explorer = pictures.bugs(BATCH).set(bug=bug, lam=0)
    np.testing.assert_allclose(plotted(explorer, "grid").values, errors, atol=1e-12)
    assert explorer.numbers["off by more than 0.001"] == f"{np.count_nonzero(errors)} of 8"


def test_no_bug_leaves_the_chart(plotted):
    explorer = pictures.bugs()
    low, high = explorer.figure.axes[1].get_ylim()
    for bug in pictures.BUGS:
        for copy in range(4):
            wrong = plotted(explorer.set(bug=bug, lam=0.98, copy=copy), "with the bug").y
            assert low < wrong.min() < wrong.max() < high


@pytest.mark.parametrize(("copy", "bootstrap"), [(0, 0), (1, 5)])
def test_at_lambda_one_an_uncut_sum_carries_the_next_episode_back(plotted, copy, bootstrap):
    explorer = pictures.bugs(BATCH).set(bug="no cut", lam=1, copy=copy)
    right, wrong = plotted(explorer, "right").y, plotted(explorer, "with the bug").y
    assert right[0] == pytest.approx(np.polyval([bootstrap, 3, 2, 1], 0.99) - 1)
    np.testing.assert_allclose(wrong - right, [*1.98 * 0.99 ** np.array([3, 2, 1]), 0], atol=1e-12)
