"""A learner's own rules, features, Gymnasium and the further rules, each beside plain Python."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np

import tdlib as td
from benchmarks import batched
from benchmarks.sweeps import ALPHAS, GRID, LAMS, episodes_of
from benchmarks.timing import duration, print_table, ratio, time_in_turns, timed
from tdlib._jit.dispatcher import JIT_DISABLED

sweep = functools.partial(td.sweep, progress=False)


@td.jit_compile
def td_lambda(ep, values, alpha, lam, gamma):
    V, E = np.array(values, dtype=float), np.zeros(len(values))
    for t in range(len(ep)):
        state, next_state = ep.states[t], ep.states[t + 1]
        ended = ep.terminated and t == len(ep) - 1
        delta = ep.rewards[t] + gamma * (0 if ended else V[next_state]) - V[state]
        E *= gamma * lam
        E[state] += 1
        V += alpha * delta * E
    return V


@td.jit_compile
def capped_traces(ep, values, alpha, lam, gamma):
    V, E = values.copy(), np.zeros_like(values)
    for state, reward, next_state, terminal in ep.steps():
        delta = reward + (0 if terminal else gamma * V[next_state]) - V[state]
        E = np.minimum(gamma * lam * E + (np.arange(len(V)) == state), 1.5)
        V = V + alpha * delta * E
    return V


@td.jit_compile
def sarsa(q, traces, state, action, reward, next_state, next_action, terminated, alpha, lam, gamma):
    ahead = 0 if terminated else q[next_state, next_action]
    delta = reward + gamma * ahead - q[state, action]
    traces = gamma * lam * traces
    traces[state, action] += 1
    return q + alpha * delta * traces, traces


def _beside_plain(name: str, study: Callable[[], Any]) -> list[str]:
    start = time.perf_counter()
    study()
    first = time.perf_counter() - start
    warm, result = timed(study, 7)
    token = JIT_DISABLED.set(True)
    plain, expected = timed(study, 1)
    JIT_DISABLED.reset(token)
    np.testing.assert_allclose(result.mean, expected.mean, rtol=1e-6)
    return [name, duration(plain), duration(first), duration(warm), ratio(plain, warm)]


def _studies() -> dict[str, Callable[[], Any]]:
    walk, windy, baird = td.random_walk(19), td.windy_gridworld(), td.baird()
    on_walk = functools.partial(sweep, world=walk, gamma=1)
    on_windy = functools.partial(sweep, world=windy, gamma=1, lam=0.7, runs=20, episodes=100)
    policies = {"features": baird.features, "target": baird.target, "behaviour": baird.behaviour}
    steps, few = np.linspace(1e-5, 1e-4, 8), {"lam": [0, 0.5, 0.9]}
    on_baird = functools.partial(sweep, world=baird, gamma=0.9, values=1, alpha=steps, lam=0.5)
    lams, groups = td.per_state(np.linspace(0, 1, 21)), td.aggregate_features(walk, 5)
    critic = {"critic_alpha": 0.2, "critic_lam": 0.7, "alpha": 0.02}
    return {
        "your TD(λ), 88 settings x 100 runs": lambda: on_walk(td_lambda, **GRID),
        "your capped traces, 33 settings": lambda: on_walk(capped_traces, alpha=ALPHAS, **few),
        "your SARSA(λ) step, windy, 20 runs": lambda: on_windy(sarsa, alpha=0.3),
        "`sarsa_lambda`, the same": lambda: on_windy(td.sarsa_lambda, alpha=0.3),
        "`td_lambda`, α on a schedule": lambda: on_walk(
            td.td_lambda, alpha=lambda k: 0.5 / k, lam=LAMS
        ),
        "`td_lambda`, λ for each state": lambda: on_walk(td.td_lambda, alpha=steps, lam=lams),
        "`counting_td_lambda`": lambda: on_walk(td.counting_td_lambda, power=[0.6, 1], **few),
        "`counting_monte_carlo`": lambda: on_walk(td.counting_monte_carlo, power=LAMS + 0.1),
        "`counting_sarsa_lambda`": lambda: on_windy(td.counting_sarsa_lambda, alpha=0.5, power=0.1),
        "`lstd_lambda`, 5 features": lambda: on_walk(td.lstd_lambda, features=groups, **few),
        "`off_policy_td`, Baird": lambda: on_baird(td.off_policy_td, **policies),
        "`emphatic_td`, Baird": lambda: on_baird(td.emphatic_td, **policies),
        "`actor_critic`, windy": lambda: on_windy(td.actor_critic, **critic, max_steps=300),
    }


def _compare_with_tdlib() -> Iterator[list[str]]:
    on_walk = functools.partial(sweep, world=td.random_walk(19), gamma=1, **GRID)
    windy = td.windy_gridworld()
    on_windy = functools.partial(sweep, world=windy, alpha=0.3, lam=0.7, gamma=1, episodes=100)
    for name, study, rules in (
        ("TD(λ), 88 settings x 100 runs", on_walk, (td_lambda, td.td_lambda)),
        ("SARSA(λ), windy, 100 runs", on_windy, (sarsa, td.sarsa_lambda)),
    ):
        yours, tdlibs = time_in_turns([functools.partial(study, rule) for rule in rules], 9)
        yield [name, duration(yours), duration(tdlibs), f"{yours / tdlibs:.2f}x"]


def _feature_rows() -> Iterator[list[str]]:
    for n_states, width, runs in ((19, 5, 100), (31, 12, 40)):
        walk = td.random_walk(n_states)
        X, truth = td.aggregate_features(walk, width), walk.values(1)
        lengths, table = batched.step_table(episodes_of(walk, runs))
        alphas, lams = (axis.ravel() for axis in np.meshgrid(ALPHAS / 4, LAMS))
        for name, rule in (("TD(λ)", td.td_lambda), ("true online TD(λ)", td.true_online_td)):
            grid: dict[str, Any] = {"lam": LAMS, "alpha": ALPHAS / 4, "runs": runs, "gamma": 1}
            ours, result = timed(functools.partial(sweep, rule, walk, features=X, **grid), 9)
            job = (lengths, table, alphas, lams, X, truth, rule is td.true_online_td)
            theirs, errors = timed(functools.partial(batched.with_features, *job), 3)
            np.testing.assert_allclose(errors / (10 * runs), result.mean.ravel())
            size = f"{name}, {n_states} states, {width} features"
            yield [size, duration(ours), duration(theirs), ratio(theirs, ours)]


def _taxi_rows() -> Iterator[list[str]]:
    env = gym.make(next(name for name in gym.registry if name.startswith("Taxi")))
    for name, rule in (("`sarsa_lambda`", td.sarsa_lambda), ("your SARSA(λ) step", sarsa)):
        settings: dict[str, Any] = {"alpha": 0.3, "lam": 0.7, "gamma": 0.99, "seed": 0}
        learn = functools.partial(td.learn, rule, env, episodes=4000, **settings)
        run = timed(learn, 2)[1]

        def alone(run: td.Learning = run) -> None:
            for seed, ep in enumerate(run.episodes):
                env.reset(seed=seed)
                for action in ep.actions[: len(ep)].tolist():
                    env.step(action)

        ours, theirs = time_in_turns([learn, alone], 3)
        yield [name, duration(ours), duration(theirs), f"{ours / theirs:.2f}x"]


def main() -> None:
    print_table(
        ["Sweep", "plain Python", "first call", "warm", "speed-up"],
        (_beside_plain(*entry) for entry in _studies().items()),
    )
    print_table(["Sweep", "yours, compiled", "tdlib's", "ratio"], _compare_with_tdlib())
    print_table(["88 settings", "`td.sweep`", "batched NumPy", "speed-up"], _feature_rows())
    print_table(["Taxi, 4,000 episodes", "`td.learn`", "environment alone", "ratio"], _taxi_rows())
