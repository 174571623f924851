"""`td.sweep`: validate the call, run its tasks, and accumulate their scores."""

import contextlib
import functools
import inspect
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dispatcher import is_jit_enabled
from tdlib._jit.tracing import compute_checksum
from tdlib.arrays import Floats
from tdlib.declarations import Rule, get_name
from tdlib.sweeps import executors
from tdlib.sweeps.control import ControlExperiment
from tdlib.sweeps.experiment import Experiment, Measure, Scores, Stream, Task
from tdlib.sweeps.prediction import PredictionExperiment
from tdlib.sweeps.progress import Progress
from tdlib.sweeps.result import ControlSweep
from tdlib.sweeps.statistics import RunningStatistics
from tdlib.training.binding import BoundRule, unwrap_partial
from tdlib.training.compiling import explain_compiled_errors, run_verified
from tdlib.worlds.base import World
from tdlib.worlds.gym import as_world
from tdlib.worlds.markov import MRP
from tdlib.worlds.sampling import step_limit

MAX_RUNS = 1_000_000
MAX_EPISODES_LEARNED = 1_000_000_000
"""The limit on configurations x episodes x runs."""


def sweep(
    rule: Rule,
    world: World,
    *,
    runs: int = 100,
    episodes: int = 10,
    seed: int = 0,
    values: ArrayLike | None = None,
    q: ArrayLike | None = None,
    max_steps: int | None = None,
    threads: int | None = None,
    progress: bool = True,
    measure: Measure | None = None,
    keep_runs: bool = False,
    **settings: Any,
) -> Any:
    """Run a rule many times, with every combination of its hyperparameters.

    On an MRP the rule predicts, and every combination sees the same episodes. In a world with
    actions it learns live, as in `learn`.

    Parameters
    ----------
    rule : callable
        One of tdlib's rules, or your own, which runs as Python unless it comes from `jit_compile`.
    world : MRP, MDP, MountainCar or gymnasium.Env
    runs, episodes : int
        The number of independent runs, and the length of each.
    seed : int
    values, q : float or array, default 0
        The initial table, for prediction and for control.
    max_steps : int, optional
        The length at which an episode is truncated. By default, the world's own.
    threads : int, optional
        By default, every usable core. The result does not depend on it.
    progress : bool
        Whether a long sweep shows a progress bar.
    measure : callable, optional
        Score each episode by this function of the table. It runs as Python.
    keep_runs : bool
        Whether to keep each run's mean score, as `run_scores`.
    **settings
        The rule's hyperparameters. Each list is an axis of the result, in the order given.
        `alpha` and `epsilon` may be functions of the episode number, which starts at 1. For
        control, `epsilon` is the agent's (0.1 by default). For prediction, `features` makes the
        table a weight vector, and `behaviour` with `target` makes it off-policy in an MDP.

    Returns
    -------
    Sweep or ControlSweep
        The RMS error over non-terminal states, or the steps and the return of each episode.

    Raises
    ------
    TypeError
        If a hyperparameter is unknown or missing, or has the name of one of these parameters.
    JitError
        If a rule from `jit_compile` cannot be compiled, or does not give Python's result.
    """
    world = as_world(world)
    rule, hyperparameters = unwrap_partial(rule, settings)
    runs = checks.whole("runs", runs, most=MAX_RUNS)
    episodes = checks.whole("episodes", episodes)
    seed = checks.whole("seed", seed, least=0, most=2**128)
    if threads is None:
        threads = executors.count_usable_cores()
    threads = checks.whole("threads", threads, most=1024)
    is_prediction = isinstance(world, MRP) or "behaviour" in hyperparameters
    if (q if is_prediction else values) is not None:
        raise TypeError("a sweep that predicts starts from values, and one that acts starts from q")
    if not (measure is None or callable(measure)):
        raise TypeError(f"measure must be a function of the table, got {checks.shown(measure)}")
    max_steps = step_limit(world, max_steps)
    experiment: Experiment
    if is_prediction:
        experiment = PredictionExperiment(rule, world, hyperparameters, episodes, max_steps, values)
    else:
        experiment = ControlExperiment(rule, world, hyperparameters, episodes, max_steps, q)
    grid = experiment.grid
    kept_run_count = runs if checks.flag("keep_runs", keep_runs) else 0
    checks.within("settings x runs kept", grid.size * kept_run_count, checks.MAX_ENTRIES // 4)
    checks.within("settings x episodes x runs", grid.size * episodes * runs, MAX_EPISODES_LEARNED)

    names = [*experiment.measure_names, *([get_name(measure)] if measure else [])]
    measure = functools.partial(_apply_measure, measure) if measure else None
    statistics = RunningStatistics(grid, len(names), episodes, kept_run_count)
    with np.errstate(all="ignore"):  # Divergence is reported once, in the result.
        _run_experiment(experiment, statistics, runs, episodes, seed, threads, measure, progress)
        if measure or is_prediction:
            return statistics.make_sweep(-1, names[-1])
        return ControlSweep(
            **vars(statistics.make_sweep(0, names[0])),
            returns=statistics.make_sweep(1, names[1], higher_is_better=True),
            cut_short=statistics.make_sweep(2, names[2]),
        )


def _apply_measure(measure: Measure, table: Floats) -> float:
    score = measure(table)
    try:
        return float(score)
    except (TypeError, ValueError):
        raise TypeError(f"measure must return one number, got {checks.shown(score)}") from None


def _run_experiment(
    experiment: Experiment,
    statistics: RunningStatistics,
    run_count: int,
    episode_count: int,
    seed: int,
    thread_count: int,
    measure: Measure | None,
    shows_progress: bool,
) -> None:
    total = experiment.grid.size * run_count * episode_count
    work = total * experiment.estimate_episode_work()
    rule = _select_form(experiment, work, seed)

    with Progress(total, shows_progress, _suggest_compiling(rule)) as progress:

        def run(task: Task, rule: BoundRule = rule) -> Scores:
            with np.errstate(all="ignore"):  # Each thread has its own error state.
                return experiment.run_task(rule, task, measure, progress)

        # A user's Python code always runs in the calling thread.
        releases_gil = rule.is_compiled and experiment.is_compilable and measure is None
        uses_threads = releases_gil and work > executors.WORK_PER_TASK
        task_count = executors.count_tasks(work, thread_count) if uses_threads else 1
        tasks = executors.generate_tasks(experiment, run_count, episode_count, seed, task_count)
        if uses_threads:
            results = executors.run_in_threads(run, tasks, thread_count, progress)
        else:
            results = executors.run_serially(run, tasks)
        with contextlib.closing(results):
            for task, get_result in results:
                with explain_compiled_errors(rule, functools.partial(run, task)):
                    statistics.add(get_result())


def _select_form(experiment: Experiment, work: float, seed: int) -> BoundRule:
    """Return the rule, compiled if that repays tdlib's own or if the user asked and it is right."""
    rule = experiment.rule
    if rule.builtin:
        return replace(rule, is_compiled=experiment.should_compile(work))
    if rule.verified_calls is None or not is_jit_enabled():
        return rule
    compiled = replace(rule, is_compiled=True)
    for index in experiment.grid.select_representatives():
        key = experiment.describe_call(index)
        if key not in rule.verified_calls:
            task = Task(np.array([index]), [Stream(number=0, seed=seed, run_count=1)])
            run = functools.partial(
                experiment.run_task, task=task, measure=compute_checksum, progress=Progress()
            )
            run_verified(compiled, key, run, lambda scores: list(scores.curves[0]))
    return compiled


def _suggest_compiling(rule: BoundRule) -> str:
    if rule.builtin or rule.verified_calls is not None or not inspect.isfunction(rule.function):
        return ""
    return f"{rule.name} runs as Python. Passing td.jit_compile({rule.name}) may be much faster."
