import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import beyond_tables as pictures

pytestmark = pytest.mark.usefixtures("defer_rendering")

CAR = td.mountain_car()
SETTINGS = {"gamma": 1, "epsilon": 0, "trace": "replacing"}


@pytest.mark.parametrize("tilings", [1, 8])
@pytest.mark.parametrize("alpha", [0.025, 0.3])
@pytest.mark.parametrize("across", [0.02, 0.98])
def test_the_hill_is_one_real_update(plotted, tilings, alpha, across):
    explorer = pictures.tiles().set(tilings=tilings, alpha=alpha, across=across)
    line, coding = plotted(explorer, "estimate"), td.TileCoding((0, 0), (1, 1), tilings, 4)
    X = coding.features([[across, 0.52]] * 2)
    ep, zero = td.Episode([0, 1], [1]), np.zeros(coding.n_features)
    w = td.td_lambda(ep, zero, features=X, alpha=alpha, lam=0, gamma=1)
    np.testing.assert_allclose(line.y, coding.features([[x, 0.52] for x in line.x]) @ w)
    assert explorer.numbers["new estimate at the dot"] == pytest.approx(X[0] @ w)
    assert (line.y[abs(line.x - across) > 1 / 4] == 0).all()


@pytest.mark.parametrize("across", [0.3, 0.46, 0.7])
def test_twice_the_tilings_leave_the_hill_about_as_wide(plotted, across):
    explorer = pictures.tiles().set(across=across)
    four, eight = (plotted(explorer.set(tilings=m), "estimate").y.nonzero()[0].size for m in (4, 8))
    assert eight == pytest.approx(four, rel=0.1)


def test_a_tile_in_the_middle_covers_a_sixteenth_of_the_square(plotted):
    for tilings in (1, 8):
        shared = plotted(pictures.tiles().set(tilings=tilings), "shared").values
        assert (shared.mean(), shared.max()) == (1 / 16, 1)


@pytest.mark.parametrize("lam", [0, 0.9])
def test_the_cost_to_go_is_that_of_one_unbroken_run(plotted, lam):
    explorer = pictures.cost_to_go().set(lam=lam, episode=100)
    run = td.learn(td.sarsa_lambda, CAR, episodes=100, alpha=1 / 16, lam=lam, seed=0, **SETTINGS)
    np.testing.assert_array_equal(plotted(explorer, "path").x, run.episodes[-1].states[:, 0])
    point = [-1.2 + 1.7 * 20.5 / 64, -0.07 + 0.14 * 40.5 / 64]
    cost = plotted(explorer, "cost").values
    assert cost[40, 20] == pytest.approx(-(run.q @ CAR.coding.features(point)).max())
    assert explorer.numbers["steps so far"] == run.steps.sum()

    explorer.set(episode=0)
    assert not plotted(explorer, "cost").values.any()
    assert len(plotted(explorer, "path").x) == 0


def test_studies_are_drawn_against_eight_times_alpha(plotted):
    grid = {"lam": [0, 0.9], "alpha": [0.1, 0.2], "runs": 2, "episodes": 10}
    study = td.sweep(td.sarsa_lambda, CAR, progress=False, **grid, **SETTINGS)
    line = plotted(pictures.by_rule({"a": study.at(lam=0), "b": study.at(lam=0.9)}), "b")
    np.testing.assert_allclose([line.x, line.y], [[0.8, 1.6], study.mean[1]])


@pytest.mark.parametrize("lam", [0, 1])
def test_a_table_settles_on_the_true_values(plotted, lam):
    explorer = pictures.fixed_point().set(groups=19, lam=lam)
    np.testing.assert_allclose(plotted(explorer, "TD(λ)").y, np.arange(-9, 10) / 10, atol=1e-9)
    assert explorer.numbers["error of TD(λ)"] < 1e-9


def test_two_groups_by_hand(plotted):
    # Visits to states 1..19 are 1, 2, ..., 10, ..., 2, 1, and state s is worth (s - 10) / 10.
    explorer = pictures.fixed_point().set(groups=2, lam=1)
    means = [-11 / 30] * 9 + [3 / 10] * 10
    np.testing.assert_allclose(plotted(explorer, "TD(λ)").y, means)
    np.testing.assert_allclose(plotted(explorer, "best fit").y, means)
    assert explorer.numbers["error of TD(λ)"] == pytest.approx(explorer.numbers["least possible"])
    # At λ = 0 only steps out of a group count: 9 to 10 and 1 to 0; 10 to 9 and 19 to 20.
    left, right = np.linalg.solve([[-10, 9], [10, -11]], [1, -1])
    np.testing.assert_allclose(
        plotted(explorer.set(lam=0), "TD(λ)").y, [left] * 9 + [right] * 10, atol=1e-9
    )
