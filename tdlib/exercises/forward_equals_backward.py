"""Exercises of lesson 05."""

import numpy as np

import tdlib as td
from tdlib import checks
from tdlib.arrays import Floats
from tdlib.exercises import checking
from tdlib.exercises.checking import Case, Mistake, inputs, mistakes, note, variants
from tdlib.exercises.checking.trace_slips import FADING_SLIPS
from tdlib.exercises.checking.variants import Versions
from tdlib.parsing import lone_episode

SCALED_BY_ONE_MINUS_LAMBDA = Mistake.of("""a factor of 1-λ too many
    The sum of TD errors was multiplied by 1-λ. That factor belongs to the weights of the n-step
    returns, and it is gone once they are added.""")
FIRST_ERROR_FADED = Mistake.of("""the first error faded
    Every TD error was multiplied by γλ once too often.
    A step's own error counts in full, and the fading begins with the next one.""")
FADED_FROM_THE_START = Mistake.of("""fading from the start of the episode
    The powers of γλ were counted from step 0.
    Each staircase starts at its own step t, so the error at step k is faded k - t times.""")
FIRST_STEP_MISSED = Mistake.of("""step 0 left out
    The answer for step 0 was never worked out.
    A `range` leaves out its end, so a backward loop must count down to -1 to reach step 0.""")
WRONG_WAY_IN_TIME = Mistake.of("""fading the wrong way in time
    Earlier errors were faded and carried on to later steps, as a trace would be.
    A λ-return looks ahead, so each step collects its own error and those that come after it.""")
TARGETS_FOR_ESTIMATES = Mistake.of("""the targets given
    Those are the two λ-returns, and they are right.
    Now move the estimate towards them, once in each way.""")
UPDATES_EXCHANGED = Mistake.of("""summed and sequential exchanged
    Both numbers are right, but each is in the other's place.
    Summed updates read the frozen table, and sequential ones read the newest.""")
NEVER_FROZEN = Mistake.of("""summed updates read the newest estimate
    Your second summed error was measured from the estimate that the first update left.
    The table is frozen, so both errors are measured from the estimate at the start.""")
ALWAYS_FROZEN = Mistake.of("""sequential updates read the old estimate
    Your second sequential error was measured from the estimate at the start.
    The first update has already moved it, so measure from where it is now.""")


def _both_ways(rewards: list[int], value: int, alpha: float, lam: float, gamma: float) -> Floats:
    first, second = td.lambda_returns(
        td.Episode([0, 0, 1], rewards), [value, 0], lam=lam, gamma=gamma
    )
    moved = note("V(A) after the first update", value + alpha * (first - value))
    return np.array([moved + alpha * (second - value), moved + alpha * (second - moved)])


summed_and_sequential = checking.ByHandExercise(
    question="The episode A → A → end terminates, and its rewards are {rewards}. Start from "
    "V(A) = {value}, with α = {alpha}, γ = {gamma} and λ = {lam}, and update towards the "
    "λ-returns. What is V(A) after summed updates, and what is it after sequential ones?",
    given={"rewards": [2, 4], "value": 8, "alpha": 0.5, "lam": 0.5, "gamma": 0.5},
    work=_both_ways,
    mistakes={
        UPDATES_EXCHANGED: {"second - value": "second - moved", "second - moved": "second - value"},
        NEVER_FROZEN: {"second - value": "second - moved"},
        ALWAYS_FROZEN: {"second - moved": "second - value"},
        TARGETS_FOR_ESTIMATES: {"moved = ": "return first, second; moved = "},
    },
    moral="The two differ because the second summed update ignores the first.",
)


def _lambda_errors(deltas: Floats, lam: float, gamma: float) -> Floats:
    errors, later = np.zeros(len(deltas)), 0.0
    for t in reversed(range(len(deltas))):
        later = deltas[t] + gamma * lam * later
        errors[t] = note("λ-return minus estimate", later, t)
    return errors


def _errors_input(rng: np.random.Generator, size: int) -> Case:
    deltas = inputs.whole_numbers(rng, size)
    return {"deltas": deltas, "lam": inputs.lam(rng), "gamma": inputs.gamma(rng)}


_SLIPS: dict[Mistake, Versions] = {
    **FADING_SLIPS,
    SCALED_BY_ONE_MINUS_LAMBDA: {"deltas[t]": "(1 - lam) * deltas[t]"},
    FIRST_ERROR_FADED: {"deltas[t]": "gamma * lam * deltas[t]"},
}

lambda_errors = checking.FunctionExercise(
    right=_lambda_errors,
    inputs=_errors_input,
    long=True,
    mistakes={
        **_SLIPS,
        WRONG_WAY_IN_TIME: {"reversed": ""},
        mistakes.REVERSED_ORDER: {"return errors": "return errors[::-1]"},
        FADED_FROM_THE_START: {"errors[t] =": "errors[t] = (gamma * lam) ** t *"},
        FIRST_STEP_MISSED: [
            {"range(": "range(1, "},
            {"range(": "range(1, ", "np.zeros(len(deltas))": "deltas.copy()"},
        ],
        mistakes.INTEGER_TRUNCATION: [
            variants.truncated(_lambda_errors),
            {"* later": "* later; later = int(later)"},
        ],
    },
)


def _from_errors(estimate: int, deltas: Floats, lam: float, gamma: float) -> float:
    return estimate + float(_lambda_errors(deltas, lam, gamma)[0])


return_from_errors = checking.ByHandExercise(
    question="An episode has three steps, with TD errors {deltas}. The estimate of its first state "
    "is {estimate}, γ = {gamma} and λ = {lam}. What is the λ-return from time 0?",
    given={"estimate": 3, "deltas": [2, -1, 4], "lam": 0.5, "gamma": 0.8},
    work=_from_errors,
    mistakes={
        **_SLIPS,
        WRONG_WAY_IN_TIME: "deltas = deltas[::-1]",
        mistakes.ESTIMATE_LEFT_OUT: "estimate = 0",
    },
    moral="The TD errors hold all that a λ-return needs to know about the future.",
)


def _views_agree(visits: str, rewards: str) -> tuple[bool, str]:
    ep = lone_episode(visits, rewards)
    checks.within("the number of visits", len(ep), 8)
    if ep.n_states > len(ep):
        raise ValueError("the visits must repeat a state, with spaces between visits")
    if not ep.rewards.any() or not np.isin(ep.rewards, range(-9, 10)).all():
        raise ValueError("the rewards must be whole numbers from -9 to 9, and not all 0")
    V = np.zeros(ep.n_states)
    forward = td.offline_lambda_return(ep, V, alpha=0.5, lam=0.5, gamma=0.9, updates="summed")
    gap = abs(td.td_lambda(ep, V, alpha=0.5, lam=0.5, gamma=0.9) - forward).max()
    if gap < 1e-12:
        return True, "A state repeats, yet the two views agree on every estimate."
    return False, f"From estimates of 0, the two views end as much as {gap:.3g} apart."


repeats_always_matter = checking.CounterexampleExercise(
    claim="online TD(λ) and the forward view differ whenever a state repeats", judge=_views_agree
)
