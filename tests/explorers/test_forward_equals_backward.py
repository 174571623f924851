from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tdlib.explorers import forward_equals_backward as pictures

pytestmark = pytest.mark.usefixtures("defer_rendering")


def numbers(labels):
    return [float(text.replace("−", "-")) for text in labels.texts]


def test_the_staircase_ends_at_the_blend_of_n_step_returns(plotted):
    explorer = pictures.staircase()
    for lam, gamma, b in product([0, 0.5, 1], [0.5, 1], [0, 8]):
        explorer.set(lam=lam, gamma=gamma, value_of_b=b)
        returns = [1 + gamma * b, 1 + 2 * gamma + 4 * gamma**2, 1 + 2 * gamma + 3 * gamma**2]
        blend = np.dot([1 - lam, (1 - lam) * lam, lam**2], returns)
        stairs, whole = (
            plotted(explorer, n) for n in ("the part that counts", "the whole TD error")
        )
        assert_allclose(whole.heights, [gamma * b, 2 + 4 * gamma - b, -1])
        assert_allclose(stairs.bottoms + stairs.heights, [*stairs.bottoms[1:], blend])
        assert_allclose(plotted(explorer, "λ-return").heights, blend)
        assert_allclose(plotted(explorer, "Monte Carlo return").y, returns[-1])
        tips = whole.bottoms + whole.heights
        assert 0 <= tips.min() <= tips.max() <= 10


def test_rows_and_columns_of_the_table_give_the_two_rules_totals(plotted):
    explorer = pictures.two_readings()
    for lam, gamma, step in product([0, 0.5, 1], [0, 0.9, 1], [0, 1, 2]):
        explorer.set(lam=lam, gamma=gamma, step=step)
        delta = [2 * gamma, gamma, 2]
        cells = {(t, k): (gamma * lam) ** (k - t) * delta[k] for t in range(3) for k in range(t, 3)}
        for view, clock in ("forward", 0), ("backward", 1):
            counted = {cell: term for cell, term in cells.items() if cell[clock] <= step}
            totals = [sum(x for (t, _), x in counted.items() if "ABA"[t] == s) for s in "AB"]
            terms = numbers(plotted(explorer, f"{view} terms"))
            assert_allclose(terms, list(counted.values()), atol=6e-4)
            assert_allclose(numbers(plotted(explorer, f"{view} totals")), totals, atol=6e-4)


def test_the_totals_differ_on_the_way_and_agree_at_the_end(plotted):
    explorer = pictures.two_readings()
    assert plotted(explorer, "backward totals").texts == ["4.610", "1.800"]
    assert explorer.set(step=1).numbers["backward − forward, A"] == pytest.approx(-0.405)
    explorer.set(visits="x y_1 b' дом x дом", rewards="−9 9 0.5 3 -2 1", step=5)
    assert plotted(explorer, "forward totals").texts == plotted(explorer, "backward totals").texts
    assert explorer.numbers["backward − forward, X"] == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize(
    ("visits", "rewards", "cause"),
    [
        ("A " * 7, "1 2 3", "room for 6 visits"),
        ("A B C D E", "", "room for 4 different states"),
        ("A B A", "1 -10 3", "from -9 to 9, and you typed -10"),
        ("A B A B", "1 2 3", "need 4 rewards"),
    ],
)
def test_a_table_that_cannot_be_drawn_is_refused(visits, rewards, cause):
    assert cause in str(pictures.two_readings().set(visits=visits, rewards=rewards).error)


def test_the_gaps_with_each_condition_kept_and_broken(plotted):
    explorer = pictures.conditions()
    switches = ["A B A", "A B C"], ["summed", "online"], ["accumulating", "replacing"]
    for visits, updates, trace in product(*switches):
        explorer.set(visits=visits, updates=updates, trace=trace)
        path, start = ["ABCD".index(s) for s in [*visits.split(), "D"]], np.array([1.0, 2, 4, 0])
        errors = [4.61, 1.8] if visits == "A B A" else [3.2175, 3.15]
        curves = [plotted(explorer, name) for name in "AB"]
        for alpha, *gaps in zip(curves[0].x, curves[0].y, curves[1].y, strict=True):
            V, E = start, np.zeros(4)
            for t in range(3):
                read = start if updates == "summed" else V
                E *= 0.45
                E[path[t]] = 1 + E[path[t]] * (trace == "accumulating")
                V = V + alpha * (t + 1 + 0.9 * read[path[t + 1]] - read[path[t]]) * E
            assert_allclose(gaps, (V - start)[:2] - alpha * np.array(errors), atol=1e-12)
            low, high = explorer.figure.axes[0].get_ylim()
            assert low < min(gaps) <= max(gaps) < high


def test_the_quoted_gaps_are_large_enough_to_see():
    explorer = pictures.conditions()
    assert list(explorer.numbers.values()) == ["-0.59021", "0.11593"]
    assert 0.11593 / np.ptp(explorer.figure.axes[0].get_ylim()) > 0.1
    explorer.set(updates="summed", trace="replacing")
    assert list(explorer.numbers.values()) == ["-0.20250", "0.00000"]
