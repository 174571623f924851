"""Eligibility traces along an episode."""

import numpy as np

from tdlib import checks
from tdlib._jit.dispatcher import Dispatcher, estimate_work
from tdlib.arrays import Floats, Ints
from tdlib.episodes import Episode, require_episode
from tdlib.hyperparameters import PerState, expand_per_state


def _history(states: Ints, decay: Floats, settings: tuple[str, float]) -> Floats:
    trace, alpha = settings
    E = np.zeros((len(states), len(decay)))
    for t, state in enumerate(states):
        now = E[t]
        now += decay[state] * E[t - 1]
        gain = 1 - alpha * now[state] if trace == "dutch" else 1.0
        now[state] = 1.0 if trace == "replacing" else now[state] + gain
    return E


_DISPATCHER = Dispatcher(_history)


def traces(
    ep: Episode,
    *,
    n_states: int | None = None,
    lam: float | PerState,
    gamma: float | PerState,
    trace: str = "accumulating",
    alpha: float | None = None,
) -> Floats:
    """E_t(s) just after the visit at each step t, shape (steps, n_states).

    `n_states` is by default just enough for the episode. Only a dutch trace needs `alpha`.
    """
    require_episode(ep)
    enough = max(ep.n_states, *(len(getattr(given, "entries", ())) for given in (lam, gamma)))
    n_states = enough if n_states is None else checks.whole("n_states", n_states)
    # The last state is never marked, so it needs no column.
    states = checks.indices("the episode's states", ep.states[:-1], n_states)
    checks.within("steps x n_states", len(ep) * n_states, checks.MAX_ENTRIES)
    decay = expand_per_state("gamma", gamma, n_states) * expand_per_state("lam", lam, n_states)
    kind = checks.TRACES[checks.choice("trace", trace, checks.TRACES)]
    if kind == "dutch" and alpha is None:
        raise ValueError("a dutch trace depends on the step size: give alpha")
    alpha = 0.0 if alpha is None else checks.non_negative("alpha", alpha)
    work = estimate_work(2 * len(ep), len(ep) * n_states)
    history: Floats = _DISPATCHER.run(work, states, decay, (kind, alpha))
    return history
