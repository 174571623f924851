"""A user's rule runs as Python. After `td.jit_compile` it gives Python's result, or raises."""

import functools
import importlib.util
import math
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import tdlib as td
from tdlib.frame.source import listing

WALK = td.random_walk(5, noise=0.3, max_steps=12)
ROOM = td.maze("S..\n.#.\n..G")
FEATURES = np.random.default_rng(0).random((7, 3)) / 2
GRID = {"alpha": [0.05, 0.1, 0.3], "gamma": [0.7, 1], "runs": 3, "episodes": 4}
LAMS = [0, 0.6, 1]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def assert_compiled_matches_python(rule, world=WALK, rtol=1e-12, **settings):
    expected = td.sweep(rule, world, **GRID | settings)
    actual = td.sweep(td.jit_compile(rule), world, **GRID | settings)
    assert np.isfinite(expected.curves).any() and len(np.unique(expected.curves)) > 1
    np.testing.assert_allclose(actual.curves, expected.curves, rtol=rtol)


def with_arrays(ep, values, alpha, lam, gamma):
    V = np.array(values, dtype=float)
    E = np.zeros(len(values))
    for t in range(len(ep)):
        ended = ep.terminated and t == len(ep) - 1
        delta = ep.rewards[t] + gamma * (0 if ended else V[ep.states[t + 1]]) - V[ep.states[t]]
        E = gamma * lam * E
        E[ep.states[t]] += 1
        V += alpha / (t + 1) * delta * E
    return V


def increment_up_to(trace, *, maximum=2.0):
    return min(trace + 1, maximum)


def with_a_branch_and_a_helper(ep, values, alpha, lam, gamma):
    V = values.copy()
    E = np.zeros_like(values)
    for state, reward, next_state, terminal in ep.steps():
        delta = reward + (0 if terminal else gamma * V[next_state]) - V[state]
        E[state] = increment_up_to(E[state])
        for s in reversed(range(len(V))):
            V[s] += alpha * math.tanh(delta) * E[s]
            E[s] *= gamma * lam
    return V


def with_powers_and_tdlib(ep, values, alpha, lam, gamma):
    G = td.lambda_returns(ep, values, lam=lam, gamma=gamma)
    for t, state in enumerate(ep.states[:-1].tolist()):
        values[state] += alpha * sum(gamma**k for k in range(t + 1)) ** -1 * (G[t] - values[state])
    return values


def with_other_idioms(ep, values, alpha, lam, gamma):
    V = values.astype(float)
    for t, reward in enumerate(ep.rewards, start=1):
        continues = float(t < len(ep))
        V[ep.states[t - 1]] += alpha * (reward + continues * gamma * lam * V[ep.states[t]])
    for state, reward, _, _ in reversed(ep.steps()):
        V[state] += alpha * reward
    return V


def with_features(ep, values, alpha, lam, gamma, features):
    for state, reward, next_state, terminal in ep.steps():
        delta = reward + gamma * (1 - terminal) * np.dot(values, features[next_state])
        values = values + alpha * lam * (delta - features[state] @ values) * features[state]
    return values


def with_conversions(ep, values, alpha, lam, gamma):
    V = np.asarray(values, dtype=float)
    states = np.array(ep.states)
    counts = np.zeros(len(V), dtype=int)
    is_seen = np.zeros(len(V), dtype=bool)
    G = td.monte_carlo_returns(ep, V, gamma=gamma)
    for t, (_, _, _, terminal) in enumerate(ep.steps()):
        counts[states[t]] += 1
        error = np.clip(G[t] - V[states[t]], -1, 1) * (1 - float(terminal) * lam)
        V[states[t]] += 0 if is_seen[states[t]] else alpha * error / pow(counts[states[t]], 2)
        is_seen[states[t]] = True
    return V


def with_overlapping_slices(ep, values, alpha, lam, gamma):
    values[ep.states[0]] += alpha * lam * ep.rewards[-1]
    values[1:] += values[:-1]
    values += values[::-1]
    head = values[:-1]
    values[1:] += head
    return values * gamma / 16


@pytest.mark.parametrize(
    ("rule", "settings", "is_simd"),
    [
        (with_arrays, {}, True),
        (with_overlapping_slices, {}, False),
        slow(with_arrays, {"alpha": [0.1, lambda k: 1 / k]}, True),
        slow(with_a_branch_and_a_helper, {}, False),
        slow(with_powers_and_tdlib, {}, False),
        slow(with_conversions, {}, False),
        slow(with_other_idioms, {}, True),
        slow(with_features, {"features": FEATURES}, True),
    ],
)
def test_a_prediction_rule_compiles(compiled_calls, rule, settings, is_simd):
    assert_compiled_matches_python(rule, lam=LAMS, **settings)
    assert ("learn_batch", is_simd) in compiled_calls


def sarsa_step(q, traces, state, action, reward, next_state, next_action, ended, alpha, gamma):
    delta = reward + (0 if ended else gamma * q[next_state, next_action]) - q[state, action]
    traces = gamma * 0.5 * traces
    traces[state, action] += 1
    return q + alpha * delta * traces, traces


def retains_old_tables(q, traces, state, action, reward, next_state, _, ended, alpha, gamma):
    old_traces = traces
    old_row = q[state]
    traces = gamma * traces
    traces[state, action] += 1
    q = q + alpha * reward * (traces - old_traces)
    q[state, action] += alpha * old_row[action] / 2
    return q, traces


def returns_both_from_one(q, traces, state, action, reward, next_state, _, ended, alpha, gamma):
    traces[state, action] += 1
    return q + alpha * reward * traces, gamma * traces + q / 100


def whole_episode(ep, q, alpha, gamma):
    for t in range(len(ep)):
        q[ep.states[t], ep.actions[t]] += alpha * gamma * ep.rewards[t]
    return q


@pytest.mark.parametrize(
    "rule", [sarsa_step, *map(slow, [retains_old_tables, returns_both_from_one, whole_episode])]
)
def test_a_control_rule_compiles(compiled_calls, rule):
    assert_compiled_matches_python(rule, ROOM, rtol=0, max_steps=40)
    assert ("run_episodes", False) in compiled_calls


@pytest.mark.parametrize("world", [ROOM, gym.make("FrozenLake-v1")], ids=["maze", "gymnasium"])
def test_learning_is_the_same_compiled(compiled_calls, world):
    settings = {"episodes": 40, "q": 1, "alpha": 0.3, "gamma": 0.9}
    generators = [np.random.default_rng(0), np.random.default_rng(0)]
    expected = td.learn(sarsa_step, world, seed=generators[0], **settings)
    assert not compiled_calls
    actual = td.learn(td.jit_compile(sarsa_step), world, seed=generators[1], **settings)
    assert actual.episodes == expected.episodes and (actual.q == expected.q).all()
    assert compiled_calls and generators[0].random() == generators[1].random()


def test_an_environment_that_ignores_its_seed_is_named():
    rng = np.random.default_rng(0)
    env = gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda _: rng.random())
    with pytest.raises(td.JitError, match="two runs from one seed differ"):
        td.learn(td.jit_compile(sarsa_step), env, episodes=3, seed=0, alpha=0.3, gamma=0.9)


def test_a_rule_and_a_measure_run_as_python_however_long_the_sweep(compiled_calls):
    td.sweep(with_arrays, WALK, lam=LAMS, **GRID)
    td.sweep(sarsa_step, ROOM, **GRID)
    assert {name for name, _ in compiled_calls} <= {"sample"}
    tables = []
    td.sweep(td.td_lambda, WALK, lam=0.5, measure=lambda V: tables.append(V) or 0, **GRID)
    assert len(tables) == 3 * 2 * 3 * 4


def inverts_a_bool(q, traces, state, action, reward, next_state, next_action, ended, alpha, gamma):
    target = reward + gamma * q[next_state, next_action] * ~ended
    q[state, action] += alpha * (target - q[state, action])
    return q, traces


def masks_bits(ep, values, alpha, gamma):
    visited = 0
    for state, _, _, _ in ep.steps():
        bit = 1 << state
        values[state] += 0 if visited & bit else alpha
        visited |= bit
    return values


def adds_comparisons(ep, values, alpha, gamma):
    count = (values[1] >= 0) + (values[2] >= 0)
    return values + alpha * count


def sorts_ties(ep, values, alpha, gamma):
    order = np.argsort(values)
    values[order[3]] += alpha
    return values


def rounds_in_float32(ep, values, alpha, gamma):
    values[1] += alpha
    step = np.float32(0.1) * (np.float32(ep.rewards[-1]) * 0.3)
    return values + alpha * step


def shifts_through_an_alias(ep, values, alpha, gamma):
    values[1] += alpha
    tail = values[1:]
    head = values[:-1]
    tail += head
    return values


def uses_a_dictionary_of_lists(ep, values, alpha, gamma):
    visits = {}
    visits.setdefault(ep.states[0], []).append("first")
    return values


def overflows_in_a_later_run(ep, values, alpha, gamma):
    values[1] += alpha
    scale = 2 ** (70 if ep.rewards[-1] == LATER_REWARD else 1)
    return values * scale / scale


def triples_in_a_later_run(ep, values, alpha, gamma):
    power = 1
    for _ in range(50 if ep.rewards[-1] == LATER_REWARD else 1):
        power *= 3
    return values + alpha * (power > 0)


def broadcasts(q, traces, state, action, reward, next_state, next_action, ended, alpha, gamma):
    return q + alpha * np.ones((len(q), 1)), traces


def indexes_flat(ep, values, alpha, gamma):
    values.flat[1] = alpha
    return values


def calls_another_tdlib_function(ep, values, alpha, gamma):
    return values + alpha * td.traces(ep, n_states=7, lam=0.5, gamma=gamma)[-1]


def find_later_reward():
    rewards = []
    td.sweep(lambda ep, V, gamma: rewards.append(ep.rewards[-1]) or V, WALK, gamma=1, runs=3)
    return rewards[20]


LATER_REWARD = find_later_reward()


@pytest.mark.parametrize(
    ("rule", "world", "line"),
    [
        (inverts_a_bool, ROOM, "* ~ended"),
        (adds_comparisons, WALK, "count = (values"),
        (sorts_ties, WALK, "order = np.argsort"),
        (rounds_in_float32, WALK, "step = np.float32"),
        (indexes_flat, WALK, "values.flat[1]"),
        (calls_another_tdlib_function, WALK, "td.traces("),
        slow(triples_in_a_later_run, WALK, "power *= 3"),
        slow(broadcasts, td.maze("SG"), "return q + alpha"),
        slow(masks_bits, td.random_walk(99), "bit = 1 << state"),
        slow(shifts_through_an_alias, WALK, "tail += head"),
        slow(uses_a_dictionary_of_lists, WALK, "visits"),
        slow(overflows_in_a_later_run, WALK, "scale = 2 **"),
    ],
)
def test_what_numba_would_compute_otherwise_raises_with_its_line(rule, world, line):
    settings = {"alpha": [0, 0.1], "gamma": 0.4, "runs": 3}
    assert np.isfinite(td.sweep(rule, world, **settings).mean).all()
    for _ in range(2):
        with pytest.raises(td.JitError, match=rf"line \d+, in {rule.__name__}: ") as raised:
            td.sweep(td.jit_compile(rule), world, **settings)
        assert line in str(raised.value)


@pytest.mark.slow
def test_agreement_at_alpha_zero_or_in_another_world_proves_nothing():
    compiled = td.jit_compile(rounds_in_float32)
    td.sweep(compiled, WALK, alpha=0, gamma=1, runs=2)
    td.sweep(compiled, td.random_walk(5, left=0, right=0), alpha=0.1, gamma=1, runs=2)
    with pytest.raises(td.JitError, match="other numbers than Python"):
        td.sweep(compiled, WALK, alpha=0.1, gamma=1, runs=2)


def takes_a_logarithm(ep, values, alpha, gamma):
    return values + alpha * math.log(0.0 if ep.rewards[-1] == LATER_REWARD else 2.0)


def reads_an_unbound_variable(ep, values, alpha, gamma):
    if ep.rewards[-1] > 100:
        bonus = 1.0
    return values + alpha * bonus


def indexes_past_the_end(ep, values, alpha, gamma):
    values[100 if ep.rewards[-1] == LATER_REWARD else 1] += alpha
    return values


@pytest.mark.parametrize(
    ("rule", "error_type"),
    [
        (reads_an_unbound_variable, UnboundLocalError),
        (indexes_past_the_end, IndexError),
        slow(takes_a_logarithm, ValueError),
    ],
)
def test_pythons_own_error_is_raised(rule, error_type):
    with pytest.raises(error_type) as expected:
        td.sweep(rule, WALK, alpha=0.1, gamma=1, runs=3)
    with pytest.raises(error_type) as actual:
        td.sweep(td.jit_compile(rule), WALK, alpha=0.1, gamma=1, runs=3)
    assert str(actual.value) == str(expected.value)


SCALES = np.ones(1)
CONFIG = SimpleNamespace(scale=1.0)


def reads_globals(ep, values, alpha, gamma):
    return values + alpha * SCALES[0] * CONFIG.scale * ep.rewards[-1]


@pytest.mark.slow
def test_globals_are_copied_when_jit_compile_is_called(monkeypatch):
    monkeypatch.setitem(globals(), "SCALES", np.ones(1))
    original = td.sweep(reads_globals, WALK, **GRID).curves
    compiled = td.jit_compile(reads_globals)
    SCALES[0] = 3
    monkeypatch.setitem(globals(), "SCALES", SCALES.copy())
    monkeypatch.setattr(CONFIG, "scale", 0.1)
    assert (td.sweep(compiled, WALK, **GRID).curves == original).all()
    assert (td.sweep(reads_globals, WALK, **GRID).curves != original).all()
    assert_compiled_matches_python(reads_globals)


def test_a_side_effect_happens_once_an_episode_and_cannot_be_compiled(capsys):
    calls = []
    total = 0

    def appends(ep, values, gamma):
        calls.append(1)
        return values

    def assigns(ep, values, gamma):
        nonlocal total
        total += 1
        return values

    def prints(ep, values, gamma):
        print("x", end="")
        return values

    def draws(ep, values, gamma):
        return values + np.random.random()  # noqa: NPY002

    for rule, line in [
        (appends, "calls.app"),
        (assigns, "total +="),
        (prints, "print"),
        (draws, "np.r"),
    ]:
        td.sweep(rule, WALK, gamma=1, runs=3, episodes=2)
        with pytest.raises(td.JitError, match="cannot be compiled") as raised:
            td.jit_compile(rule)
        assert line in str(raised.value).splitlines()[1]
        assert raised.value._render_traceback_() == [f"JitError: {raised.value}"]
    assert (len(calls), total, capsys.readouterr().out) == (6, 6, "x" * 6)


class CallableRule:
    def __call__(self, ep, values, gamma):
        return values


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (CallableRule(), "needs a function"),
        (lambda ep, values, **settings: values, r"\*\* parameter"),
        (lambda ep, values, gamma: undefined, "undefined is not defined yet"),  # noqa: F821
        (lambda ep, values, gamma, seen=[]: values, "a default value"),
    ],
)
def test_jit_compile_names_what_it_refuses(rule, cause):
    with pytest.raises(td.JitError, match=cause):
        td.jit_compile(rule)


def test_a_setting_that_cannot_be_compiled_is_named():
    compiled = td.jit_compile(lambda ep, values, gamma, decay: values)
    with pytest.raises(td.JitError, match=r"decay=.* is not a number"):
        td.sweep(compiled, WALK, gamma=1, decay={"rate": 1})


def test_a_partial_or_builtin_rule_may_be_passed_to_jit_compile():
    assert td.jit_compile(td.td_lambda) is td.td_lambda
    assert_compiled_matches_python(functools.partial(with_arrays, lam=0.6))


@pytest.mark.slow
def test_a_rule_without_source_compiles_from_its_bytecode():
    scope = {"np": np}
    exec(listing(td.td_lambda), scope)
    assert_compiled_matches_python(scope["td_lambda"], lam=LAMS, trace=["replacing", "dutch"])


@pytest.mark.slow
def test_a_source_file_edited_after_import_is_ignored(tmp_path):
    source = "def rule(ep, V, alpha, gamma):\n    return V + alpha * ep.rewards[-1] * {}\n"
    path = tmp_path / "mine.py"
    path.write_text(source.format(2))
    spec = importlib.util.spec_from_file_location("mine", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    path.write_text(source.format(3))
    assert_compiled_matches_python(module.rule)
