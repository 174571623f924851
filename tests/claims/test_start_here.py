"""What lesson 00 says about the race, the corridor and the other lessons."""

import re
from functools import cache
from itertools import takewhile

import numpy as np
import pytest

import tdlib as td
from tdlib.explorers.start_here import MAZE, _team, delayed_reward
from tdlib_server.lessons import lessons_folder, notebooks_in, read_notebook

FIRST, *LATER = (path for path in notebooks_in(lessons_folder()) if path.name[0].isdigit())
GOAL = MAZE.state(*MAZE.goals[0])


def prose(path):
    return "\n".join(c.source for c in read_notebook(path).cells if c.cell_type == "markdown")


@cache
def rewards(lam, alpha, seed):
    return (_team(lam, alpha, seed) == GOAL).sum(axis=1).mean()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_race_ends_as_the_prose_says(seed):
    assert rewards(0.8, 0.5, seed) == pytest.approx(48, abs=5)
    assert rewards(1, 0.5, seed) == pytest.approx(15, abs=4)
    assert rewards(0, 0.5, seed) == pytest.approx(7, abs=2)
    assert rewards(0.1, 0.5, seed) > 40
    assert rewards(1, 0.5, seed) < rewards(1, 0.9, seed) < 30
    assert rewards(0.8, 0.9, seed) < rewards(0.8, 0.5, seed)


@pytest.mark.slow
def test_no_step_size_lets_either_end_catch_up():
    ends = [rewards(lam, alpha, 1) for lam in (0, 1) for alpha in (0.02, 0.1, 0.3, 0.7, 0.9, 1)]
    assert max(ends) < 30


@pytest.mark.slow
def test_the_teams_share_their_first_walks():
    for agents in zip(*(_team(lam, 0.5, 0).tolist() for lam in (0, 1, 0.8)), strict=True):
        first_walks = {tuple(takewhile(GOAL.__ne__, states)) for states in agents}
        assert len(first_walks) == 1


@pytest.mark.slow
def test_monte_carlo_often_learns_to_walk_in_circles():
    def circles(lam):
        """After one random walk, the share of agents whose best moves never reach the goal."""
        count = 0
        for ep in td.sample_episodes(MAZE, 200, seed=0):
            pairs = td.Episode([*(4 * ep.states[:-1] + ep.actions), 4 * GOAL], ep.rewards)
            q = td.offline_lambda_return(pairs, np.zeros(72), alpha=0.5, lam=lam, gamma=0.9)
            greedy = q.reshape(-1, 4).argmax(axis=1)
            count += not td.sample_episode(MAZE, policy=greedy, seed=0, max_steps=50).terminated
        return count / 200

    assert circles(1) > 0.4
    assert circles(0.8) < circles(1) / 2


def test_the_map_names_exercises_that_are_in_the_lessons_it_links():
    text = prose(FIRST.with_name("map_of_algorithms.ipynb"))
    links = re.findall(r"\((\w+\.ipynb)\): ((?:`\w+`(?:, )?)+)", text)
    assert len(links) > 10
    for lesson, names in links:
        code = "".join(cell.source for cell in read_notebook(FIRST.with_name(lesson)).cells)
        assert set(re.findall(r"\w+", names)) <= set(re.findall(r'check\(\s*"(\w+)"', code))


def misses(seed):
    """The average miss at λ = 0, 0.8 and 1, as the explorer shows it."""
    explorer = delayed_reward(seed)
    shown = [explorer.set(lam=lam).numbers["average miss in 60 walks"] for lam in (0, 0.8, 1)]
    explorer.close()
    return shown


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 6))
def test_a_middle_lambda_beats_both_ends(seed):
    td0, middle, monte_carlo = map(float, misses(seed))
    assert middle < min(td0, monte_carlo)


def test_the_prose_quotes_the_explorer():
    td0, middle, monte_carlo = misses(0)
    quoted = f"{middle} at λ = 0.8, against {td0} for TD(0) and {monte_carlo} for Monte Carlo"
    assert quoted in prose(FIRST)


@pytest.mark.parametrize("lesson", [FIRST, *LATER], ids=lambda path: path.stem)
def test_the_course_map_gives_each_lessons_own_title_and_minutes(lesson):
    title, minutes = re.match(r"# (.+?)\n.*?About (\d+) minutes", prose(lesson), re.DOTALL).groups()
    (row,) = (line for line in prose(FIRST).splitlines() if f"({lesson.name}) |" in line)
    assert row.startswith(f"| [{title}]")
    assert row.endswith(f"| {minutes} |")
