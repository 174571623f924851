import numpy as np
import pytest

import tdlib as td
from tdlib.explorers.start_here import credit, delayed_reward, race, steer, two_targets

pytestmark = pytest.mark.usefixtures("defer_rendering")


def test_the_targets_span_one_step_and_all_of_them(plotted):
    picture = two_targets(td.Episode([0, 1, 2, 3], [1, 2, 3]), [1, 2, 4, 5], gamma=0.9)
    assert plotted(picture, "TD(0)").x.max() == 1
    assert plotted(picture, "Monte Carlo").x.max() == 3
    assert plotted(picture, "TD(0) target").texts[0].startswith("target 2.8:")
    assert plotted(picture, "Monte Carlo target").texts[0].startswith("target 5.23:")


@pytest.mark.parametrize("lam", [0, 0.5, 0.8, 1])
def test_one_win_fades_by_lambda_with_each_square(plotted, lam):
    bars = plotted(delayed_reward().set(lam=lam), "after one win")
    np.testing.assert_allclose(bars.heights, [0.5 * lam ** (10 - s) for s in range(1, 11)])


@pytest.mark.parametrize(("lam", "end"), [(0, "TD(0)"), (0.8, None), (1, "Monte Carlo")])
def test_the_line_agrees_with_td_lambda_written_with_traces(plotted, lam, end):
    explorer = delayed_reward().set(lam=lam)
    V, expected = np.zeros(11), [0.0]
    for prize in plotted(explorer, "reward").y:
        trace = np.zeros(11)
        for square in range(10):
            trace *= lam
            trace[square] += 1
            V += 0.5 * (prize * (square == 9) + V[square + 1] - V[square]) * trace
        expected.append(V[0])
    np.testing.assert_allclose(plotted(explorer, "your λ").y, expected, atol=1e-12)
    miss = np.mean(np.abs(np.subtract(expected[1:], 0.75)))
    assert explorer.numbers["average miss in 60 walks"] == f"{miss:.2f}"
    assert explorer.numbers["method"] == (end or "in between")
    if end:
        np.testing.assert_allclose(plotted(explorer, end).y, expected, atol=1e-12)


def press(explorer, *names):
    (row,) = explorer.widget.children[0].children[:1]
    buttons = {button.description: button for button in row.children}
    for name in names:
        buttons[name].click()


def test_the_first_press_starts_a_new_walk_and_a_wall_costs_a_step(plotted):
    walk = steer()
    assert walk.numbers == {"steps": 13, "reward": "1, at the goal"}
    press(walk, "→", "↓", "→", "↓")
    assert walk.numbers == {"steps": 4, "reward": "0 so far"}
    agent = plotted(walk, "agent")
    assert (agent.x.tolist(), agent.y.tolist()) == ([2], [1])
    press(walk, "Clear")
    assert plotted(walk, "agent").x.tolist() == [0]


@pytest.mark.parametrize("typed", ["rrddrruur", "R R, d d; rruur\n", "RRDDRRUURLLD"])
def test_typing_is_forgiving_and_the_walk_ends_at_the_goal(typed):
    assert steer().set(moves=typed).numbers == {"steps": 9, "reward": "1, at the goal"}


@pytest.mark.parametrize("typed", ["right", "U" * 201])
def test_other_text_is_refused(typed):
    assert "at most 200 moves, each one of the letters" in str(steer().set(moves=typed).error)


@pytest.mark.parametrize("lam", [0, 0.5, 1])
def test_the_credit_is_shared_out_on_the_readers_own_walk(plotted, lam):
    walk = steer()
    shares = credit(walk).set(lam=lam)
    press(walk, "→")
    assert "Walk on to the goal" in str(shares.error)
    press(walk, *"→↓↓→→↑↑→")
    for name, fade in {"TD(0)": 0, "Monte Carlo": 0.9, "TD(λ)": 0.9 * lam}.items():
        np.testing.assert_allclose(plotted(shares, name).heights, fade ** np.arange(9)[::-1])


@pytest.mark.slow
def test_the_race_starts_at_s_and_its_lines_stay_in_view(plotted, artist):
    explorer = race().set(t=0)
    for name in ("TD(0)", "Monte Carlo", "TD(λ)"):
        dots = plotted(explorer, f"{name} agent")
        assert len(dots.x) == 100
        assert np.abs([dots.x, dots.y]).max() < 0.5
    line = artist(explorer.set(t=800, lam=0.1, alpha=0.1), "TD(λ)")
    assert 40 < line.get_ydata()[-1] < line.axes.get_ylim()[1]
    assert explorer.numbers["TD(λ)"] == f"{line.get_ydata()[-1]:.1f}"
