"""Pictures for lesson 09: cutting traces when the agent does not follow the target policy."""

from itertools import product
from typing import Any

import numpy as np

import tdlib as td
from tdlib.arrays import Floats
from tdlib.explorers import Bars, Explorer, Labels, Numbers, controls, fixed, palette, panels, style
from tdlib.explorers.shared.boards import Board
from tdlib.explorers.shared.examples import walked
from tdlib.targets.off_policy import METHODS, corrected_returns

RULES = {"SARSA(λ)": td.sarsa_lambda, "Watkins's Q(λ)": td.watkins_q_lambda}
ROUTES = {
    "two detours": "URRRURRDRRRRURDRD",
    "a fall": "URRRRDURRRRRRRRRRRD",
    "no exploring": "URRRRRRRRRRRD",
}
GAMMA = 0.9
ROOMS = 6

_BLOCK = 10
_NAMES = [method.replace("retrace", "Retrace") for method in METHODS]


@style()
def cuts() -> Explorer:
    """Which actions receive the TD error of step t, under SARSA(λ) and Watkins's Q(λ)."""
    cliff = td.cliff_walk()
    q = cliff.optimal_action_values(gamma=1).round(9)  # Equally good actions must tie exactly.
    episodes = {name: walked(cliff, moves) for name, moves in ROUTES.items()}
    figure, grid = panels(2, 1, height=3.8, width=5.2)
    boards = {}
    for axes, name in zip(grid, RULES, strict=True):
        boards[name] = Board(axes, cliff, name=name, colour=palette.TRACE)
        boards[name].path.set(color=palette.MUTED, linewidth=0.8)
        axes.set_title(name)
    (crosses,) = grid[1].plot([], [], "X", color=palette.TD_ERROR, markersize=10, zorder=2.5)
    crosses.set(label="cut: this action explored", markeredgecolor=palette.PAPER)
    grid[1].legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, borderpad=0.2)

    def draw(route: str, lam: float, t: int) -> Numbers:
        ep = episodes[route]
        states, actions = ep.states[: t + 1], np.asarray(ep.actions)[: t + 1]
        explored = q[states, actions] < q[states].max(axis=1)
        crosses.set_data(*cliff.cells(ep.states)[: t + 1][explored].T[::-1])
        numbers: dict[str, object] = {"this action": "exploratory" if explored[-1] else "greedy"}
        for name, rule in RULES.items():
            # With α = 0 the values stand still. A record holds the traces after any cut.
            kept = td.record(rule, ep, q, alpha=0, lam=lam, gamma=1).traces
            credit = lam * kept[t - 1] if t else np.zeros_like(q)
            credit[states[-1], actions[-1]] += 1
            boards[name].show_arrows(credit)
            boards[name].show_path(ep.states[: t + 2])
            boards[name].show_agent(ep.states[t + 1])
            numbers[f"pairs updated, {name}"] = np.count_nonzero(credit)
        return numbers

    return Explorer(
        figure,
        draw,
        alt="The same walk along the cliff, twice, with an arrow for each trace. SARSA(λ)'s arrows "
        "reach back to the start; Watkins's stop at a cross, the last exploratory action.",
        route=controls.Choice("route", "two detours", list(ROUTES)),
        lam=controls.lam(0.9),
        t=controls.Scrubber("t", 10, last=lambda route: len(ROUTES[route]) - 1),
    )


@style()
def cliff_race() -> Explorer:
    """What each rule earns while it learns the cliff, and the greedy path that it ends with."""
    cliff, episodes = td.cliff_walk(), 500
    middles = np.arange(_BLOCK / 2, episodes, _BLOCK)
    figure, (above, below) = panels(2, 1, height=4.8, width=5.2, height_ratios=[1, 1.1])
    above.set_title("The greedy path after one run")
    below.set(xlim=(0, episodes), ylim=(-160, 0), xlabel="episode", ylabel="return")
    below.set_title(f"While learning: 20 runs, in blocks of {_BLOCK} episodes")
    below.grid(axis="y")
    Board(above, cliff)
    paths, curves = {}, {}
    for name, colour, dashes in zip(
        RULES, (palette.TRACE, palette.category(2)), ("--", "-"), strict=True
    ):
        (paths[name],) = above.plot([], [], dashes, color=colour, lw=2.4, gid=f"{name} path")
        (curves[name],) = below.plot([], [], dashes, color=colour, label=name)
    best = cliff.optimal_action_values(gamma=1)[cliff.state(*cliff.start_cell)].max()
    below.axhline(best, color=palette.TRUE_VALUE, linewidth=1, linestyle=":", label="best possible")
    figure.legend(loc="outside lower center", ncols=3)

    def draw(lam: float, epsilon: float) -> Numbers:
        settings: dict[str, Any] = {"alpha": 0.1, "lam": lam, "gamma": 1, "trace": "replacing"}
        settings |= {"epsilon": epsilon, "episodes": episodes, "max_steps": 1000}
        numbers = {}
        for shift, (name, rule) in zip((-0.08, 0.08), RULES.items(), strict=True):
            study = td.sweep(rule, cliff, runs=20, seed=0, progress=False, **settings)
            earned = study.returns.curves.reshape(-1, _BLOCK).mean(axis=1)
            curves[name].set_data(middles, earned)
            greedy = td.learn(rule, cliff, seed=0, **settings).q.argmax(axis=1)
            walk = td.sample_episode(cliff, policy=greedy, seed=0, max_steps=cliff.n_states)
            paths[name].set_data(*cliff.cells(walk.states).T[::-1] + shift)
            numbers[f"{name}, greedy path"] = (
                fixed(walk.rewards.sum(), 0) if walk.terminated else "stuck"
            )
            numbers[f"{name}, last 100 episodes"] = fixed(earned[-100 // _BLOCK :].mean(), 1)
        return numbers

    return Explorer(
        figure,
        draw,
        alt="Above, the greedy paths that SARSA(λ) and Watkins's Q(λ) learn on the cliff. Below, "
        "the return that each earns while it learns.",
        study=True,
        lam=controls.lam(0.3),
        epsilon=controls.epsilon(0.1, high=0.3),
    )


def _corridor_targets(
    pi: list[float], b: list[float], lam: float, share: float
) -> tuple[float, Floats, Floats]:
    """The first pair's true value, each path's probability, and each method's targets."""
    pays = np.array([1.0, 0.0])
    doors = np.array([(0, *later) for later in product(range(2), repeat=ROOMS - 1)])
    v = pi[0] * (1 - GAMMA ** np.arange(ROOMS, -1, -1)) / (1 - GAMMA)
    q = pays + GAMMA * v[1:, None]
    rewards, taken = pays[doors], share * q[np.arange(ROOMS), doors]
    targets = np.empty((len(METHODS), len(doors)))
    for row, method in enumerate(METHODS):
        c = td.cut_coefficients([pi], [b], lam=lam, method=method)[0]
        along = np.column_stack([c[doors], np.zeros(len(doors))])
        for k in range(len(doors)):
            targets[row, k] = corrected_returns(rewards[k], share * v, taken[k], along[k], GAMMA)[0]
    return q[0, 0], np.take(b, doors[:, 1:]).prod(axis=1), targets


@style()
def spread() -> Explorer:
    """The exact distribution of each method's target in a corridor of rooms with two doors."""
    edge, width, rows = 15.0, 0.25, np.arange(len(METHODS))[::-1]
    figure, axes = panels(height=3.9)
    axes.set(xlim=(0, edge + 0.5), ylim=(-0.25, len(rows)), xlabel="target for the first action")
    axes.set_xticks(range(0, 16, 3), [*map(str, range(0, 15, 3)), "15+"])
    axes.set_yticks(rows + 0.35, [name.replace(" s", "\ns") for name in _NAMES])
    axes.hlines(rows, 0, edge + 0.5, color=palette.MUTED, linewidth=0.6)
    chances = Bars(axes, color=palette.TARGET, label="probability")
    (means,) = axes.plot([], [], "^", color=palette.INK, markersize=6, label="mean target")
    (truth,) = axes.plot([], [], "--", color=palette.TRUE_VALUE, linewidth=1.2, label="true value")
    biases, spreads = (Labels(axes, ha="right", gid=name) for name in ("bias", "spread"))
    Labels(axes, ha="right").show([11.5, 14], len(rows) - 0.2, ["bias", "spread"])
    figure.legend(loc="outside upper center", ncols=3)

    def draw(pi: float, b: float, lam: float, share: float) -> Numbers:
        true, chance, G = _corridor_targets([pi, 1 - pi], [b, 1 - b], lam, share)
        mean = G @ chance
        deviation = np.sqrt((G - mean[:, None]) ** 2 @ chance)
        # One bin is centred on the true value, so that an exact target sits on its line.
        places = np.minimum(true + width * np.round(((G - true) / width).round(9)), edge)
        bins, which = np.unique(
            np.column_stack([places.ravel(), rows.repeat(len(chance))]), axis=0, return_inverse=True
        )
        totals = np.bincount(which.ravel(), np.tile(chance, len(rows)))
        tallest = max(totals.max(), 0.5)
        chances.show(bins[:, 0], 0.8 * totals / tallest, bottoms=bins[:, 1], width=0.85 * width)
        means.set_data(mean, rows - 0.08)
        truth.set_data([true, true], [-0.25, len(rows)])
        biases.show(11.5, rows + 0.42, mean - true)
        spreads.show(14, rows + 0.42, deviation)
        return {"true value": fixed(true, 2), "largest target": fixed(G.max(), 2)}

    return Explorer(
        figure,
        draw,
        alt="Four histograms of the target, one for each cut coefficient, with the true value as a "
        "line. Importance sampling is centred on it but very wide; the others are narrow and low.",
        pi=controls.slider("π(left)", 0.9, 0, 1, 0.05),
        b=controls.slider("b(left)", 0.6, 0.1, 0.9, 0.05),
        lam=controls.lam(1),
        share=controls.slider("Q / true", 0, 0, 1, 0.05),
    )


@style()
def rounds() -> Explorer:
    """Replace Q by its mean target again and again on the cliff, and watch the largest error."""
    cliff, count, floor = td.cliff_walk(), 15, 1e-3
    best = cliff.optimal_action_values(GAMMA).round(9)  # Equally good actions must tie exactly.
    target = td.epsilon_greedy_policy(best, 0.1)
    true, time = cliff.action_values(target, GAMMA), np.arange(count + 1)
    figure, axes = panels(height=3.2)
    axes.set(xlim=(0, count), yscale="log", ylim=(floor, 3e4), xticks=time[::3])
    axes.set(xlabel="round", ylabel="largest error in Q")
    axes.grid(axis="y")
    lines = [
        axes.plot([], [], dashes, color=palette.category(k), label=name)[0]
        for k, (name, dashes) in enumerate(zip(_NAMES, ("-.", "--", "-", "o-"), strict=True))
    ]
    bound = abs(true).max() * GAMMA**time
    axes.plot(time, bound, ":", color=palette.TRUE_VALUE, linewidth=1.2, label="the guarantee")
    figure.legend(loc="outside right upper")

    def draw(lam: float, epsilon: float) -> Numbers:
        policies = {"target": target, "behaviour": td.epsilon_greedy_policy(best, epsilon)}
        numbers = {}
        for method, name, line in zip(METHODS, _NAMES, lines, strict=True):
            q, errors = np.zeros_like(true), [abs(true).max()]
            for _ in range(count):
                q = td.expected_off_policy_returns(
                    cliff, q, lam=lam, gamma=GAMMA, method=method, **policies
                )
                errors.append(abs(q - true).max())
            # Rounding error is off the chart, and differs from one machine to the next.
            line.set_data(time, np.maximum(errors, floor / 10))
            numbers[f"last error, {name}"] = errors[-1]
        return numbers

    return Explorer(
        figure,
        draw,
        alt="The largest error in Q, round by round, on a log scale. Methods that cut stay "
        "under a falling line, and the uncut error grows.",
        study=True,
        lam=controls.lam(0.95),
        epsilon=controls.slider("ε of b", 1, 0.1, 1, 0.05),
    )
