"""Exercises of lesson 11."""

import numpy as np
from numpy.typing import ArrayLike

import tdlib as td
from tdlib import checks
from tdlib.arrays import Bools, Floats
from tdlib.exercises import checking
from tdlib.exercises.checking import Case, Mistake, inputs, mistakes, note, variants
from tdlib.exercises.checking.trace_slips import FADING_SLIPS
from tdlib.exercises.checking.values import shown
from tdlib.exercises.checking.variants import Versions

TIME_LIMIT_WINS = Mistake.of("""both flags read as a time limit
    A step that both terminated and hit the time limit was bootstrapped.
    Nothing follows a terminal state however late it is reached, so `terminated` wins.""")
FLAGS_OFF_BY_ONE = Mistake.of("""flags off by one
    The episode was ended one step away from where it really ended.
    Here the flags at index t were returned by step t, so they go with `rewards[t]`.""")
VALUE_AFTER_RESET = Mistake.of("""the value after the reset
    Where an episode ended, the next row's value was used, and that belongs to the next episode.
    The state that the step really reached is valued in `next_values[t]`.""")
LAST_VALUE = Mistake.of("""the wrong last value
    The rollout's last step bootstrapped from 0, or from the state that it left.
    Unless it terminated, it needs the value of the state it reached, `next_values[-1]`.""")
ACROSS_EPISODES = Mistake.of("""the sum runs across episodes
    TD errors from the next episode were added to the advantages of this one.
    Start the sum afresh wherever either flag is true.""")
RETURNS_FOR_ADVANTAGES = Mistake.of("""returns for advantages
    These are the λ-returns, which are the critic's targets.
    An advantage is the λ-return minus the value of the state that the step left.""")


def _gae(
    rewards: Floats,
    values: Floats,
    next_values: Floats,
    terminated: Bools,
    truncated: Bools,
    lam: float,
    gamma: float,
) -> Floats:
    deltas = rewards + gamma * np.where(terminated, 0, next_values) - values
    goes_on = ~(terminated | truncated)
    advantages, later = np.zeros(deltas.shape), 0.0
    for t in reversed(range(len(deltas))):
        later = note("δ", deltas[t], t) + gamma * lam * goes_on[t] * later
        advantages[t] = note("advantage", later, t)
    return advantages


def _rollout(rng: np.random.Generator, size: int) -> Case:
    shape = (size, 1 if size < 4 else 2)
    values, next_values = inputs.whole_numbers(rng, shape), inputs.whole_numbers(rng, shape)
    terminated, cut_short = rng.random((2, *shape)) < (0.25 if size < 100 else 0.001)
    next_values[:-1] = np.where((terminated | cut_short)[:-1], next_values[:-1], values[1:])
    return {
        "rewards": inputs.whole_numbers(rng, shape).astype(np.int64),
        "values": values,
        "next_values": next_values,
        "terminated": terminated,
        "truncated": cut_short,
        # Quarters are exact in binary, so an integer array cuts them off alike in every function.
        "lam": float(rng.choice([0, 0.25, 0.5, 0.5, 1])),
        "gamma": float(rng.choice([0.5, 0.75, 0.75, 1])),
    }


_PAST_TIME_LIMIT = {"terminated | truncated": "terminated"}
_SLIPS: dict[Mistake, Versions] = {
    **FADING_SLIPS,
    mistakes.TIME_LIMIT_AS_TERMINAL: {"where(terminated": "where(terminated | truncated"},
    mistakes.BOOTSTRAPS_FROM_TERMINAL: {"where(terminated": "where(False"},
    VALUE_AFTER_RESET: {"0, next_values": "0, np.concatenate([values[1:], next_values[-1:]])"},
    ACROSS_EPISODES: {"goes_on[t]": "1"},
    RETURNS_FOR_ADVANTAGES: {"return advantages": "return advantages + values"},
}
_MOVED = "terminated, truncated = (np.concatenate([{}]) for f in (terminated, truncated))"

gae = checking.FunctionExercise(
    right=_gae,
    inputs=_rollout,
    long=True,
    if_unused={
        "truncated": "`truncated` marks a step at which a time limit ended the episode, "
        "so the sum must restart there."
    },
    mistakes={
        **_SLIPS,
        TIME_LIMIT_WINS: {"where(terminated": "where(terminated & ~truncated"},
        FLAGS_OFF_BY_ONE: [
            _MOVED.format(rows)
            for edge in ("", " & False")
            for rows in (f"f[:1]{edge}, f[:-1]", f"f[1:], f[-1:]{edge}")
        ],
        LAST_VALUE: ["next_values[-1] = 0", "next_values[-1] = values[-1]"],
        ACROSS_EPISODES: [{"goes_on[t]": "1"}, {"terminated | truncated": "truncated"}],
        mistakes.TIME_LIMIT_IGNORED: _PAST_TIME_LIMIT,
        mistakes.REVERSED_ORDER: {"return advantages": "return advantages[::-1]"},
        mistakes.INTEGER_TRUNCATION: [
            variants.truncated(_gae),
            {"* later": "* later; later = np.trunc(later)"},
        ],
        mistakes.GAMMA_AND_LAMBDA_SWAPPED: variants.SWAP_RATES,
    },
)


def _three(rewards: Floats, values: Floats, reached: Floats, lam: float, gamma: float) -> Floats:
    time = np.arange(3)
    return _gae(rewards, values, np.append(values[1], reached), time == 2, time == 1, lam, gamma)


three_advantages = checking.ByHandExercise(
    question="A rollout has three steps, with rewards {rewards}, from states with values {values}. "
    "Step 0 leads on to step 1. Step 1 is truncated and step 2 terminates, and their next values "
    "are {reached}. With γ = {gamma} and λ = {lam}, what are the three advantages, in time order?",
    given={"rewards": [2, 1, 3], "values": [1, 3, 2], "reached": [4, 6], "lam": 0.5, "gamma": 0.9},
    work=_three,
    mistakes=_SLIPS,
    moral="A time limit stops the sum and keeps the bootstrap, while a terminal state stops both.",
)


def _judge(rewards: ArrayLike, terminated: ArrayLike, truncated: ArrayLike) -> tuple[bool, str]:
    ones = np.ones_like(checks.finite("rewards", rewards, 1))
    checks.within("the number of steps", len(ones), 20)
    case: Case = {"rewards": rewards, "values": ones, "next_values": ones, "lam": 0.5, "gamma": 0.9}
    right = td.gae(**case, terminated=terminated, truncated=truncated)
    flags = {"terminated": np.array(terminated, bool), "truncated": np.array(truncated, bool)}
    theirs = variants.edited(_gae, _PAST_TIME_LIMIT)(**case, **flags)
    return not np.allclose(right, theirs), f"GAE is {shown(right)}, and it gives {shown(theirs)}."


one_mask_suffices = checking.CounterexampleExercise(
    claim="this recursion computes GAE", judge=_judge
)
