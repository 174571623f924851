"""Random inputs made of short numbers, so that a learner can work a failing one by hand."""

from typing import Any

import numpy as np

from tdlib import Episode
from tdlib.arrays import Floats

Case = dict[str, Any]
"""The arguments of one call, by name, in the order that the learner's function takes them."""

SIZES = range(1, 9)
CASES_PER_SIZE = 12
# Powers of γλ underflow in the first, and have not yet faded in the second.
LONG_INPUTS = (400, {"lam": 0.2, "gamma": 0.5}), (150, {"lam": 0.98, "gamma": 1.0, "alpha": 0.01})


def whole_numbers(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Floats:
    """Small and never zero, since a zero hides faults. Whole, but stored as floats."""
    return rng.choice([-3.0, -2.0, -1.0, 1.0, 2.0, 3.0, 4.0, 5.0], shape)


def episode(rng: np.random.Generator, steps: int, n_states: int = 4) -> Episode:
    """States often repeat. Half the episodes end in the last state; the rest are cut short."""
    terminated = bool(rng.integers(2))
    states = rng.integers(n_states - 1, size=steps + 1)
    if terminated:
        states[-1] = n_states - 1
    return Episode(states=states, rewards=whole_numbers(rng, steps), terminated=terminated)


def gamma(rng: np.random.Generator) -> float:
    return float(rng.choice([0.5, 0.9, 1.0], p=[0.4, 0.45, 0.15]))


def lam(rng: np.random.Generator) -> float:
    """Includes both ends, and otherwise never equals a γ."""
    return float(rng.choice([0.0, 0.2, 0.4, 0.8, 1.0], p=[0.1, 0.2, 0.3, 0.3, 0.1]))


def alpha(rng: np.random.Generator) -> float:
    return float(rng.choice([0.1, 0.25]))


def traces(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Floats:
    return rng.choice([0.0, 0.5, 1.0, 1.5], shape)


def for_rule(rng: np.random.Generator, size: int) -> Case:
    """The arguments of a prediction rule with a λ."""
    return {
        "ep": episode(rng, size),
        "values": whole_numbers(rng, 4),
        "alpha": alpha(rng),
        "lam": lam(rng),
        "gamma": gamma(rng),
    }


def scale_case(case: Case, factor: float) -> Case:
    """Multiply every float in `case` by `factor`. Ties and signs stay as they are."""
    scaled = dict(case)
    for name, value in case.items():
        if isinstance(value, Episode):
            rewards = factor * value.rewards
            scaled[name] = Episode(value.states, rewards, value.terminated, value.actions)
        elif isinstance(value, float | np.ndarray) and np.asarray(value).dtype.kind == "f":
            scaled[name] = factor * value
    return scaled


def first_steps(case: Case, steps: int) -> Case:
    """The same call, with the episode cut short after so many steps."""
    ep = case["ep"]
    ended = ep.terminated and steps == len(ep)
    return case | {"ep": Episode(ep.states[: steps + 1], ep.rewards[:steps], terminated=ended)}
