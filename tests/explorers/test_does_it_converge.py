import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import does_it_converge as pictures
from tdlib.explorers import palette
from tests.support.seen import patches_of

pytestmark = pytest.mark.usefixtures("defer_rendering")


@pytest.mark.parametrize("rounds", [0, 1, 3])
def test_the_tables_fill_the_guarantee_at_two_corners(artist, plotted, rounds):
    explorer = pictures.contraction().set(lam=0, gamma=0.5, rounds=rounds)
    one_round = 0.5 * np.array([[0.9, 0.1], [0.2, 0.8]])
    wanted = np.linalg.matrix_power(one_round, rounds) @ [[1, 1], [1, -1]]
    np.testing.assert_allclose(artist(explorer, "tables now").get_xy()[:2], wanted.T)
    assert plotted(explorer, "the guarantee").x.max() == pytest.approx(0.5**rounds)
    assert explorer.set(lam=1, rounds=1).numbers["largest error"] < 1e-9


def test_the_first_episode_of_the_exact_curve_by_hand(plotted):
    # Three visits to the middle state on average, each with a mean return of 1/2.
    explorer = pictures.jitter().set(lam=1, alpha=0.1, power=1)
    assert plotted(explorer, "exact mean").y[0] == pytest.approx(0.1 / 1.05 * 3 / 2)


def test_every_problem_lies_under_both_bounds_and_on_the_page(plotted):
    explorer = pictures.bound()
    assert plotted(explorer, "1 / (1 − κ)").y[0] == pytest.approx(10)
    assert plotted(explorer, "1 / √(1 − κ²)").y[0] == pytest.approx(2.3, abs=0.01)
    for problem in explorer.controls["problem"].stops:
        explorer.set(problem=problem)
        exact, tight = (plotted(explorer, name).y for name in ("exact", "1 / √(1 − κ²)"))
        assert explorer.numbers["least possible"] > 0.01
        assert (exact >= 1 - 1e-9).all()
        assert (exact <= tight + 1e-9).all()
        assert exact[0] < 0.75 * tight[0]


@pytest.mark.parametrize("lam", [0, 0.5])
def test_the_triad_draws_the_mean_update_of_the_weights(plotted, lam):
    world, line = td.baird(), plotted(pictures.triad().set(lam=lam), "error")
    X, w, chain, errors = world.features, world.weights, world.under(world.target), []
    for _ in range(100):
        targets = td.target_moments(chain, X @ w, lam=lam, gamma=0.99).mean
        w = w + 0.01 * (targets - X @ w) @ X / 7
        errors.append(np.sqrt(np.mean((X @ w) ** 2)))
    early = line.x <= 100
    np.testing.assert_allclose(line.y[early], np.take(errors, line.x[early].astype(int) - 1))


def test_a_diverging_line_is_seen_to_leave_by_the_top(plotted):
    explorer = pictures.triad()
    assert patches_of(palette.VALUE, explorer.png()) == 1
    assert plotted(explorer, "error").y[-1] > explorer.figure.axes[0].get_ylim()[1]


@pytest.mark.parametrize(("emphatic", "growth"), [(True, -3.4), (False, 0.2)])
def test_the_mean_update_of_the_two_states_is_the_lessons(plotted, emphatic, growth):
    line = plotted(pictures.emphasis().set(emphatic=emphatic, alpha=0.001), "mean update")
    np.testing.assert_allclose(line.y, np.sqrt(2.5) * (1 + 0.001 * growth) ** line.x)


@pytest.mark.parametrize("name", ["two states", "Baird"])
@pytest.mark.parametrize("rule", [td.emphatic_td, td.off_policy_td])
def test_the_sampled_runs_follow_tdlibs_rules(name, rule):
    _, initial_weights, settings = pictures._problem(name)
    episodes = pictures._sample_runs(name, 60)
    history = pictures._compute_weight_history(name, episodes, rule is td.emphatic_td, 0.01)
    for index, ep in enumerate(episodes):
        expected = td.record(rule, ep, initial_weights, alpha=0.01, lam=0, **settings).values
        np.testing.assert_allclose(history[:, index], expected, rtol=1e-10)
