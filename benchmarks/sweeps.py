"""`td.sweep`, sampling included, against the same studies written without tdlib."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import tdlib as td
from benchmarks import batched, plain
from benchmarks.timing import duration, print_table, ratio, time_in_turns, timed
from tdlib.arrays import Floats

ALPHAS, LAMS = np.linspace(0, 0.5, 11), np.linspace(0, 0.875, 8)
GRID: dict[str, Any] = {"lam": LAMS, "alpha": ALPHAS}

sweep = functools.partial(td.sweep, gamma=1, progress=False)


def episodes_of(walk: td.MRP, runs: int) -> list[list[td.Episode]]:
    """The very episodes that a sweep sees, so that the baselines must give its numbers."""
    seen: list[td.Episode] = []

    def listen(ep: td.Episode, values: Floats, gamma: float) -> Floats:
        seen.append(ep)
        return values

    sweep(listen, walk, runs=runs)
    return [seen[first : first + 10] for first in range(0, len(seen), 10)]


def settings_of(grid: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]


@functools.cache
def plain_study() -> float:
    """The seconds that the whole TD(λ) study takes in a plain loop."""
    walk = td.random_walk(19)
    runs = episodes_of(walk, 100)
    seconds, errors = timed(
        lambda: plain.mean_errors(plain.td_lambda, runs, settings_of(GRID), walk.values(1)), 1
    )
    np.testing.assert_allclose(errors, sweep(td.td_lambda, walk, **GRID).mean.ravel())
    return seconds


def against_arrays(n_states: int, runs: int, alphas: Floats, lams: Floats) -> list[str]:
    walk = td.random_walk(n_states)
    truth, (lengths, table) = walk.values(1), batched.step_table(episodes_of(walk, runs))
    each_alpha, each_lam = (axis.ravel() for axis in np.meshgrid(alphas, lams))
    study = functools.partial(sweep, td.td_lambda, walk, lam=lams, alpha=alphas, runs=runs)
    scan = batched.in_jax(truth)
    baselines = [
        lambda: batched.in_numpy(lengths, table, each_alpha, each_lam, truth),
        lambda: scan(table, each_alpha, each_lam),
    ]
    for baseline in baselines:
        np.testing.assert_allclose(baseline() / (10 * runs), study().mean.ravel())
    ours, one_thread, *others = time_in_turns([study, lambda: study(threads=1), *baselines], 5)
    row = [f"{n_states} states, {len(each_lam)} settings, {runs} runs"]
    row += [duration(ours), duration(one_thread)]
    for seconds in others:
        row += [duration(seconds), ratio(seconds, ours)]
    return row


def _prediction_rows() -> Iterator[list[str]]:
    walk = td.random_walk(19)
    steps = {
        runs: sum(len(ep) for run in episodes_of(walk, runs) for ep in run) for runs in (2, 100)
    }
    summed = {"updates": "summed"}
    for name, rule, fixed, loop, grid in (
        ("TD(λ)", td.td_lambda, {}, plain.td_lambda, GRID),
        ("true online TD(λ)", td.true_online_td, {}, plain.true_online_td, GRID),
        (
            "n-step TD",
            td.n_step_td,
            {},
            plain.n_step_td,
            {"n": [2**k for k in range(8)], "alpha": ALPHAS},
        ),
        ("offline λ-return", td.offline_lambda_return, {}, plain.offline_lambda_return, GRID),
        ("the same, summed", td.offline_lambda_return, summed, plain.summed_lambda_return, GRID),
        ("Monte Carlo", td.monte_carlo, {}, plain.monte_carlo, {"alpha": np.linspace(0, 0.5, 88)}),
    ):
        study = functools.partial(sweep, rule, walk, **grid, **fixed)
        settings = [{k: np.asarray(v).item() for k, v in s.items()} for s in settings_of(grid)]
        job = functools.partial(
            plain.mean_errors, loop, episodes_of(walk, 2), settings, walk.values(1)
        )
        seconds, errors = timed(job, 3)
        np.testing.assert_allclose(errors, study(runs=2).mean.ravel(), rtol=1e-6)
        yield _per_step(name, seconds / (88 * steps[2]), timed(study)[0] / (88 * steps[100]))


def _control_rows() -> Iterator[list[str]]:
    windy, car = td.windy_gridworld(), td.mountain_car()
    on_car = {"alpha": 1 / 8, "lam": 0.9}
    greedy = {"epsilon": 0, "trace": "replacing", "threads": 1}
    for name, study, loop in (
        (
            "SARSA(λ), windy gridworld",
            functools.partial(sweep, td.sarsa_lambda, windy, alpha=0.3, lam=0.7, episodes=170),
            functools.partial(plain.sarsa_lambda, windy, 170, alpha=0.3, lam=0.7),
        ),
        (
            "SARSA(λ), mountain car, one thread",
            functools.partial(
                sweep, td.sarsa_lambda, car, episodes=50, runs=30, **on_car, **greedy
            ),
            functools.partial(plain.car_sarsa_lambda, 50, **on_car),
        ),
    ):
        ours, result = timed(study, 3)
        theirs, lengths = timed(lambda loop=loop: [loop(seed) for seed in range(8)], 1)  # type: ignore[misc]
        # The two draw different random numbers, so they agree only as samples do.
        np.testing.assert_allclose(np.mean(lengths), result.mean, rtol=0.1)
        yield _per_step(name, theirs / np.sum(lengths), ours / (result.curves.sum() * result.runs))


def _per_step(name: str, theirs: float, ours: float) -> list[str]:
    return [name, duration(ours), duration(theirs), ratio(theirs, ours)]


def main() -> None:
    print_table(
        [
            "TD(λ) study",
            "`td.sweep`",
            "on one thread",
            "batched NumPy",
            "speed-up",
            "JAX",
            "speed-up",
        ],
        (
            against_arrays(*size)
            for size in (
                (19, 100, ALPHAS, LAMS),
                (5, 10, np.linspace(0.05, 0.3, 3), np.array([0, 0.5])),
                (7, 300, np.linspace(0, 0.4, 7), np.linspace(0, 0.8, 5)),
                (45, 60, np.linspace(0, 0.3, 13), np.linspace(0, 0.9, 10)),
            )
        ),
    )
    print(f"The first study takes {duration(plain_study())} in a plain loop.\n")
    print_table(
        ["Time for one step of one setting", "`td.sweep`", "plain loop", "speed-up"],
        itertools.chain(_prediction_rows(), _control_rows()),
    )
