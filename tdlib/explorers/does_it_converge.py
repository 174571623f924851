"""Pictures for lesson 12: why TD(λ) settles, where it settles, and when it does not."""

import functools
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import Polygon

import tdlib as td
from tdlib.arrays import Floats, Ints
from tdlib.explorers import Explorer, Labels, Numbers, Picture, controls, palette, panels, style

_ERROR_RANGE = 1e-9, 1e9  # Errors beyond these are far off the page, and may overflow.


def _modulus(lam: Any, gamma: float) -> Any:
    return gamma * (1 - lam) / (1 - gamma * lam)


@style()
def contraction() -> Explorer:
    """Every table with no error above 1, after some rounds of `V = its mean λ-return`."""
    chain = td.MRP([[0.9, 0.1], [0.2, 0.8]], [[1, 1], [0, 0]])
    corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1], [1, 1]])
    figure, axes = panels(height=3.2)
    axes.set(xlim=(-1.1, 1.1), ylim=(-1.1, 1.1), xticks=[-1, 0, 1], yticks=[-1, 0, 1], aspect=1)
    axes.set(xlabel="error in V(A)", ylabel="error in V(B)")
    axes.plot(*corners.T, color=palette.VALUE, label="tables at the start")
    tables = Polygon(corners, color=palette.TARGET, alpha=0.6, label="tables now")
    axes.add_patch(tables)
    (box,) = axes.plot([], [], "--", color=palette.INK, linewidth=1, label="the guarantee")
    axes.plot(0, 0, "o", color=palette.TRUE_VALUE, ms=4, label="true values")
    figure.legend(loc="outside right center")

    def draw(lam: float, gamma: float, rounds: int) -> Numbers:
        truth, kappa = chain.values(gamma), _modulus(lam, gamma)
        one_round = [td.target_moments(chain, truth + d, lam=lam, gamma=gamma) for d in np.eye(2)]
        errors = corners @ np.linalg.matrix_power([each.bias for each in one_round], rounds)
        tables.set_xy(errors)
        box.set_data(*(kappa**rounds * corners.T))
        return {"κ": kappa, "largest error": abs(errors).max()}

    return Explorer(
        figure,
        draw,
        alt="A square of tables around the true values, and the smaller, slanted shape that their "
        "mean targets fill. The shape fits inside a smaller square.",
        lam=controls.lam(0.7),
        gamma=controls.slider("γ", 0.9, 0.5, 0.99, 0.01),
        rounds=controls.Scrubber("rounds", last=12, value=1),
    )


def _mean_curve(mrp: td.MRP, alphas: Floats, lam: float, gamma: float) -> Floats:
    """The exact mean of summed TD(λ)'s table after each episode, starting from 0."""
    visits = np.linalg.solve(np.eye(mrp.n_states) - mrp.P.T, mrp.start) * mrp.active
    # The mean target is affine in V, so a few exact solutions give it for every table.
    V = np.zeros(mrp.n_states)
    offset = td.target_moments(mrp, V, lam=lam, gamma=gamma).mean
    unit_means = [
        td.target_moments(mrp, unit, lam=lam, gamma=gamma).mean for unit in np.eye(len(V))
    ]
    slopes = np.array(unit_means) - offset
    curve = []
    for alpha in alphas:
        V = V + alpha * visits * (offset + V @ slopes - V)
        curve.append(V)
    return np.array(curve)


def _middle(V: Floats) -> Any:
    return V[3]


@style()
def jitter() -> Explorer:
    """Summed TD(λ) on the 5-state walk, with a step size of α / (1 + k/20)^p in episode k."""
    walk, k = td.random_walk(5, left=0), np.arange(1, 201)
    figure, axes = panels(height=3.3)
    axes.set(xlim=(0, k[-1]), ylim=(0, 0.9), xlabel="episode", ylabel="estimate, middle state")
    axes.axhline(0.5, color=palette.TRUE_VALUE, linestyle=":", label="true value")
    runs = LineCollection([], color=palette.MUTED, linewidth=0.6, label="single runs", zorder=1)
    axes.add_collection(runs, autolim=False)
    (exact,) = axes.plot([], [], color=palette.VALUE, label="exact mean")
    (dots,) = axes.plot([], [], "o", color=palette.INK, ms=4, label="mean of 400 runs")
    figure.legend(loc="outside upper center", ncols=2)

    def draw(lam: float, alpha: float, power: float) -> Numbers:
        def size(episode: Any) -> Any:
            return alpha / (1 + episode / 20) ** power

        settings: dict[str, Any] = {"lam": lam, "gamma": 1, "updates": "summed", "progress": False}
        settings |= {"alpha": size, "episodes": len(k), "measure": _middle}
        many = td.sweep(td.td_lambda, walk, runs=400, **settings)
        few = [td.sweep(td.td_lambda, walk, runs=1, seed=seed, **settings) for seed in range(5)]
        mean = _mean_curve(walk, size(k), lam, 1)[:, 3]
        runs.set_segments([np.column_stack([k, run.curves]) for run in few])
        exact.set_data(k, mean)
        dots.set_data(k[4::10], many.curves[4::10])
        spread = many.curves_stderr[-1] * np.sqrt(many.runs)
        return {"last exact mean": mean[-1], "sampled": many.curves[-1], "spread of runs": spread}

    return Explorer(
        figure,
        draw,
        alt="Five noisy learning curves around a smooth exact mean. The mean of 400 sampled runs "
        "lies on the exact curve.",
        study=True,
        lam=controls.slider("λ", 0.8, 0, 1, 0.1),
        alpha=controls.Slider("α", 0.1, [0.025, 0.05, 0.1]),
        power=controls.Slider("p", 0, [0, 0.6, 1, 2]),
    )


@style()
def bound() -> Explorer:
    """The error of linear TD(λ)'s fixed point on a random MRP, beside two bounds on it."""
    lams = np.linspace(0, 1, 21)
    figure, axes = panels(height=3.3)
    axes.set(xlim=(0, 1), ylim=(0.9, 25), yscale="log", xlabel="λ", ylabel="error / least possible")
    axes.set_yticks([1, 2, 5, 10, 20], ["1", "2", "5", "10", "20"])
    (loose,) = axes.plot([], [], "--", color=palette.MUTED, label="1 / (1 − κ)")
    (tight,) = axes.plot([], [], "-.", color=palette.INK, label="1 / √(1 − κ²)")
    (exact,) = axes.plot([], [], color=palette.VALUE, label="exact")
    figure.legend(loc="outside upper center", ncols=3)

    def draw(gamma: float, problem: int) -> Numbers:
        mrp = td.random_mrp(seed=problem)
        X = np.random.default_rng(problem).normal(size=(10, 3))
        truth, share = mrp.values(gamma), td.state_distribution(mrp)
        settled = np.array([X @ td.td_fixed_point(mrp, X, lam=lam, gamma=gamma) for lam in lams])
        errors, kappa = np.sqrt((settled - truth) ** 2 @ share), _modulus(lams, gamma)
        exact.set_data(lams, errors / errors[-1])
        loose.set_data(lams, 1 / (1 - kappa))
        tight.set_data(lams, (1 - kappa**2) ** -0.5)
        return {"error at λ = 0": errors[0], "least possible": errors[-1]}

    return Explorer(
        figure,
        draw,
        alt="The exact error of the fixed point against λ, under two bounds. All three meet at "
        "λ = 1.",
        study=True,
        gamma=controls.slider("γ", 0.9, 0.5, 0.95, 0.05),
        problem=controls.slider("problem", 1, 1, 10),
    )


@style()
def star() -> Picture:
    """Baird's seven states with their estimates, and the target policy's moves."""
    figure, axes = panels(height=2.1)
    axes.set(xlim=(0.4, 6.6), ylim=(-0.5, 1.45))
    axes.set_axis_off()
    x, y = [1, 2, 3, 4, 5, 6, 3.5], [1] * 6 + [0]
    axes.scatter(x, y, 500, palette.PAPER, edgecolors=palette.INK)
    Labels(axes, size=11).show(x, y, "1234567")
    estimates = Labels(axes, size=11, color=palette.VALUE)
    estimates.show(x, [1.35] * 6 + [-0.38], [*(f"2w{i} + w₈" for i in "₁₂₃₄₅₆"), "w₇ + 2w₈"])
    arrow = {"arrowstyle": "-|>", "color": palette.INK, "shrinkA": 13, "shrinkB": 15}
    for across in x[:6]:
        axes.annotate("", (3.5, 0), (across, 1), arrowprops=arrow)
    Labels(axes, ha="left").show(3.9, -0.05, ["π then stays in 7"])
    return Picture(figure, alt="Six states in a row, each with an arrow to a seventh below them.")


def _expected_errors(
    P: Floats, X: Floats, w: Floats, steps: Ints, alpha: float, lam: float, gamma: float,
    emphatic: bool = False,
) -> Floats:  # fmt: skip
    """RMS errors under the mean update, with no rewards, if b visits all states equally often."""
    eye, share = np.eye(len(P)), np.full(len(P), 1 / len(P))
    if emphatic:
        share = lam * share + (1 - lam) * np.linalg.solve(eye - gamma * P.T, share)
    to_error = np.linalg.solve(eye - gamma * lam * P, gamma * P - eye)
    update = eye + alpha * X @ X.T * share @ to_error
    with np.errstate(all="ignore"):
        return _rms(np.array([np.linalg.matrix_power(update, k) @ X @ w for k in steps]))


def _rms(V: Floats) -> Floats:
    errors = np.nan_to_num(np.sqrt((V**2).mean(axis=-1)), nan=np.inf)
    return np.asarray(errors.clip(*_ERROR_RANGE))


@style()
def triad() -> Explorer:
    """The mean update on Baird's counterexample, with γ = 0.99 and α = 0.01."""
    world, steps = td.baird(), np.geomspace(1, 1e6, 61).astype(int)
    figure, axes = panels(height=3.0)
    axes.set(xscale="log", yscale="log", xlim=(1, 1e6), ylim=(1e-3, 1e5))
    axes.set(xlabel="mean updates", ylabel="RMS error")
    (line,) = axes.plot([], [], color=palette.VALUE, gid="error")

    def draw(shared: bool, bootstrap: bool, off_policy: bool, lam: float) -> Numbers:
        X, w = world.features, world.weights
        X, w = (X, w) if shared else (np.eye(7), X @ w)
        P = world.under(world.target if off_policy else world.behaviour).P
        lam = lam if bootstrap else 1
        errors = _expected_errors(P, X, w, steps, 0.01, lam, 0.99)
        line.set_data(steps, errors)
        last = "over a billion" if errors[-1] == _ERROR_RANGE[1] else errors[-1]
        return {"κ": _modulus(lam, 0.99), "last error": last}

    return Explorer(
        figure,
        draw,
        alt="The error against the number of mean updates, on log scales. With features, "
        "bootstrapping and off-policy data together, it climbs off the top.",
        shared=controls.Choice("estimates", True, {"features": True, "table": False}),
        bootstrap=controls.Choice("target", True, {"λ-return": True, "return": False}),
        off_policy=controls.Choice("learn about", True, {"π": True, "b": False}),
        lam=controls.lam(0),
    )


def _problem(name: str) -> tuple[td.MDP, Floats, dict[str, Any]]:
    """A world, its first weights, and the settings of an off-policy rule."""
    if name == "Baird":
        b = td.baird()
        policies = {"target": b.target, "behaviour": b.behaviour}
        return b, b.weights, {"features": b.features, "gamma": 0.99, **policies}
    P, right = np.array([np.eye(2)] * 2), np.array([[0.0, 1]] * 2)
    policies = {"target": right, "behaviour": np.full((2, 2), 0.5)}
    world = td.MDP(P, 0 * P, start=[0.5, 0.5])
    return world, np.ones(1), {"features": np.array([[1.0], [2]]), "gamma": 0.9, **policies}


@functools.cache
def _sample_runs(name: str, step_count: int) -> list[td.Episode]:
    world, _, settings = _problem(name)
    return td.sample_episodes(world, 10, seed=0, policy=settings["behaviour"], max_steps=step_count)


def _compute_weight_history(
    name: str, episodes: list[td.Episode], emphatic: bool, alpha: float
) -> Floats:
    """Return the weights of the rule at λ = 0, of shape (steps + 1, episodes, features).

    The episodes advance together, because `td.record` takes too long for a slider.
    """
    _, initial_weights, settings = _problem(name)
    gamma = settings["gamma"]
    states = np.array([ep.states for ep in episodes]).T
    actions = np.array([ep.actions for ep in episodes]).T
    rho = (settings["target"] / settings["behaviour"])[states, actions]
    x = settings["features"][states]
    error_gradients = gamma * x[1:] - x[:-1]  # There are no rewards, so δ is linear in w.
    weights = np.empty(x.shape)
    weights[0] = initial_weights
    emphasis = np.ones(len(episodes))
    for t, error_gradient in enumerate(error_gradients):
        delta = np.vecdot(weights[t], error_gradient)
        weights[t + 1] = weights[t] + (alpha * delta * rho[t] * emphasis)[:, None] * x[t]
        if emphatic:
            emphasis = rho[t] * gamma * emphasis + 1
    return weights


@style()
def emphasis() -> Explorer:
    """Ten sampled runs of one long episode at λ = 0, beside the mean update."""
    steps = np.arange(0, 3001, 20)
    figure, axes = panels(height=3.2)
    axes.set(yscale="log", xlim=(0, steps[-1]), ylim=(1e-3, 1e5), xlabel="step", ylabel="RMS error")
    runs = LineCollection([], color=palette.MUTED, linewidth=0.7, label="single runs")
    axes.add_collection(runs, autolim=False)
    (line,) = axes.plot([], [], color=palette.VALUE, label="mean update")
    figure.legend(loc="outside upper center", ncols=2)

    def draw(name: str, emphatic: bool, alpha: float) -> Numbers:
        world, w, settings = _problem(name)
        X, P, gamma = settings["features"], world.under(settings["target"]).P, settings["gamma"]
        weights = _compute_weight_history(name, _sample_runs(name, steps[-1]), emphatic, alpha)
        errors = _rms(weights[steps] @ X.T).T
        mean = _expected_errors(P, X, w, steps, alpha, 0, gamma, emphatic)
        runs.set_segments([np.column_stack([steps, run]) for run in errors])
        line.set_data(steps, mean)
        ends = {"mean update": mean[-1], "best run": errors[:, -1].min()}
        return {"first error": mean[0], **ends, "worst run": errors[:, -1].max()}

    return Explorer(
        figure,
        draw,
        alt="Errors on a log scale: a smooth line for the mean update, and ten sampled runs that "
        "move in sudden jumps.",
        study=True,
        name=controls.Choice("world", "two states", ["two states", "Baird"]),
        emphatic=controls.Choice("rule", True, {"emphatic": True, "plain": False}),
        alpha=controls.Slider("α", 0.001, [0.001, 0.003, 0.01]),
    )
