import numpy as np
import pytest
from numpy.testing import assert_allclose

import tdlib as td
from tdlib.explorers import eligibility_traces as pictures

pytestmark = pytest.mark.usefixtures("defer_rendering")


def trace_by_definition(visits, state, k, x, kind):
    terms = [x ** (k - t) for t in range(k + 1) if visits[t] == state]
    return sum(terms if kind == "accumulating" else terms[-1:])


@pytest.mark.parametrize("kind", ["accumulating", "replacing"])
def test_bars_are_sums_of_fading_visits(plotted, kind):
    explorer, visits = pictures.typed_traces(), "ABACCA"
    for lam, gamma, t in [(0, 1, 5), (1, 0, 5), (1, 1, 5), (0.5, 0.9, 0), (0.5, 0.9, 3)]:
        explorer.set(visits=" ".join(visits), trace=kind, lam=lam, gamma=gamma, t=t)
        left = plotted(explorer, "left from earlier visits")
        added = plotted(explorer, "added by this visit")
        cells = [(s, k) for k in range(t + 1) for s in "ABC"]
        expected = [trace_by_definition(visits, s, k, gamma * lam, kind) for s, k in cells]
        assert_allclose(left.heights + added.heights, expected, atol=1e-12)
        assert_allclose(added.bottoms, left.bottoms + left.heights)
        if kind == "accumulating":
            assert_allclose(added.heights, [visits[k] == s for s, k in cells], atol=1e-12)


def test_b_leads_at_first_and_a_overtakes_at_the_quoted_lambda():
    explorer = pictures.typed_traces()
    assert (explorer.numbers["E(A)"], explorer.numbers["E(B)"]) == ("0.7436", "1.0000")
    before, after = (float(explorer.set(lam=lam).numbers["E(A)"]) for lam in (0.6, 0.61))
    assert before < 1 < after
    assert round(float(explorer.set(lam=0.9).numbers["E(A)"]), 1) == 2


def test_typed_names_stay_text():
    explorer = pictures.typed_traces().set(visits="s' x_1 дом 家")
    assert explorer.error is None
    labels = [label.get_text() for label in explorer.figure.axes[0].get_yticklabels()]
    assert labels == ["S'", "X_1", "ДОМ", "家"]
    assert explorer.numbers["E(家)"] == "1.0000"
    assert "E(0)" not in explorer.set(visits="B, 0, A, 1").numbers
    assert explorer.numbers["E(A)"] == "1.0000"


@pytest.mark.parametrize(
    ("visits", "cause"),
    [
        ("A " * 17, "room for 16 visits, and you typed 17"),
        ("A B C D E F", "room for 5 different states"),
        ("A" * 11, "room for 10 characters"),
        ("A " * 60_000, "limit of 100,000"),
        ("", "at least one step"),
    ],
    ids=range(5),
)
def test_text_that_cannot_be_drawn_is_refused_and_the_explorer_recovers(visits, cause):
    explorer = pictures.typed_traces().set(visits=visits)
    assert cause in str(explorer.error)
    assert explorer.set(visits="A B A").error is None
    assert explorer.numbers["E(A)"] == "1.2025"


def test_the_ceiling_and_the_climb_towards_it(plotted):
    explorer = pictures.ceiling()
    for lam, gamma, every in [(0.9, 1, 1), (0, 1, 1), (1, 0, 10), (1, 1, 10), (0.9, 1, 5)]:
        explorer.set(lam=lam, gamma=gamma, every=every)
        visits, x = [t % every for t in range(41)], gamma * lam
        for kind in "accumulating", "replacing":
            expected = [trace_by_definition(visits, 0, k, x, kind) for k in range(41)]
            assert_allclose(plotted(explorer, kind).y, expected)
        assert_allclose(plotted(explorer, "1 / (1 − γλ)").y, 1 / (1 - x) if x < 1 else np.inf)
    assert explorer.numbers["highest accumulating"] == pytest.approx(2.42, abs=0.005)


def test_each_error_goes_back_along_the_path_to_the_states_visited(plotted):
    explorer = pictures.broadcast()
    arrows = explorer.figure.axes[0].patches
    assert plotted(explorer, "change αδE").texts == ["−0.101", "−0.225", "−0.500"]
    assert plotted(explorer, "new estimate").texts == ["2.609", "3.575", "3.500"]
    assert_allclose([arrow.get_linewidth() / 7 for arrow in arrows], [0.45**2, 0.45, 1])
    assert plotted(explorer.set(t=1), "error").texts == ["δ = 3.6"]
    assert [arrow.get_visible() for arrow in arrows] == [True, True, False]
    explorer.set(lam=0)
    assert [arrow.get_visible() for arrow in arrows] == [False, True, False]


def replayed(episodes, last_step, lam, alpha):
    V = np.zeros(21)
    for ep in episodes:
        E = np.zeros(21)
        for t in range(last_step + 1 if ep is episodes[-1] else len(ep)):
            state, old = ep.states[t], V
            E = lam * E + np.eye(21)[state]
            V = V + alpha * (ep.rewards[t] + V[ep.states[t + 1]] - V[state]) * E
    return old[1:-1], V[1:-1], E[1:-1]


def test_the_replay_follows_a_plain_loop(plotted):
    explorer, episodes = pictures.walk_replay(), td.sample_episodes(td.random_walk(19), 5, seed=1)
    ends = [len(ep) - 1 for ep in episodes]
    for lam, alpha, episode, t in [(0.9, 0.2, 1, ends[0]), (0, 0.01, 2, 0), (1, 0.3, 5, ends[4])]:
        explorer.set(lam=lam, alpha=alpha, episode=episode, t=t)
        old, new, E = replayed(episodes[:episode], t, lam, alpha)
        moved = plotted(explorer, "moved by this step")
        assert_allclose(plotted(explorer, "TD(λ) before this step").heights, old, atol=1e-9)
        assert_allclose(moved.bottoms + moved.heights, new, atol=1e-9)
        assert_allclose(plotted(explorer, "traces").heights, E)
        assert_allclose(plotted(explorer, "TD(0)").y, replayed(episodes[:episode], t, 0, alpha)[1])
        flagged = [bool(mark) for mark in plotted(explorer, "off the chart").texts]
        assert flagged == list(abs(new) > 1.2)
    assert any(flagged)
    assert len(episodes[0]) == 70


def test_a_visit_on_every_second_step_peaks_above_half_the_ceiling():
    highest = pictures.ceiling().set(every=2).numbers["highest accumulating"]
    assert highest == pytest.approx(sum(0.81**k for k in range(21)))
    assert round(highest, 1) == 5.2


def test_at_lambda_one_the_most_visited_state_gains_most(plotted):
    explorer = pictures.walk_replay().set(lam=1, episode=1)
    moved = plotted(explorer, "moved by this step")
    assert moved.x[moved.heights.argmax()] == pytest.approx(11)
    assert plotted(explorer, "traces").heights.max() == 12
