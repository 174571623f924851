"""tdlib's own rules compile by themselves, so each must give just what its Python form gives."""

from collections import namedtuple

import gymnasium as gym
import numba
import numpy as np
import pytest
from numba.core.cpu import CPUContext

import tdlib as td
from tdlib._jit import dispatcher, overloads

WALK = td.random_walk(5, noise=0.3, max_steps=12)
ROOM = td.maze("S..\n.#.\n..G")
CAR = td.mountain_car(tilings=2, tiles=4, max_steps=2000)
BAIRD = td.baird()
FEATURES = np.random.default_rng(0).random((7, 3)) / 2
LAMS = [0, 0.6, 1]
TRACES = ["accumulating", "replacing", "dutch"]
UPDATES = ["summed", "sequential"]
ALPHAS = {"alpha": [0.05, 0.1, 0.3]}
PER_STATE = {"lam": [0.5, td.per_state(np.arange(7) / 7)], **ALPHAS}
LINEAR = {"lam": LAMS, "features": FEATURES, **ALPHAS}
OFF_POLICY = {"features": BAIRD.features, "target": BAIRD.target, "behaviour": BAIRD.behaviour}
OFF_POLICY |= {"alpha": [1e-5, 1e-4], "lam": 0.5, "gamma": 0.9}
ACTOR = {"lam": 0.7, "critic_alpha": 0.2, "critic_lam": 0.4}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def run_in_python(function, *arguments, **keywords):
    token = dispatcher.JIT_DISABLED.set(True)
    try:
        return function(*arguments, **keywords)
    finally:
        dispatcher.JIT_DISABLED.reset(token)


def assert_sweep_matches_python(rule, world, rtol=0.0, **settings):
    settings = {"gamma": [0.7, 1], "runs": 3, "episodes": 4} | settings
    expected = run_in_python(td.sweep, rule, world, **settings)
    actual = td.sweep(rule, world, **settings)
    assert np.isfinite(expected.curves).any() and len(np.unique(expected.curves)) > 1
    np.testing.assert_allclose(actual.curves, expected.curves, rtol=rtol)
    np.testing.assert_allclose(actual.stderr, expected.stderr, rtol=1e3 * rtol)
    assert (actual.diverged_runs == expected.diverged_runs).all()


def invert(episode_number):
    return 1 / episode_number


@pytest.mark.parametrize(
    ("rule", "world", "settings"),
    [
        (td.td_lambda, WALK, {"lam": LAMS, "trace": TRACES, "updates": ["online", "summed"]}),
        (td.td_lambda, WALK, {"lam": 1, "alpha": [0.1, 1e200]}),
        (td.td_lambda, WALK, {"lam": LAMS, "alpha": [0.1, invert], "measure": lambda V: V[3]}),
        (td.true_online_td, WALK, {"lam": LAMS}),
        (td.offline_lambda_return, WALK, {"lam": LAMS, "updates": UPDATES}),
        (td.n_step_td, WALK, {"n": [1, 3, 100]}),
        slow(td.online_lambda_return, WALK, {"lam": LAMS}),
        slow(td.monte_carlo, WALK, {"visits": ["first", "Every"], "updates": UPDATES}),
        slow(td.td_lambda, WALK, {**LINEAR, "trace": TRACES}),
        slow(td.true_online_td, WALK, LINEAR),
        slow(td.online_lambda_return, WALK, LINEAR),
        slow(td.td_lambda, WALK, {**PER_STATE, "trace": TRACES}),
        slow(td.td_lambda, WALK, {**PER_STATE, "features": FEATURES}),
        slow(td.true_online_td, WALK, PER_STATE),
        slow(td.offline_lambda_return, WALK, {**PER_STATE, "updates": UPDATES}),
        slow(td.off_policy_td, BAIRD, OFF_POLICY),
        slow(td.emphatic_td, BAIRD, OFF_POLICY),
    ],
)
def test_prediction_rules_run_in_vectors_to_the_last_bit(compiled_calls, rule, world, settings):
    rtol = 1e-12 if "features" in settings else 0.0
    assert_sweep_matches_python(rule, world, rtol, **ALPHAS | settings, values=0.2)
    assert ("learn_batch", True) in compiled_calls


@pytest.mark.parametrize(
    ("rule", "settings"),
    [
        (td.counting_td_lambda, {"lam": 0.5, "power": [0.5, 1], "alpha": [1, invert]}),
        slow(td.counting_monte_carlo, {"power": [0.5, 1]}),
        slow(td.lstd_lambda, {"lam": [0, 0.5], "features": td.aggregate_features(WALK, 2)}),
    ],
)
def test_prediction_rules_with_state_compile(compiled_calls, rule, settings):
    assert_sweep_matches_python(rule, WALK, 1e-10, **settings)
    assert ("learn_batch", False) in compiled_calls


@pytest.mark.parametrize(
    ("rule", "world", "settings"),
    [
        (td.sarsa_lambda, ROOM, {"lam": 0.6, "trace": TRACES, "epsilon": [0.1, invert]}),
        (td.sarsa_lambda, ROOM, {"lam": 1, "alpha": [invert, 1e200], "measure": np.sum}),
        (td.watkins_q_lambda, ROOM, {"lam": 0.6}),
        slow(td.true_online_sarsa, ROOM, {"lam": 0.6}),
        slow(td.n_step_sarsa, ROOM, {"n": [1, 4], "max_steps": 9}),
        slow(td.counting_sarsa_lambda, ROOM, {"lam": 0.5}),
        slow(td.actor_critic, ROOM, ACTOR),
        slow(td.sarsa_lambda, CAR, {"lam": 0.6, "runs": 2, "trace": TRACES, "alpha": 0.1}),
        slow(td.watkins_q_lambda, CAR, {"lam": 0.6, "runs": 2}),
        slow(td.true_online_sarsa, CAR, {"lam": 0.6, "runs": 2}),
    ],
)
def test_control_rules_compile_to_the_last_bit(compiled_calls, rule, world, settings):
    assert_sweep_matches_python(rule, world, **ALPHAS | settings)
    assert ("run_episodes", False) in compiled_calls


@pytest.mark.parametrize(
    ("function", "settings"),
    [
        (td.lambda_returns, {"lam": 0.6}),
        (td.td_errors, {}),
        (td.td_lambda, {"alpha": 0.1, "lam": 0.6, "trace": "replacing"}),
        slow(td.n_step_returns, {"n": 7}),
        slow(td.truncated_lambda_returns, {"n": 7, "lam": 0.6}),
        slow(td.lambda_returns, {"lam": td.per_state([0, 0.2, 0.4, 0.6, 1])}),
        slow(td.sarsa_lambda, {"alpha": 0.1, "lam": 0.6}),
        slow(td.true_online_sarsa, {"alpha": 0.1, "lam": 0.6}),
        slow(td.n_step_sarsa, {"alpha": 0.1, "n": 3}),
    ],
)
def test_a_direct_call_compiles_to_the_last_bit(compiled_calls, function, settings):
    rng = np.random.default_rng(0)
    ep = td.Episode(rng.integers(5, size=501), rng.normal(size=500), False, [1, 0, 1] * 167)
    table = rng.normal(size=(5, 2) if "sarsa" in function.__name__ else 5)
    expected = run_in_python(function, ep, table, gamma=0.9, **settings)
    assert not compiled_calls
    assert (function(ep, table, gamma=0.9, **settings) == expected).all()
    assert len(compiled_calls) == 1


@pytest.mark.parametrize("world", [ROOM, gym.make("FrozenLake-v1")], ids=["maze", "gymnasium"])
def test_learning_is_the_same_when_compiling_starts_part_way(monkeypatch, world):
    settings = {"episodes": 40, "seed": 0, "q": 1, "alpha": 0.3, "lam": 0.5, "gamma": 0.9}
    expected = run_in_python(td.learn, td.sarsa_lambda, world, **settings)
    decisions = iter([False] * 10 + [True] * 30)
    monkeypatch.setattr(dispatcher.Dispatcher, "should_compile", lambda *_: next(decisions))
    actual = td.learn(td.sarsa_lambda, world, **settings)
    assert actual.episodes == expected.episodes and (actual.q == expected.q).all()
    assert list(decisions) == []


def test_compiling_starts_when_the_counted_work_passes_the_threshold(monkeypatch):
    monkeypatch.setattr(dispatcher, "LOAD_THRESHOLD", np.inf)
    double = dispatcher.Dispatcher(lambda x: 2 * x)
    work = dispatcher.COMPILE_THRESHOLD / 10
    for _ in range(6):
        assert not double.should_compile(work)
        assert double.run(work, 3) == 6
    assert double.should_compile(work)


def test_numbas_private_option_is_still_there():
    assert overloads.NO_REFERENCE_COUNTING, "results are unaffected, but sampling is much slower"


def test_a_users_own_numba_code_is_unaffected(compiled_calls):
    td.sweep(td.td_lambda, WALK, lam=0.5, alpha=0.1, gamma=1, runs=1)
    point = namedtuple("Point", "step reset steps")(1, 2, 4)
    assert numba.njit(lambda p: p.step + p.reset + p.steps + len(p))(point) == 10
    assert all("tdlib" not in str(getattr(v, "__module__", "")) for v in vars(CPUContext).values())
