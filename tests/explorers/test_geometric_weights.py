import numpy as np
import pytest

import tdlib as td
from tdlib.explorers.geometric_weights import _values, cuts, episode_weights, look_ahead, weights

pytestmark = pytest.mark.usefixtures("defer_rendering")


def test_a_half_cuts_the_bar_in_halves(plotted):
    explorer = weights().set(lam=0.5, n=3)
    assert plotted(explorer, "first n weights").heights.tolist() == [1 / 2, 1 / 4, 1 / 8]
    assert plotted(explorer, "the rest").heights[0] == 1 / 16
    assert plotted(explorer, "pieces").bottoms.tolist() == [0, 1 / 2, 3 / 4]
    assert list(explorer.numbers.values()) == ["0.8750", "0.8750", "0.1250"]


@pytest.mark.parametrize(
    ("lam", "n", "total"),
    [(0, 1, 1), (0, 10, 1), (1, 1, 0), (1, 10, 0), (0.01, 2, 0.9999), (0.9, 2, 0.19)],
)
def test_the_pieces_end_at_one_minus_lambda_to_the_n(plotted, lam, n, total):
    pieces = plotted(weights().set(lam=lam, n=n), "pieces")
    assert len(pieces.heights) == n
    np.testing.assert_allclose(pieces.bottoms[-1] + pieces.heights[-1], total)


def test_half_the_bar_takes_seven_weights_at_nine_tenths():
    explorer = weights().set(lam=0.9)
    sums = [explorer.set(n=n).numbers["sum of the first n"] for n in (5, 6, 7)]
    assert sums == ["0.4095", "0.4686", "0.5217"]


def test_every_row_of_the_proof_fills_the_bar_without_overlap(plotted):
    picture = cuts()
    pieces, rest = plotted(picture, "pieces"), plotted(picture, "rest")
    np.testing.assert_allclose(rest.heights, [1, 0.7, 0.49, 0.343])
    for row in range(4):
        starts = [*pieces.bottoms[pieces.x == row], rest.bottoms[row]]
        lengths = [*pieces.heights[pieces.x == row], rest.heights[row]]
        assert len(lengths) == row + 1
        np.testing.assert_allclose([*starts, 1], np.cumsum([0, *lengths]))


@pytest.mark.parametrize(
    ("lam", "mean"), [(0, 1), (0.5, 2), (0.8, 5), (0.9, 10), (0.95, 20), (0.975, 40), (0.99, 100)]
)
def test_the_marker_is_where_the_weights_balance(plotted, lam, mean):
    explorer = look_ahead().set(lam=lam)
    k = np.arange(1, 5000)
    powers = np.cumprod([1.0] + [lam] * (len(k) - 1))
    np.testing.assert_allclose(plotted(explorer, "powers").heights, powers[:60])
    np.testing.assert_allclose(plotted(explorer, "mean").x, np.average(k, weights=powers))
    assert explorer.numbers["mean look-ahead"] == f"{mean:.1f}"


def test_at_one_there_is_no_balance_point(plotted):
    explorer = look_ahead().set(lam=1)
    assert set(plotted(explorer, "powers").heights) == {1}
    assert explorer.numbers["mean look-ahead"] == "infinite"
    assert plotted(explorer, "note").texts == ["infinite →"]


@pytest.mark.parametrize(
    ("lam", "steps", "expected"),
    [
        (0.5, 3, [0.5, 0.25, 0.25]),
        (0, 1, [1]),
        (1, 1, [1]),
        (0, 8, [1] + [0] * 7),
        (1, 8, [0] * 7 + [1]),
    ],
)
def test_the_stacked_bars_are_the_episodic_weights(plotted, lam, steps, expected):
    explorer = episode_weights().set(lam=lam, steps=steps)
    own = plotted(explorer, "a return's own weight").heights
    pile = plotted(explorer, "moved from past the end")
    assert (pile.x, pile.bottoms) == (steps, own[-1])
    assert [*own[:-1], own[-1] + pile.heights[0]] == expected
    assert plotted(explorer, "heights").y.tolist() == expected
    assert plotted(explorer, "end").x[0] == steps + 0.5


def test_the_pile_is_the_tail_that_lies_past_the_end(plotted):
    explorer = episode_weights().set(lam=0.2, steps=2)
    tail = plotted(explorer, "weights past the end").heights.sum()
    assert plotted(explorer, "moved from past the end").heights[0] == pytest.approx(tail, 1e-5)
    numbers = explorer.set(lam=0.9, steps=4).numbers
    assert list(numbers.values()) == pytest.approx([0.1, 0.729, 1])


def test_the_last_of_five_weights_is_the_largest_at_four_fifths(plotted):
    labels = plotted(episode_weights().set(lam=0.8, steps=5), "heights")
    assert (labels.y.argmax(), labels.texts[-1]) == (4, "0.41")


@pytest.mark.parametrize("steps", [1, 2, 3, 8, 10])
def test_every_label_gives_its_bars_height(steps):
    for lam in [*np.arange(101) / 100, 0.975]:
        for heights in td.geometric_weights(lam, steps), td.lambda_weights(lam, steps):
            for text, height in zip(_values(heights), heights, strict=True):
                assert float(text) == pytest.approx(height, rel=0.05) if text else height < 0.001


def test_small_weights_are_not_all_rounded_to_one_label(plotted):
    labels = plotted(weights().set(lam=0.99, n=5), "heights").texts
    assert labels == ["0.01", "0.0099", "0.0098", "0.0097", "0.0096"]
