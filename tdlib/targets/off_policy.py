"""One off-policy return, whose coefficients give importance sampling, tree backup and Retrace."""

import numpy as np
from numpy.typing import ArrayLike

from tdlib import checks
from tdlib._jit.dispatcher import Dispatcher
from tdlib.arrays import Floats
from tdlib.episodes import Episode, action_table
from tdlib.worlds.markov import MDP

METHODS = ("importance sampling", "tree backup", "retrace", "uncut")


def cut_coefficients(target: ArrayLike, behaviour: ArrayLike, *, lam: float, method: str) -> Floats:
    """c(s, a), the share of later corrections that passes back through taking a in s.

    With π the target and b the behaviour policy, it is λ π/b for "importance sampling", λ π for
    "tree backup" and λ min(1, π/b) for "retrace". "uncut" is plain λ, which can diverge.
    An action that b never takes has π/b = 0.
    """
    shape = checks.numbers("target", target, 2).shape
    pi = checks.distributions("target", target, shape)
    b = checks.distributions("behaviour", behaviour, shape)
    ratio = np.divide(pi, b, out=np.zeros(shape), where=b > 0)
    cuts = (ratio, pi, np.minimum(1, ratio), np.ones(shape))
    coefficients: Floats = (
        checks.fraction("lam", lam) * cuts[checks.choice("method", method, METHODS)]
    )
    return coefficients


def corrected_returns(
    rewards: Floats, expected: Floats, taken: Floats, cuts: Floats, gamma: float
) -> Floats:
    """At time t, `expected` is Σ_a π(a|S_t) Q(S_t, a), `taken` is Q(S_t, A_t), `cuts` is c_t."""
    returns = np.empty(len(rewards))
    correction = 0.0
    for t in reversed(range(len(rewards))):
        returns[t] = rewards[t] + gamma * (expected[t + 1] + cuts[t + 1] * correction)
        correction = returns[t] - taken[t]
    return returns


_DISPATCHER = Dispatcher(corrected_returns)


def off_policy_returns(
    ep: Episode,
    q: ArrayLike,
    *,
    target: ArrayLike,
    behaviour: ArrayLike,
    lam: float,
    gamma: float,
    method: str = "retrace",
) -> Floats:
    """G_t = R_{t+1} + γ Σ_a π(a|S_{t+1}) Q(S_{t+1}, a) + γ c_{t+1} (G_{t+1} - Q(S_{t+1}, A_{t+1})).

    The episode followed `behaviour`; the returns estimate the action values of `target`. Each
    is (states, actions) probabilities or an action for each state, and c is `cut_coefficients`.
    """
    Q, actions = action_table(ep, "q", q)
    pi, b = checks.policy("target", target, Q.shape), checks.policy("behaviour", behaviour, Q.shape)
    pairs = (ep.states[:-1], actions[: len(ep)])
    cuts = cut_coefficients(pi, b, lam=lam, method=method)[pairs]
    impossible = np.flatnonzero(b[pairs] == 0)
    if len(impossible):
        t = impossible[0]
        raise ValueError(
            f"the episode takes action {actions[t]} in state {ep.states[t]}, "
            f"but behaviour gives that probability 0"
        )
    expected = np.einsum("sa,sa->s", pi, Q)[ep.states]
    if ep.terminated:
        expected[-1] = 0
    gamma = checks.fraction("gamma", gamma)
    cuts = np.append(cuts, 0.0)
    returns: Floats = _DISPATCHER.run(len(ep), ep.rewards, expected, Q[pairs], cuts, gamma)
    return returns


def expected_off_policy_returns(
    mdp: MDP,
    q: ArrayLike,
    *,
    target: ArrayLike,
    behaviour: ArrayLike,
    lam: float,
    gamma: float,
    method: str = "retrace",
) -> Floats:
    """The exact mean of `off_policy_returns` from each state and action, with no step limit."""
    checks.instance("mdp", mdp, MDP, "a td.MDP")
    Q, gamma = mdp.table("q", q, mdp.n_actions), checks.fraction("gamma", gamma)
    pi, b = mdp.policy_table("target", target), mdp.policy_table("behaviour", behaviour)
    if gamma == 1:
        mdp.under(pi).require_ending()
    lam, cuts = checks.fraction("lam", lam), cut_coefficients(pi, b, lam=1, method=method)
    # The chance that a return is cut in each state, from terms that cannot cancel.
    lost = pi * (b == 0) if checks.choice("method", method, METHODS) == 0 else b * (1 - cuts)
    whole = (b > 0) & np.isclose(b * cuts, pi, rtol=1e-15, atol=0)  # b x π/b is π, unrounded.
    passed, reward = lam * np.where(whole, pi, b * cuts), mdp.outcomes.reward
    visits = mdp.visits(gamma, passed.ravel(), (1 - lam) + lam * lost.sum(axis=1))
    # What a return goes on to earn from each state: the estimates where cut, and else the rewards.
    estimates = (pi - passed) * Q
    earned, sizes = (passed * mdp.expected(r).reshape(Q.shape) for r in (reward, abs(reward)))
    onward = visits.total((estimates + earned).sum(axis=1), (abs(estimates) + sizes).sum(axis=1))
    return mdp.expected(reward + gamma * mdp.ahead(onward)).reshape(Q.shape)
