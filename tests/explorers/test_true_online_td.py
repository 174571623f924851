import numpy as np
import pytest

import tdlib as td
from tdlib.explorers import true_online_td as pictures

pytestmark = pytest.mark.usefixtures("defer_rendering")


@pytest.mark.parametrize(
    ("moves", "targets", "last_table"),
    [
        ({}, [2.8, 3.5695, 3.71, 3.79225, 4.205, 3], [2.6980625, 3.1025]),
        ({"horizon": 1}, [2.8], [1.9, 2]),
        ({"lam": 0}, [2.8, 2.8, 3.71, 2.8, 3.71, 3], [2.45, 2.855]),
        ({"lam": 1}, [2.8, 4.339, 3.71, 5.23, 4.7, 3], [3.0575, 3.35]),
        ({"alpha": 0}, [2.8, 3.205, 2.9, 3.61, 3.8, 3], [1, 2]),
        ({"alpha": 1}, [2.8, 3.934, 4.52, 3.9745, 4.61, 3], [3, 4.61]),
    ],
)
def test_the_triangle_by_hand(plotted, moves, targets, last_table):
    explorer = pictures.triangle().set(**moves)
    shown = np.array(plotted(explorer, "target").texts, float)
    np.testing.assert_allclose(shown, targets, atol=5.1e-4)
    last = [plotted(explorer, f"V({state})").texts[-1] for state in "AB"]
    np.testing.assert_allclose(np.array(last, float), last_table, atol=5.1e-4)
    assert explorer.numbers["updates so far"] == len(targets)


def test_the_triangle_is_empty_before_the_first_step(plotted):
    explorer = pictures.triangle().set(horizon=0)
    assert plotted(explorer, "target").texts == []
    assert list(explorer.numbers.values()) == [1, 2, 0]


def test_the_dutch_trace_runs_from_accumulating_to_replacing(plotted):
    explorer = pictures.three_traces()
    visits = np.array([1, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0])
    for moves, expected in [
        ({"lam": 0, "alpha": 0.5}, visits),
        ({"lam": 1, "alpha": 0}, visits.cumsum()),
        ({"lam": 1, "alpha": 0.5}, 2 - 2 * 0.5 ** visits.cumsum()),
        ({"lam": 1, "alpha": 1}, np.ones(12)),
    ]:
        np.testing.assert_allclose(plotted(explorer.set(**moves), "dutch").heights, expected)
    np.testing.assert_allclose(plotted(explorer, "accumulating").y, visits.cumsum())
    np.testing.assert_allclose(plotted(explorer, "replacing").y, 1)


def test_the_gap_on_the_repeated_state(plotted):
    explorer = pictures.the_gap().set(visits="a, b, a", lam=0.5, alpha=0.5)
    assert plotted(explorer, "TD(λ)").y[-1] == pytest.approx(3.1025 - 3.01593125)
    missing = 0.5 * 0.45 * (2.28475 - 1.9)
    np.testing.assert_allclose(
        plotted(explorer, "dutch trace alone").y, [0, 0, 0, missing], atol=1e-12
    )


@pytest.mark.parametrize(
    ("moves", "others_match"),
    [
        ({"lam": 0}, True),
        ({"alpha": 0}, True),
        ({"visits": "A B C D"}, True),
        ({"lam": 1}, False),
        ({"alpha": 1}, False),
        ({"visits": "A B " * 20, "lam": 1, "alpha": 0.9}, False),
    ],
)
def test_only_true_online_always_matches(plotted, moves, others_match):
    explorer = pictures.the_gap().set(**moves)
    assert plotted(explorer, "true online").y.max() < 1e-10
    for name in ("TD(λ)", "dutch trace alone"):
        assert (plotted(explorer, name).y.max() < 1e-10) == others_match


def test_typed_visits_stay_text_and_are_limited():
    explorer = pictures.the_gap()
    assert explorer.set(visits="home, 1, work, 2").error is None
    assert "past the limit of 40" in str(explorer.set(visits="A " * 41).error)
    assert explorer.set(visits="A").error is None


@pytest.mark.slow
def test_step_sizes_at_both_ends_of_lambda(plotted):
    explorer, walk = pictures.step_sizes(), td.random_walk(19)
    alphas = plotted(explorer, "true online").x.tolist()
    td0 = td.sweep(td.n_step_td, walk, n=1, alpha=alphas, gamma=1).mean
    explorer.set(lam=0)
    for name in ("accumulating", "replacing", "dutch trace alone", "true online"):
        np.testing.assert_allclose(plotted(explorer, name).y, td0)
    monte_carlo = td.sweep(td.monte_carlo, walk, alpha=alphas, gamma=1).mean
    np.testing.assert_allclose(plotted(explorer.set(lam=1), "true online").y, monte_carlo)
