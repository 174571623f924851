"""Exercises of lesson 07."""

import numpy as np

import tdlib as td
from tdlib import checks
from tdlib.arrays import Floats
from tdlib.exercises import checking
from tdlib.exercises.checking import Mistake, inputs, mistakes, note, variants
from tdlib.exercises.checking.variants import wrong_endings

VARIANCES_AVERAGED = Mistake.of("""variances averaged
    This blends the variances of the n-step returns with the λ-return's weights.
    Means blend like that, but variances do not: ask how much of each reward is in the blend.""")
RETURNS_AS_INDEPENDENT = Mistake.of("""the returns taken as independent
    The n-step returns share their early rewards, so their variances cannot simply be added.
    The rewards are independent, so write the target as a weighted sum of those.""")
WEIGHTS_NOT_SQUARED = Mistake.of("""weights not squared
    Each reward's variance was multiplied by the reward's weight.
    Scaling a random number by c scales its variance by c².""")
NOISE_NOT_SQUARED = Mistake.of("""standard deviation taken for variance
    The question gives the standard deviation of the noise.
    Its variance is the square of that.""")
ROOT_TAKEN = Mistake.of("""the standard deviation given
    That is the standard deviation of the λ-return.
    The variance is its square.""")
BIAS_INCLUDED = Mistake.of("""the mean squared error given
    That is the variance plus the squared bias.
    The variance is only the scatter of the target around its own mean.""")
ERRORS_SUMMED = Mistake.of("""summed, not averaged
    A repeated state had its visits added up, which is just what makes a rule overshoot.
    Average its targets, then take one step.""")
ONE_STEP_PER_VISIT = Mistake.of("""one step for every visit
    The estimate moved once for each visit, so a repeated state went too far.
    Gather a state's targets first, then move it once.""")
ONE_VISIT_ONLY = Mistake.of("""only one visit counted
    A repeated state used just its first or last target.
    Each of its visits must count in the mean.""")


def _chain(noise: float = 0.0) -> td.MRP:
    """The running episode as a process: A -> B -> C -> D with mean rewards 1, 2, 3."""
    return td.MRP(np.eye(4, k=1), np.diag([1, 2, 3], k=1), terminal=[3], noise=noise)


def _judge_bias(B: float, C: float) -> tuple[bool, str]:
    V = np.array([1, checks.number("B", B), checks.number("C", C), 0])
    errors = (V - _chain().values(gamma=0.9))[1:3]
    bias = td.target_moments(_chain(), V, gamma=0.9, lam=0.5).bias[0]
    why = (
        f"Your estimates are off by {errors[0]:z.3f} and {errors[1]:z.3f}, "
        f"and the λ-return from A has bias {bias:z.3f}."
    )
    return bool(abs(errors).max() >= 1 - 1e-9 and abs(bias) < 0.01), why


def _variance(noise: int, lam: float, gamma: float) -> float:
    weights = note("the weights of the three rewards", (gamma * lam) ** np.arange(3))
    return float(note("the variance of one reward", noise**2) * sum(weights**2))


_OF_RETURNS = (
    "return noise**2 * td.lambda_weights(lam, 3) ** {} @ np.cumsum(gamma ** np.arange(0, 6, 2))"
)

blend_variance = checking.ByHandExercise(
    question="The process A → B → C → D always takes that path and terminates. Its rewards have "
    "means 1, 2 and 3, each with independent noise of standard deviation {noise}. The estimates "
    "are 1, 2, 4 and 5. With γ = {gamma} and λ = {lam}, "
    "what is the variance of the λ-return from A?",
    given={"noise": 2, "lam": 0.5, "gamma": 0.9},
    choices={"noise": [2, 3, 4, 5]},
    work=_variance,
    mistakes={
        VARIANCES_AVERAGED: _OF_RETURNS.format(1),
        RETURNS_AS_INDEPENDENT: _OF_RETURNS.format(2),
        WEIGHTS_NOT_SQUARED: {"weights**2": "weights"},
        NOISE_NOT_SQUARED: {"noise**2": "noise"},
        ROOT_TAKEN: {"float(": "np.sqrt("},
        BIAS_INCLUDED: "V = [1, 2, 4, 5]; "
        "return td.target_moments(_chain(noise), V, gamma=gamma, lam=lam).mse[0]",
        mistakes.LAMBDA_FOR_GAMMA_LAMBDA: "gamma = 1",
    },
    moral="The λ-return hears each later reward only faintly, so their noise adds little.",
)

unbiased_means_right = checking.CounterexampleExercise(
    claim="a λ-return with a bias below 0.01 reads no estimate that is off by 1 or more",
    judge=_judge_bias,
)


def _averaged(ep: td.Episode, values: Floats, alpha: float, lam: float, gamma: float) -> Floats:
    returns, V = (
        note("λ-returns", td.lambda_returns(ep, values, lam=lam, gamma=gamma)),
        values.copy(),
    )
    for state in np.unique(ep.states[:-1]):
        own = returns[ep.states[:-1] == state]
        note(f"target of state {state}", np.mean(own))
        V[state] += alpha * (own.mean() - V[state])
    return V


averaged_rule = checking.FunctionExercise(
    right=_averaged,
    allowed_calls=("lambda_returns",),
    inputs=inputs.for_rule,
    long=True,
    on_top=wrong_endings,
    keywords=("alpha", "lam", "gamma"),
    mistakes={
        **wrong_endings(_averaged),
        ERRORS_SUMMED: [{"alpha * (": "alpha * len(own) * ("}, {"own.mean()": "own.sum()"}],
        ONE_STEP_PER_VISIT: [
            {"V[state] +=": "for G in own: V[state] +=", "own.mean()": "G"},
            {"V[state] +=": "for G in own: V[state] +="},
            td.offline_lambda_return,
        ],
        ONE_VISIT_ONLY: [{"own.mean()": "own[0]"}, {"own.mean()": "own[-1]"}],
        mistakes.GAMMA_AND_LAMBDA_SWAPPED: variants.SWAP_RATES,
    },
)
