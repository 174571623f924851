"""The public returns: plain functions from `tdlib.targets`, with validated input."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dependencies import UNVALIDATED
from tdlib.arrays import Floats
from tdlib.declarations import Rule
from tdlib.episodes import Episode, require_episode
from tdlib.hyperparameters import Hyperparameters
from tdlib.targets import returns, varying
from tdlib.training.builtin import TABULAR, TABULAR_PER_STATE, Builtin
from tdlib.training.direct_calls import publish


def _count_rewards(step_count: int, size: int, values: Hyperparameters) -> int:
    """An n-step return with a γ for each state is summed anew at every step."""
    if type(values["gamma"]) is float:
        return step_count
    return step_count * min(step_count, int(values.get("n", 1)))


def _publish_return(function: Rule, per_state_function: Rule | None) -> Callable[..., Floats]:
    variants = {TABULAR: function}
    if per_state_function:
        variants[TABULAR_PER_STATE] = per_state_function
    return publish(Builtin(function.__name__, variants, _count_rewards, is_rule=False))


lambda_returns = _publish_return(returns.lambda_returns, varying.lambda_returns)
n_step_returns = _publish_return(returns.n_step_returns, varying.n_step_returns)
td_errors = _publish_return(returns.td_errors, varying.td_errors)
truncated_lambda_returns = _publish_return(returns.truncated_lambda_returns, None)


def monte_carlo_returns(ep: Episode, values: ArrayLike | None = None, *, gamma: Any) -> Floats:
    """G_t = R_{t+1} + γ R_{t+2} + ..., for each step t.

    Parameters
    ----------
    ep : Episode
    values : (states,) array, optional
        Needed only for a truncated episode, whose return bootstraps from its last state.
    gamma : float or per_state

    Returns
    -------
    (steps,) float array
    """
    require_episode(ep)
    if values is None and not ep.terminated:
        raise ValueError("ep was cut short, so its returns need values to bootstrap from")
    if values is None:
        checks.within("the number of states", ep.n_states, checks.MAX_ENTRIES)
        values = np.zeros(max(ep.n_states, len(getattr(gamma, "entries", ()))))
    return lambda_returns(ep, values, lam=1.0, gamma=gamma)


def _compute_monte_carlo_returns(ep: Episode, values: Any = None, gamma: float = np.nan) -> Floats:
    """What a user's compiled rule calls for `monte_carlo_returns`."""
    if values is None:
        assert ep.terminated
        return returns.lambda_returns(ep, np.zeros(ep.n_states), 1.0, gamma)
    return returns.lambda_returns(ep, values, 1.0, gamma)


UNVALIDATED[monte_carlo_returns] = _compute_monte_carlo_returns
