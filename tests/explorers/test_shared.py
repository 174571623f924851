"""The backup diagrams and the named examples."""

from itertools import combinations

import pytest

import tdlib as td
from tdlib.explorers import backup_diagram, examples, palette, style
from tdlib.explorers.shared.backups import BACKUPS


@pytest.mark.slow
@pytest.mark.parametrize("name", BACKUPS)
def test_a_diagram_has_whole_labels_that_do_not_overlap(name):
    picture = backup_diagram(name)
    figure, (axes,) = picture.figure, picture.figure.axes
    with style():
        figure.canvas.draw()
    words = [text for text in axes.texts if text.get_text()]
    boxes = [part.get_window_extent() for part in [*words, axes.title, *figure.legends]]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert name in picture.alt


@pytest.mark.parametrize(
    ("name", "rewards", "estimates"),
    [("TD(0)", 1, 1), ("SARSA", 1, 1), ("Monte Carlo", 3, 0), ("tree backup", 3, 2 + 2 + 3)],
)
def test_a_diagram_colours_what_the_target_reads(name, rewards, estimates):
    colours = [line.get_color() for line in backup_diagram(name).figure.axes[0].lines]
    counts = [colours.count(c) for c in (palette.TARGET, palette.REWARD, palette.VALUE)]
    assert counts == [1, rewards, estimates]


def test_unknown_or_too_many_diagrams_are_refused():
    with pytest.raises(ValueError, match=r"takes names from .*Monte Carlo.*got \['MC'\]"):
        backup_diagram("MC")
    with pytest.raises(ValueError, match="two pictures"):
        backup_diagram("n-step TD", "λ-return")


@pytest.mark.parametrize(("terminated", "G"), [(True, 5.23), (False, 8.875)])
def test_the_running_episode_has_its_familiar_returns(terminated, G):
    ep = examples.running_episode(terminated)
    assert td.n_step_returns(ep, examples.RUNNING_VALUES, n=3, gamma=0.9)[0] == pytest.approx(G)


def test_the_example_walk_is_paid_only_on_reaching_the_goal():
    maze, walk = examples.first_maze(), examples.example_walk()
    assert walk.rewards.tolist() == [0] * 12 + [1]
    assert walk.states[-1] == maze.state(*maze.goals[0])
