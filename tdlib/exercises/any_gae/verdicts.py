"""The text of each verdict that `check_gae` can give."""

from collections.abc import Sequence

import numpy as np

from tdlib.exercises.any_gae import bugs
from tdlib.exercises.any_gae.adapters import format_adapter
from tdlib.exercises.any_gae.conventions import BUFFER_ROLES
from tdlib.exercises.any_gae.trials import USUAL, Experiment, Trial
from tdlib.exercises.checking import Mistake, mistakes
from tdlib.exercises.checking.running import StillRunning
from tdlib.exercises.checking.values import shown
from tdlib.exercises.checking.verdict import Rows, Section, Status, Verdict

_TIME_LIMIT_ADVICE = (
    "To allow for a time limit, add γ times the value of the state reached to that step's reward, "
    "as Stable-Baselines3 does. Then treat the step as terminal."
)
_NO_TIME_LIMITS = Section(
    "Time limits were not tried.",
    "These arguments do not hold both a flag for one and the value of the state reached. "
    + _TIME_LIMIT_ADVICE,
)
_ONE_EPISODE = Section(
    "One episode at a time.", "These arguments cannot mark an ending before the last step."
)
_UNUSED_TIME_LIMITS = Section(
    "Not used.",
    "The flag for time limits never changed your result. The sum must restart at a time limit.",
)


def report_success(experiment: Experiment, lead: str, max_steps: int) -> Verdict:
    """Report a function that is right under its reading, which may have assumptions."""
    reading = experiment.layout.reading
    labels = " and ".join(experiment.get_labels())
    message = f"{lead} your function gave the right {labels}"
    message += f" on every rollout tried, of up to {max_steps:,} steps."
    notes = [_describe_call(experiment)]
    if not reading.assumptions:
        if experiment.layout.shape == "(time,)":
            message += " It was right only with one environment at a time."
        if not reading.has_inner_endings:
            notes.append(_ONE_EPISODE)
        elif not reading.has_time_limits:
            notes.append(_NO_TIME_LIMITS)
        return Verdict(Status.PASSED, message, more=tuple(notes))
    message = f"Your function gave the right {labels}, but this depends on the code that calls it, "
    message += "which `check_gae` cannot see."
    conditions = [
        Section("It is right if", f"{assumption.condition}. If not, {assumption.otherwise}.")
        for assumption in reading.assumptions
    ]
    if reading.has_inner_endings and not reading.has_time_limits:
        notes.append(_NO_TIME_LIMITS)
    return Verdict(Status.UNDECIDED, message, more=(*conditions, *notes, _show_adapter(experiment)))


def report_ignored_time_limits(experiment: Experiment, lead: str) -> Verdict:
    """Report a function that ignores time limits, where no argument has the value to use there."""
    message = f"{lead} the flag for time limits never changed your result."
    text = f"These arguments do not hold the value of the state reached. {_TIME_LIMIT_ADVICE}"
    more = Section("The next value.", text), _describe_call(experiment)
    return Verdict(Status.FAILED, message, mistake=mistakes.TIME_LIMIT_IGNORED, more=more)


def report_bugs(
    experiment: Experiment, lead: str, explanations: Sequence[tuple[Mistake, ...]]
) -> Verdict:
    """Report the sets of known bugs that each give the results. Only a single set is named."""
    message = f"{lead} your function gave a wrong result. Here is one environment."
    rows = _format_numbers(experiment, _find_wrong_trial(experiment))
    more = [_describe_call(experiment, "If an array holds something else, this may be no bug.")]
    named = explanations[0] if len(explanations) == 1 else ()
    if not named:
        names = (" and ".join(bug.name for bug in found) for found in explanations)
        text = "Each of these gives your results, so `check_gae` cannot tell which one you have."
        more.insert(0, Section("Possible causes.", text, tuple(("", name) for name in names)))
    if mistakes.TIME_LIMIT_IGNORED not in named and experiment.ignores_time_limits():
        more.insert(0, _UNUSED_TIME_LIMITS)
    mistake, also, *_ = (*named, None, None)
    return Verdict(Status.FAILED, message, rows, mistake, also, more=tuple(more))


def report_mismatch(experiment: Experiment, lead: str, is_declared: bool) -> Verdict:
    """Report results that match neither a known convention nor a known bug."""
    trial = _find_wrong_trial(experiment)
    if not trial.results:
        return report_no_result(experiment, trial, "In every layout that was tried,")
    labels = experiment.get_labels()
    more = [_describe_call(experiment), _show_adapter(experiment)]
    if experiment.ignores_time_limits():
        more.insert(0, _UNUSED_TIME_LIMITS)
    status = Status.UNDECIDED
    if any(labels) and not all(labels):
        message = f"Result {labels.index('') + 1} is neither advantages nor λ-returns. "
        message += "If it is meant to be something else, leave it out in the adapter below."
    elif is_declared:
        status = Status.FAILED
        message = f"{lead} your function gave a wrong result, and no known bug explains it."
    else:
        message = "Your results match no known convention and no known bug. "
        message += "If each array holds what is listed below, your function is wrong."
    rows = _format_numbers(experiment, trial)
    return Verdict(status, f"{message} Here is one environment.", rows, more=tuple(more))


def report_extreme_failure(
    experiment: Experiment, trial: Trial, lead: str, mistake: Mistake | None
) -> Verdict:
    """Report a function that is right on the usual rollouts, but not in `trial`."""
    rollout = trial.rollout
    lead += f" the usual cases went well. But on {len(rollout['rewards']):,} steps"
    lead += f" with γ = {rollout['gamma']:g} and λ = {rollout['lam']:g},"
    if not trial.results:
        return report_no_result(experiment, trial, lead)
    message = f"{lead} your function gave a wrong result. Here is one environment."
    rows = _format_numbers(experiment, trial)
    return Verdict(Status.FAILED, message, rows, mistake, more=(_describe_call(experiment),))


def report_no_result(experiment: Experiment, trial: Trial, lead: str) -> Verdict:
    """Report a call that gave no numbers. The cause may be arguments that it was not made for."""
    error = trial.outcome.error
    if isinstance(error, StillRunning):
        message = error.message
    elif error:
        message = f"{lead} your function raised an error."
    else:
        message = f"{lead} your function did not return one number a step."
    message += " It may have a bug, or it may need other arguments than those listed below."
    more = _describe_call(experiment), _show_adapter(experiment)
    return Verdict(Status.UNDECIDED, message, trial.outcome.error_rows(), more=more)


def _find_wrong_trial(experiment: Experiment) -> Trial:
    trials = map(experiment.get_trial, USUAL)
    wrong = (trial for trial in trials if not trial.results or not all(trial.classify_results()))
    return next(wrong, experiment.get_trial(USUAL[-1]))


def _describe_call(experiment: Experiment, remark: str = "") -> Section:
    layout = experiment.layout
    flags = "True and False" if layout.flag_type is bool else "1 and 0"
    text = f"With {layout.container}: shape {layout.shape}, 32-bit numbers, "
    text += f"and {flags} for any flags. {remark}"
    roles = layout.reading.roles
    rows = tuple((name, layout.reading.describe_role(role)) for name, role in roles.items())
    return Section("How it was called.", text.strip(), rows)


def _show_adapter(experiment: Experiment) -> Section:
    text = "Edit it until it prepares the arguments as your own code does. Then run it."
    if experiment.layout.reading.assumptions:
        text = "It prepares the arguments as your function needs them. Compare it with your code."
    return Section(
        "An adapter.", text, (("", format_adapter(experiment.function, experiment.layout)),)
    )


def _format_numbers(experiment: Experiment, trial: Trial) -> Rows:
    """Format the first environment of `trial` in which a result is wrong."""
    (_, advantages), (_, returns) = bugs.compute_results(trial.rollout)
    result = trial.results[np.argmin([bool(label) for label in trial.classify_results()])]
    matches = [trial.compare_result(result, x).all(axis=0) for x in (advantages, returns)]
    environment = int(np.argmin(matches[0] | matches[1]))
    roles = experiment.layout.reading.roles
    arguments = experiment.layout.get_arguments(trial.rollout)
    arrays = {name: x for name, x in arguments.items() if roles[name] not in BUFFER_ROLES}
    arrays |= {"right advantages": advantages, "right λ-returns": returns}
    arrays |= {f"your result {n}": x.round(4) for n, x in enumerate(trial.results, 1)}
    return tuple(
        (name, shown(1 * x[..., environment] if np.ndim(x) else x)) for name, x in arrays.items()
    )
