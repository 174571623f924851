"""Decide whether a GAE function is right, has a known bug, or cannot be judged."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tdlib.exercises.any_gae import bugs, verdicts
from tdlib.exercises.any_gae.adapters import format_blank_adapter
from tdlib.exercises.any_gae.conventions import TITLES, Signature, read_signature
from tdlib.exercises.any_gae.layouts import list_layouts
from tdlib.exercises.any_gae.readings import MASKED, list_readings
from tdlib.exercises.any_gae.trials import EXTREME, LONG, USUAL, Experiment
from tdlib.exercises.checking import Mistake, mistakes
from tdlib.exercises.checking.running import StillRunning, quietly
from tdlib.exercises.checking.values import shown
from tdlib.exercises.checking.verdict import Verdict
from tdlib.exercises.lambda_in_todays_code import TIME_LIMIT_WINS


def check_gae(
    function: Callable[..., Any], /, convention: str | None = None, **roles: str
) -> Verdict:
    """Check whether `function` computes GAE or λ-returns, and name a known bug if it has one.

    Parameters
    ----------
    function : callable
        A function from your own code, unchanged.
    convention : {"cleanrl", "sb3", "rlax", "dreamerv3", "course"}, optional
        Where the end of an episode is stored. By default, it is inferred from the parameter names.
    **roles : str
        The role of a parameter with an unusual name, as in `check_gae(f, d="dones")`.

    Returns
    -------
    Verdict
        Its status is `Status.UNDECIDED` if the answer depends on how `function` is called.

    Raises
    ------
    ValueError
        If a parameter has no clear role. The message shows an adapter to fill in.
    """
    if not callable(function):
        raise TypeError(f"function must be a function, not its result; got {shown(function)}")
    try:
        signature = read_signature(function, convention, roles)
    except ValueError as error:
        adapter = format_blank_adapter(function)
        raise ValueError(f"{error}.\nOr fill in this adapter:\n\n{adapter}") from None
    with quietly():
        return _judge_function(function, signature)


def _judge_function(function: Any, signature: Signature) -> Verdict:
    lead = "Called as listed below,"
    if signature.convention:
        lead = f"In {TITLES[signature.convention]} convention,"
    tried: list[Experiment] = []
    for reading in list_readings(signature):
        for layout in list_layouts(reading):
            experiment = Experiment(function, layout)
            if experiment.matches_model():
                diagnosis = _find_hidden_bug(experiment, tried, lead)
                return _judge_extremes(experiment, lead) if diagnosis is None else diagnosis
            if experiment.was_stopped():
                return verdicts.report_no_result(
                    experiment, [*experiment.trials.values()][-1], lead
                )
            tried.append(experiment)
    diagnosis = _diagnose_bugs(tried, lead)
    if diagnosis is not None:
        return diagnosis
    return verdicts.report_mismatch(_select_likeliest(tried), lead, signature.is_declared)


def _find_hidden_bug(match: Experiment, tried: list[Experiment], lead: str) -> Verdict | None:
    """Find a bug that the reading of `match` hides, where the function cannot mean that reading."""
    reading = match.layout.reading
    with_limits = [
        experiment
        for experiment in tried
        if experiment.layout.reading.has_time_limits and not experiment.layout.reading.assumptions
    ]
    if not reading.has_role("next_values") and match.layout.last_is_row:
        # It may take a next value for every step, and use only the last one.
        return _diagnose_bugs(with_limits, lead)
    if MASKED in reading.assumptions:
        # A function that masks most terminal states itself does not leave that to its caller.
        for experiment in with_limits:
            if experiment.matches_model(*bugs.BUGS[TIME_LIMIT_WINS]):
                return verdicts.report_bugs(experiment, lead, [(TIME_LIMIT_WINS,)])
    return None


def _select_likeliest(tried: list[Experiment]) -> Experiment:
    """Select the first layout that gave results, or else the one in which most lines ran."""
    for experiment in tried:
        if experiment.get_trial(USUAL[-1]).results:
            return experiment
    first_reading = [e for e in tried if e.layout.reading is tried[0].layout.reading]
    return max(first_reading, key=lambda e: e.get_trial(USUAL[-1]).outcome.lines)


def _judge_extremes(experiment: Experiment, lead: str) -> Verdict:
    """Finish the check of a function that is right on the usual rollouts."""
    if experiment.ignores_time_limits():
        return verdicts.report_ignored_time_limits(experiment, lead)
    labels = experiment.get_labels()
    max_steps = 0
    for configuration in EXTREME:
        trial = experiment.get_trial(configuration)
        is_too_long = isinstance(trial.outcome.error, StillRunning | RecursionError | MemoryError)
        if configuration == LONG and is_too_long:
            break
        if trial.classify_results() != labels:
            mistake = None
            if configuration == LONG and not np.isfinite(trial.results).all():
                # At γ = λ = 1 every power is 1, so only another cause can still give this failure.
                control = experiment.get_trial(LONG._replace(gamma=1.0, lam=1.0))
                if control.classify_results() == labels:
                    mistake = mistakes.POWERS_OUT_OF_RANGE
            return verdicts.report_extreme_failure(experiment, trial, lead, mistake)
        max_steps = configuration.steps
    return verdicts.report_success(experiment, lead, max_steps)


def _diagnose_bugs(tried: list[Experiment], lead: str) -> Verdict | None:
    """Report the fewest known bugs that give the results, under the readings of lowest rank."""
    distinct: dict[tuple[int, bytes], Experiment] = {}
    for experiment in tried:
        results = experiment.get_trial(USUAL[-1]).results
        if results:
            key = id(experiment.layout.reading), np.round(results, 2).tobytes()
            distinct.setdefault(key, experiment)
    ranks = sorted({experiment.layout.reading.rank for experiment in distinct.values()})
    for bug_count, rank in [*((1, rank) for rank in ranks), *((2, rank) for rank in ranks[:1])]:
        found: dict[tuple[Mistake, ...], Experiment] = {}
        for experiment in distinct.values():
            if experiment.layout.reading.rank == rank:
                for named, edits in bugs.suspects(bug_count):
                    if named not in found and experiment.matches_model(*edits):
                        found[named] = experiment
        if found:
            return verdicts.report_bugs(next(iter(found.values())), lead, list(found))
    return None
