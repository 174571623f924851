"""Exercises of lesson 03."""

import numpy as np
from numpy.typing import ArrayLike

import tdlib as td
from tdlib.arrays import Floats
from tdlib.exercises import checking
from tdlib.exercises.checking import Case, Mistake, inputs, mistakes, note, variants
from tdlib.exercises.checking.variants import Versions, wrong_endings
from tdlib.exercises.n_step_returns import running_returns

STARTS_FROM_ZERO = Mistake.of("""the recursion started from 0
    On the last step of an episode that was cut short, the share λ that goes on found nothing.
    Start the next λ-return, as well as the next estimate, from what the last state is worth.""")


def _returns(ep: td.Episode, values: Floats, lam: float, gamma: float) -> Floats:
    returns, last = np.zeros(len(ep)), len(ep) - 1
    G = 0 if ep.terminated else values[ep.states[-1]]
    for t in reversed(range(len(ep))):
        ahead = 0 if ep.terminated and t == last else values[ep.states[t + 1]]
        G = ep.rewards[t] + gamma * ((1 - lam) * ahead + lam * G)
        returns[t] = note("λ-return", G, t)
    return returns


def _returns_input(rng: np.random.Generator, size: int) -> Case:
    return {
        "ep": inputs.episode(rng, size),
        "values": inputs.whole_numbers(rng, 4),
        "lam": inputs.lam(rng),
        "gamma": inputs.gamma(rng),
    }


_LONGEST = "lam ** np.arange(last, -1, -1) * td.monte_carlo_returns(ep, values, gamma=gamma)"
_SLIPS: dict[Mistake, Versions] = {
    mistakes.LAST_WEIGHT_LOST: [
        {"return returns": f"return returns - {lost} * {_LONGEST}"} for lost in ("lam", 1)
    ],
    mistakes.GAMMA_AND_LAMBDA_SWAPPED: variants.SWAP_RATES,
    mistakes.SHARES_EXCHANGED: "lam = 1 - lam",
    mistakes.LAMBDA_FOR_GAMMA_LAMBDA: [
        {"lam * G": "lam / gamma * G"},
        {"(1 - lam) * ahead + lam * G": "ahead + lam / gamma * (G - ahead)"},
    ],
}

lambda_returns = checking.FunctionExercise(
    right=_returns,
    inputs=_returns_input,
    long=True,
    on_top=wrong_endings,
    mistakes={
        **wrong_endings(_returns),
        **_SLIPS,
        mistakes.INTEGER_TRUNCATION: [
            variants.truncated(_returns),
            {"lam * G)": "lam * G); G = int(G)"},
        ],
        mistakes.TERMINAL_AT_EVERY_STEP: {" and t == last": ""},
        mistakes.TIME_FOR_STATE: {"ep.states[t + 1]": "t + 1", "ep.states[-1]": "len(ep)"},
        mistakes.ESTIMATE_LEFT_OUT: {"return returns": "return returns - values[ep.states[:-1]]"},
        STARTS_FROM_ZERO: {"values[ep.states[-1]]": "0"},
        mistakes.REVERSED_ORDER: {"returns[t]": "returns[last - t]"},
    },
)


def _first_return(rewards: list[int], values: Floats, lam: float, gamma: float) -> float:
    return float(_returns(td.Episode(range(4), rewards), values, lam, gamma)[0])


one_lambda_return = checking.ByHandExercise(
    question="The episode A → B → C → D starts at time 0 and terminates. Its rewards are "
    "{rewards}, and the estimates are {values}. With γ = {gamma} and λ = {lam}, "
    "what is the λ-return from A?",
    given={"rewards": [4, 2, 8], "values": [1, 2, 12, 16], "lam": 0.8, "gamma": 0.5},
    work=_first_return,
    mistakes={**_SLIPS, mistakes.BOOTSTRAPS_FROM_TERMINAL: {"ep.terminated": "False"}},
    moral="The Monte Carlo return has the weight λ², which is all that the first two leave.",
)


def _judge_blend(values: ArrayLike) -> tuple[bool, str]:
    returns = running_returns(values)
    blend, ends = td.lambda_weights(0.5, 3) @ returns, returns[[0, -1]]
    return not ends.min() - 1e-9 <= blend <= ends.max() + 1e-9, (
        f"The TD(0) target is {ends[0]:g}, the Monte Carlo return is {ends[1]:g}, "
        f"and the λ-return is {blend:g}."
    )


between_the_ends = checking.CounterexampleExercise(
    claim="the λ-return always lies between the TD(0) target and the Monte Carlo return",
    judge=_judge_blend,
)
