"""Targets on batched rollouts: GAE, which is the λ-return minus the value, and V-trace."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dispatcher import Dispatcher
from tdlib.arrays import Bools, Floats


def gae_loop(
    rewards: Floats,
    values: Floats,
    next_values: Floats,
    terminated: Bools,
    truncated: Bools,
    lam: float,
    gamma: float | Floats,
) -> Floats:
    """G^λ_t - V(S_t), for arrays of shape (time, environment)."""
    steps, envs = rewards.shape
    gammas = np.broadcast_to(gamma, (steps, envs))  # One discount, or one for each step.
    advantages = np.empty((steps, envs))
    G = next_values[-1].copy()  # The rollout's end cuts every episode short.
    for t in reversed(range(steps)):
        for e in range(envs):
            next_value, next_return = next_values[t, e], G[e]
            if truncated[t, e]:
                next_return = next_value
            if terminated[t, e]:
                next_value = next_return = 0.0
            G[e] = rewards[t, e] + gammas[t, e] * ((1 - lam) * next_value + lam * next_return)
            advantages[t, e] = G[e] - values[t, e]
    return advantages


def vtrace_loop(
    rewards: Floats,
    values: Floats,
    next_values: Floats,
    terminated: Bools,
    truncated: Bools,
    ratios: Floats,
    lam: float,
    gamma: float | Floats,
) -> Floats:
    """The λ-return when only a share min(ratio, 1) of each step goes on. The rest keeps V(S_t)."""
    share = np.minimum(ratios, 1.0)
    paid = values + share * (rewards - values)
    share *= gamma
    targets = gae_loop(paid, values, next_values, terminated, truncated, lam, share)
    targets += values
    return targets


# Each is compiled apart for one discount and for an array of them.
_GAE = [Dispatcher(gae_loop, variant) for variant in ("float", "array")]
_VTRACE = [Dispatcher(vtrace_loop, variant) for variant in ("float", "array")]


def _flags(name: str, given: ArrayLike) -> Bools:
    if type(given) is np.ndarray and given.dtype.kind == "b":
        return np.ascontiguousarray(given)
    array = checks.numbers(name, given, 1, 2, 3)
    wrong = array[(array != 0) & (array != 1)]
    if len(wrong):
        raise ValueError(f"{name} must hold True or False (1 or 0), got {wrong[0]:g}")
    return array.astype(np.bool_)


def _up_to(most: float, name: str, given: ArrayLike, accepts: str) -> Floats:
    array = checks.numbers(name, given, 1, 2, 3)
    if array.size and not (array.min() >= 0 and (most == np.inf or array.max() <= most)):
        wrong = array[~((array >= 0) & (array <= most))]
        raise ValueError(f"{name} must hold {accepts}, got {wrong[0]}")
    return array


def _run(
    loops: list[Dispatcher], given: tuple[Any, ...], lam: float, gamma: Any, time_axis: int | None
) -> Floats:
    """Check the arguments, and hand them to a loop as arrays of shape (time, environment)."""
    arrays: list[Any] = [
        checks.numbers("rewards", given[0], 1, 2, 3),
        checks.numbers("values", given[1], 1, 2, 3),
        checks.numbers("next_values", given[2], 1, 2, 3),
        _flags("terminated", given[3]),
        _flags("truncated", given[4]),
    ]
    names = ["rewards", "values", "next_values", "terminated", "truncated"]
    if len(given) > 5:
        names.append("ratios")
        arrays.append(_up_to(np.inf, "ratios", given[5], "numbers, 0 or more"))
    lam = checks.fraction("lam", lam)
    if each_step := type(gamma) is not float and not isinstance(gamma, Real | str | None):
        names.append("gamma")
        arrays.append(_up_to(1, "gamma", gamma, "numbers from 0 to 1"))
    else:
        gamma = checks.fraction("gamma", gamma)
    original = arrays[0].shape
    arrays = [array[..., 0] if array.shape[2:] == (1,) else array for array in arrays]
    shape = arrays[0].shape
    if len(shape) > 2:
        raise ValueError(f"rewards must have shape (time, environment) or (time,), got {shape}")
    if time_axis is None and len(shape) == 2 and shape[0] == 1 < shape[1]:
        raise ValueError(
            f"rewards of shape {original} could be one trajectory (give time_axis=1) "
            f"or one step of {shape[1]} environments (give time_axis=0)"
        )
    if 0 in shape:
        raise ValueError(f"rewards must hold at least one step, got shape {shape}")
    for index, array in enumerate(arrays):
        if array.shape != shape:
            raise ValueError(
                f"{names[index]} must have the shape of rewards, {shape}, got {array.shape}"
            )
    across = time_axis is not None and checks.whole("time_axis", time_axis, 0, len(shape) - 1)
    by_time = [array.T.copy() for array in arrays] if across else arrays
    columns = [array.reshape(len(array), -1) for array in by_time]
    gamma = columns.pop() if each_step else gamma
    result: Floats = loops[each_step].run(arrays[0].size, *columns, lam, gamma)
    if not checks.all_finite(result):
        read = (*arrays[:2], np.where(arrays[3], 0.0, arrays[2]))
        for name, array in zip(names, read, strict=False):
            checks.finite(name, array, 1, 2, 3)
        raise OverflowError("the result overflowed: the rewards or values are too large")
    return (result.T if across else result).reshape(original)


def gae(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    *,
    terminated: ArrayLike,
    truncated: ArrayLike,
    lam: float,
    gamma: ArrayLike,
    time_axis: int | None = None,
) -> Floats:
    """G^λ_t - V(S_t) for arrays of one shape: (time, environment), or (time,).

    Entry t describes one step: `values` is V of the state left, `next_values` is V of the state
    reached (before any reset), and the flags are those that the step returned. Where both are
    true, the episode terminated. `next_values` is ignored where it did. `gamma` is a number,
    or an array whose entry t discounts all that follows step t's reward.

    `time_axis=1` takes (environment, time). A third axis of length 1, as a network gives, is
    allowed on any array. The result has the shape of `rewards`.
    """
    return _run(_GAE, (rewards, values, next_values, terminated, truncated), lam, gamma, time_axis)


def vtrace(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    ratios: ArrayLike,
    *,
    terminated: ArrayLike,
    truncated: ArrayLike,
    lam: float,
    gamma: ArrayLike,
    time_axis: int | None = None,
) -> Floats:
    """Value targets v_t = V(S_t) + c_t (δ_t + γλ (v_{t+1} - V(S_{t+1}))), with c = min(ratio, 1).

    `ratios[t]` is π(A_t | S_t) / b(A_t | S_t), where b played the rollout. All else is as in `gae`.
    """
    arrays = (rewards, values, next_values, terminated, truncated, ratios)
    return _run(_VTRACE, arrays, lam, gamma, time_axis)
