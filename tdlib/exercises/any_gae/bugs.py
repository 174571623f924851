"""The known bugs of GAE, each as changes to the parts from which its advantages are made."""

import itertools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from tdlib.arrays import Floats
from tdlib.exercises.any_gae.layouts import Rollout
from tdlib.exercises.checking import Mistake, mistakes
from tdlib.exercises.lambda_in_todays_code import TIME_LIMIT_WINS, VALUE_AFTER_RESET

Edit = Callable[[Any], dict[str, Any]]

FLAGS_OFF_BY_ONE = Mistake.of("""flags off by one
    Episodes were ended one step away from where they really end.
    Compare the index at which you read an ending with what its array holds, listed below.""")
LAST_FLAG = Mistake.of("""the last flag ignored
    The rollout's last step did not use its own flag, which CleanRL calls `next_done`.
    If that step ended an episode, the value after it must not count.""")
NO_MASK = Mistake.of("""no mask
    The ends of episodes changed nothing, so each episode ran on into the next.
    An ending must remove the next value from the TD error, and also cut the sum.""")
ACROSS_EPISODES = Mistake.of("""the sum runs across episodes
    What happened in the next episode was carried back into this one.
    Wherever an episode ends, multiply what is carried back by 0.""")
MASK_INVERTED = Mistake.of("""the mask inverted
    The future counted only where an episode had ended.
    The mask must be 0 at an ending and 1 elsewhere.""")
NO_GAMMA = Mistake.of("""γ left out
    The next state's value was added without a discount.
    It lies one step ahead, so the TD error is R + γV' - V.""")
DISCOUNT_LEFT_OUT = Mistake.of("""the discount left out
    The next value, or what is carried back, was neither discounted nor removed at an ending.
    Multiply both by the step's discount, which is γ, or 0 where an episode ends.""")
LAST_VALUE = Mistake.of("""the wrong last value
    The rollout's last step did not bootstrap fully from the state that it reached.
    The episode goes on after the rollout stops, so that state's value stands in for the rest.""")
VALUES_OFF_BY_ONE = Mistake.of("""values off by one
    A step bootstrapped from the state that it left, not the one that it reached.
    Compare the index at which you read the next value with what its array holds, listed below.""")
NOTHING_CARRIED = Mistake.of("""nothing carried back
    These are the results for λ = 0.
    Each advantage must also include γλ times the advantage of the following step.""")


def compute_results(rollout: Rollout, *edits: Edit) -> list[tuple[str, Floats]]:
    """Compute the advantages and then the λ-returns, each with its label, with these bugs.

    In an edit, `live` masks the next value, `on` masks the sum, and `decay` is γλ.
    """
    p = SimpleNamespace(**rollout, live=1.0 - rollout["terminated"], is_reversed=False)
    p.on, p.decay = p.live * ~p.truncated, p.gamma * p.lam
    for edit in edits:
        vars(p).update(edit(p))
    A = p.rewards + p.gamma * p.live * p.next_values - p.values
    decays = np.zeros(A.shape) + p.decay * p.on
    for t in reversed(range(len(A) - 1)):
        A[t] += decays[t] * A[t + 1]
    if p.is_reversed:  # The values may be added before the reversal or after it.
        returns = [(A + p.values)[::-1], A[::-1] + p.values]
        return [("advantages", A[::-1]), *(("λ-returns", G) for G in returns)]
    return [("advantages", A), ("λ-returns", A + p.values)]


def _masks(move: Callable[[Any, Any], Any]) -> Edit:
    """Move both masks. `move` also gets the mask of the step before the rollout."""
    return lambda p: {m: move(getattr(p, m) + 0 * p.values, 1.0 - p.before) for m in ("live", "on")}


def _mix(p: Any, in_value: Any, in_return: Any) -> Any:
    """A loop over λ-returns has two terms, (1 - λ) V and λ G, and a bug may be in only one."""
    return (1 - p.lam) * in_value + p.lam * in_return


def _last_value(value: Callable[[Any], Any]) -> Edit:
    return lambda p: {"next_values": np.r_[p.next_values[:-1], value(p)[-1:]]}


BUGS: dict[Mistake, list[Edit]] = {
    FLAGS_OFF_BY_ONE: [
        _masks(lambda m, before: np.r_[before, m[:-1]]),
        _masks(lambda m, before: np.r_[before, m[:-2], m[-1:]]),
        _masks(lambda m, before: np.r_[before**0, m[:-1]]),
        _masks(lambda m, _: np.r_[m[:1], m[:-1]]),
        _masks(lambda m, _: np.roll(m, 1, axis=0)),
        _masks(lambda m, _: np.r_[m[1:], m[-1:]]),
        _masks(lambda m, before: np.r_[m[1:], before**0]),
        _masks(lambda m, _: np.roll(m, -1, axis=0)),
        lambda p: {"on": np.roll(p.on + 0 * p.values, -1, axis=0)},
        lambda p: {"on": np.r_[1.0 - p.before, (p.on + 0 * p.values)[:-1]]},
    ],
    LAST_FLAG: [
        _masks(lambda m, before: np.r_[m[:-1], before**0]),
        _masks(lambda m, _: np.r_[m[:-1], m[-2:-1]]),
        _masks(lambda m, before: np.r_[m[:-1], before]),
    ],
    NO_MASK: [lambda p: {"live": 1, "on": 1}],
    MASK_INVERTED: [_masks(lambda m, _: 1 - m)],
    mistakes.BOOTSTRAPS_FROM_TERMINAL: [
        lambda p: {"live": 1},
        lambda p: {"live": _mix(p, 1, p.live)},
    ],
    ACROSS_EPISODES: [
        lambda p: {"on": 1},
        lambda p: {"on": 1, "live": _mix(p, p.live, 1)},
    ],
    mistakes.TIME_LIMIT_IGNORED: [lambda p: {"on": 1.0 - p.terminated}],
    mistakes.REVERSED_ORDER: [lambda p: {"is_reversed": True}],
    NO_GAMMA: [lambda p: {"gamma": 1}, lambda p: {"gamma": 1, "decay": p.lam}],
    DISCOUNT_LEFT_OUT: [
        lambda p: {"gamma": 1, "live": 1},
        lambda p: {"decay": p.lam, "on": 1},
        lambda p: {"gamma": 1, "live": 1, "decay": p.lam, "on": 1},
        lambda p: {"gamma": 1, "live": _mix(p, 1, p.gamma * p.live)},
        lambda p: {"gamma": 1, "live": _mix(p, p.gamma * p.live, 1), "decay": p.lam, "on": 1},
    ],
    mistakes.LAMBDA_FOR_GAMMA_LAMBDA: [
        lambda p: {"decay": p.lam},
        lambda p: {"decay": p.lam, "gamma": _mix(p, p.gamma, 1)},
    ],
    mistakes.GAMMA_FOR_GAMMA_LAMBDA: [lambda p: {"decay": p.gamma}],
    mistakes.GAMMA_AND_LAMBDA_SWAPPED: [lambda p: {"gamma": p.lam}],
    mistakes.SHARES_EXCHANGED: [lambda p: {"decay": p.gamma * (1 - p.lam)}],
    NOTHING_CARRIED: [lambda p: {"decay": 0}],
    LAST_VALUE: [
        _last_value(lambda p: 0 * p.values),
        _last_value(lambda p: p.values),
        _last_value(lambda p: (1 - p.lam) * p.next_values),
    ],
    VALUES_OFF_BY_ONE: [
        lambda p: {"next_values": p.values},
        lambda p: {"next_values": np.r_[p.values[:-1], p.next_values[-1:]]},
        lambda p: {"next_values": _mix(p, p.values, p.next_values)},
    ],
    mistakes.TIME_LIMIT_AS_TERMINAL: [lambda p: {"live": p.live * ~p.truncated}],
    TIME_LIMIT_WINS: [lambda p: {"live": np.maximum(p.live, p.truncated)}],
    VALUE_AFTER_RESET: [lambda p: {"next_values": np.r_[p.values[1:], p.next_values[-1:]]}],
}


def suspects(count: int) -> list[tuple[tuple[Mistake, ...], tuple[Edit, ...]]]:
    """Every version of every set of `count` bugs."""
    return [
        (bugs, edits)
        for bugs in itertools.combinations(BUGS, count)
        for edits in itertools.product(*(BUGS[bug] for bug in bugs))
    ]
