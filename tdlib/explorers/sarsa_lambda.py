"""Pictures for lesson 06: SARSA(λ) in gridworlds, and the race of a reader's own trace rule."""

from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

import tdlib as td
from tdlib import checks
from tdlib.arrays import Floats
from tdlib.declarations import DeclaredRule
from tdlib.explorers import Bars, Explorer, Numbers, controls, fixed, palette, panels, style
from tdlib.explorers.shared.boards import Board
from tdlib.explorers.shared.examples import example_walk, first_maze
from tdlib.frame.sweep_plots import MeanLines

METHODS = {"one-step SARSA": palette.TD0, "n-step SARSA": palette.TARGET, "SARSA(λ)": palette.TRACE}
REWARDS = {"goal pays 1": (0, 1), "each step costs 1": (-1, -1)}
REWARD_CHOICE = controls.Choice("rewards", "goal pays 1", list(REWARDS))
ROOM = "S..#..\n...#.G\n......\n.#...."
MAZE = ".......#G\n..#....#.\nS.#....#.\n..#......\n.....#...\n........."
MAX_CELLS = 400  # Each step touches the whole table, so a larger maze would keep a slider waiting.
ALPHAS = np.geomspace(0.01, 1.5, 24).tolist()
COMPILED_RUN_COUNT = 30
PYTHON_RUN_COUNT = 2  # More would keep a slider waiting.

# A move of λ leaves the other rules' studies as they were.
_sweep = lru_cache(maxsize=32)(td.sweep)


def _methods(n: int, lam: float, **trace: str) -> list[tuple[Any, dict[str, Any]]]:
    """The rule and settings of each of METHODS."""
    return [*((td.n_step_sarsa, {"n": k}) for k in (1, n)), (td.sarsa_lambda, {"lam": lam} | trace)]


def _shade(board: Board, table: Floats, colour: str, full: float, size: float) -> None:
    """An arrow of one size for each entry that is not 0, darkest at ±`full`."""
    shades = LinearSegmentedColormap.from_list("", [palette.TD_ERROR, palette.PAPER, colour])
    board.show_arrows(table != 0, size=size)
    board.arrows.set(array=table[table != 0], cmap=shades, clim=(-full, full), linewidth=0.6)


@style()
def one_path() -> Explorer:
    """What three rules learn from lesson 00's walk to the goal."""
    grid, ep = first_maze(), example_walk()
    steps, pairs = np.arange(len(ep)), (ep.states[:-1], np.asarray(ep.actions))
    figure, axes = panels(3, 2, width=5.6, height=5, sharex="col", width_ratios=[1.3, 1])
    boards, bars = [], []
    for (left, right), (name, colour) in zip(axes, METHODS.items(), strict=True):
        left.set_title(name)
        right.set(xlim=(-0.7, 12.7), ylim=(0, 1.05), xticks=steps[::4], ylabel="Q")
        boards.append(Board(left, grid, name=name, colour=colour))
        bars.append(Bars(right, color=colour, gid=f"{name} bars"))
    right.set_xlabel("step t")

    def draw(n: int, lam: float, gamma: float, walks: int) -> Numbers:
        changed = {}
        for name, (rule, own), board, bar in zip(
            METHODS, _methods(n, lam), boards, bars, strict=True
        ):
            q = np.zeros(grid.q_shape)
            for _ in range(walks):
                q = rule(ep, q, alpha=0.5, gamma=gamma, **own)
            _shade(board, q, METHODS[name], full=0.5, size=1)
            bar.show(steps, q[pairs])
            changed[name] = f"{np.count_nonzero(q)} of {len(ep)} pairs changed"
        return changed

    return Explorer(
        figure,
        draw,
        alt="One walk to the goal, three times over. One-step SARSA credits the last action, "
        "n-step SARSA the last n, and SARSA(λ) all of them, fading towards the start.",
        n=controls.n(4, high=len(ep)),
        lam=controls.lam(0.9),
        gamma=controls.gamma(0.9),
        walks=controls.slider("walks", 1, 1, 20),
    )


@style()
def replay() -> Explorer:
    """An agent's first episode, step by step: its traces and its action values."""
    grid = td.maze(ROOM)
    walk = td.sample_episode(grid, seed=10)
    figure, (left, right) = panels(1, 2, height=2.4)
    left.set_title("Traces E")
    right.set_title("Q: blue above 0, red below")
    traces, values = (
        Board(left, grid, name="traces", colour=palette.TRACE),
        Board(right, grid, name="values", colour=palette.MUTED),
    )

    def draw(t: int, rewards: str, **settings: Any) -> Numbers:
        step_reward, goal_reward = REWARDS[rewards]
        earned = [step_reward] * (len(walk) - 1) + [goal_reward]
        ep = td.Episode(walk.states, earned, actions=walk.actions)
        film = td.record(td.sarsa_lambda, ep, np.zeros(grid.q_shape), alpha=0.1, **settings)
        Q, E = film.values[t], film.traces[t - 1] * (t > 0)
        traces.show_glow(E)
        _shade(traces, E, palette.TRACE, full=1, size=0.8)
        _shade(values, Q, palette.VALUE, full=1 if step_reward else 0.1, size=0.8)
        traces.show_agent(walk.states[t])
        error = film.errors[t - 1] if t else "none yet"
        return {"latest TD error": error, "lowest, highest Q": (Q.min(), Q.max())}

    return Explorer(
        figure,
        draw,
        alt="An agent wanders through a room with its traces glowing behind it. Beside them are "
        "its action values, which take the shape of the traces when the goal gives a TD error.",
        t=controls.Scrubber("steps", last=len(walk), seconds_per_step=0.25),
        lam=controls.lam(0.95),
        gamma=controls.gamma(0.95),
        trace=controls.trace(),
        rewards=REWARD_CHOICE,
    )


def _race(world: Callable[..., td.Grid], episodes: int, start: td.Grid, **more: Any) -> Explorer:
    """The learning curves of METHODS, beside the greedy policy of one SARSA(λ) agent."""
    figure, (axes, right) = panels(1, 2, height=3.5, width_ratios=[1, 1.4])
    axes.set(xlim=(0, episodes + 1), xlabel="episode", ylabel="steps", yscale="log")
    axes.minorticks_off()
    lines = MeanLines(axes, list(METHODS), list(METHODS.values()))
    lines.lines[1].set_dashes([3, 1])
    floor = axes.axhline(1, color=palette.INK, linestyle=":", linewidth=1, label="shortest path")
    figure.legend(
        handles=[*lines.handles(always=True)[:4], floor], loc="outside lower center", ncols=3
    )
    right.set_title("One SARSA(λ) agent's greedy actions")
    board = Board(right, start)
    board.path.set(color=palette.TRACE, linewidth=4, alpha=0.6)

    def draw(n: int, lam: float, trace: str, agent: int = 1, **shared: Any) -> Numbers:
        grid = world(*(shared.pop(key) for key in ("maze", "rewards") if key in shared))
        shared = {"gamma": 1, "episodes": episodes, "max_steps": 1000} | shared
        shortest = int(grid.steps_to_end()[grid.state(*grid.start_cell)])
        floor.set_ydata([shortest, shortest])
        ticks = [tick for tick in (1, 3, 10, 30, 100, 300, 1000) if tick >= 0.6 * shortest]
        axes.set(yticks=ticks, yticklabels=ticks, ylim=(0.6 * shortest, 1600))
        rules = _methods(n, lam, trace=trace)
        studies = [_sweep(r, grid, runs=20, progress=False, **own, **shared) for r, own in rules]
        curves, errors = [s.curves for s in studies], [s.curves_stderr for s in studies]
        lines.show(np.arange(episodes) + 1, curves, errors, [[s.diverged] for s in studies])
        q, path, length = np.zeros(grid.q_shape), [], "diverged"
        if not studies[-1].diverged:
            with suppress(OverflowError):
                q = td.learn(td.sarsa_lambda, grid, seed=agent, lam=lam, trace=trace, **shared).q
                greedy = td.epsilon_greedy_policy(q)
                ep = td.sample_episode(grid, policy=greedy, seed=0, max_steps=grid.n_states)
                path, length = list(ep.states), str(len(ep)) if ep.terminated else "does not arrive"
        board.show_grid(grid)
        board.show_policy(q)
        board.show_path(path)
        scores = dict(zip(METHODS, map(_score, studies), strict=True))
        return {**scores, "steps, shortest path": shortest, "steps, greedy path": length}

    return Explorer(
        figure,
        draw,
        alt="Learning curves of one-step SARSA, n-step SARSA and SARSA(λ), with bands of one "
        "standard error, beside the greedy policy and path of one SARSA(λ) agent.",
        study=True,
        lam=controls.lam(0.9),
        n=controls.n(4),
        alpha=controls.alpha(0.3, low=0.05),
        epsilon=controls.epsilon(0.1, high=0.5),
        trace=controls.trace("replacing"),
        **more,
    )


def _score(study: Any) -> str:
    if study.diverged:
        return f"{study.diverged_runs} of {study.runs} diverged"
    score = f"{fixed(study.mean, 1)} ± {fixed(study.stderr, 1)} steps"
    return f"{score}\n{study.cut_short.mean:.1%} cut short" if study.cut_short.mean else score


@style()
def windy() -> Explorer:
    """The three rules learn the windy gridworld."""
    grid = td.windy_gridworld()
    return _race(lambda: grid, 100, grid, agent=controls.slider("agent", 1, 1, 20))


@lru_cache(maxsize=8)
def _maze(text: str, rewards: str) -> td.Grid:
    grid = td.maze(text, step_reward=REWARDS[rewards][0], goal_reward=REWARDS[rewards][1])
    if (cells := grid.n_states) > MAX_CELLS:
        raise ValueError(
            f"this maze has {cells:,} cells, and the explorer takes at most {MAX_CELLS}"
        )
    return grid


@style()
def your_maze() -> Explorer:
    """The three rules learn a typed maze."""
    maze, gamma = controls.TextBox("maze", MAZE, example=ROOM, lines=7), controls.gamma(0.95)
    return _race(_maze, 30, td.maze(MAZE), gamma=gamma, rewards=REWARD_CHOICE, maze=maze)


def _best(study: Any) -> str:
    if study.diverged.all():
        return "diverged at every α"
    return f"{study.at(**study.best()).mean:.3f} at α = {study.best()['alpha']:.2f}"


@td.jit_compile
def _accumulate_trace(traces: Floats, state: int, alpha: float, lam: float, gamma: float) -> Floats:
    new = gamma * lam * traces
    new[state] += 1
    return new


@style()
def trace_race(update: Callable[..., Floats] = _accumulate_trace) -> Explorer:
    """TD(λ) with the traces that `update` returns, against both usual kinds, at every α.

    It averages more runs if `update` comes from `td.jit_compile`.
    """
    walk = td.random_walk(19)
    for state in range(1, 20):  # Try it here first, where an error has a short traceback.
        tried = update(np.zeros(21), state, 0.1, 0.9, 1.0)
        if len(checks.finite("what your rule returns", tried, 1)) != 21:
            raise ValueError(f"your rule was given 21 traces, and returned {len(tried)}")

    def your_rule(ep: td.Episode, values: Floats, alpha: float, lam: float, gamma: float) -> Floats:
        V, E = values.copy(), np.zeros(len(values))
        for state, reward, next_state, terminal in ep.steps():
            delta = reward + (0.0 if terminal else gamma * V[next_state]) - V[state]
            E = np.asarray(update(E, state, alpha, lam, gamma))
            V += alpha * delta * E
        return V

    is_compiled = DeclaredRule.wrap(update).is_jit
    rule = td.jit_compile(your_rule) if is_compiled else your_rule
    run_count = COMPILED_RUN_COUNT if is_compiled else PYTHON_RUN_COUNT
    racers = {"accumulating": palette.TRACE, "replacing": palette.MUTED, "yours": palette.YOURS}
    figure, axes = panels(height=3.4)
    axes.set(xscale="log", xlim=(0.009, 1.7), ylim=(0.15, 0.6), xlabel="α", ylabel="RMS error")
    axes.set_xticks([0.01, 0.03, 0.1, 0.3, 1], ["0.01", "0.03", "0.1", "0.3", "1"])
    lines = MeanLines(axes, list(racers), list(racers.values()))
    lines.lines[2].set(linestyle="", marker="o", markersize=7, markerfacecolor="none")
    figure.legend(handles=lines.handles(always=True), loc="outside upper left", ncols=3)

    def draw(**shared: Any) -> Numbers:
        shared |= {"alpha": ALPHAS, "gamma": 1.0, "runs": run_count, "progress": False}
        studies = [td.sweep(td.td_lambda, walk, trace=kind, **shared) for kind in [*racers][:2]]
        with redirect_stdout(None):  # A print in the rule would run at every step.
            studies.append(td.sweep(rule, walk, **shared))
        lines.show(
            ALPHAS,
            [s.mean for s in studies],
            [0 * np.array(ALPHAS)] * 3,
            [s.diverged for s in studies],
        )
        best = {f"best, {name}": _best(study) for name, study in zip(racers, studies, strict=True)}
        return {**best, "runs": run_count}

    alt = "Error against α on the random walk, for both usual traces and, as rings, for your rule."
    seed = controls.slider("seed", 0, 0, 9)
    return Explorer(figure, draw, alt=alt, study=True, lam=controls.lam(0.9), seed=seed)
