"""Truncated λ-returns, dutch traces, and true online TD(λ) against the forward view."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tdlib as td

N_STATES = 5
RULES = [td.true_online_td, td.online_lambda_return]
each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
each_ending = pytest.mark.parametrize("terminated", [True, False])
fractions = st.sampled_from([0.0, 1.0]) | st.floats(0.01, 0.99)
seeds = st.integers(0, 2**32)
LOOP = td.Episode([0, 1, 0, 2], [1, 2, 3])
SETTINGS = {"alpha": 0.5, "lam": 0.5, "gamma": 0.9}


def random_episode(rng, terminated, longest=14):
    steps = rng.integers(1, longest + 1)
    states = rng.integers(N_STATES - 1, size=steps + 1)
    if terminated:
        states[-1] = N_STATES - 1
    return td.Episode(states, rng.normal(size=steps), terminated)


def blend(rewards, estimates, t, horizon, lam, gamma):
    """G^λ_{t:h} as a weighted sum of n-step returns; `estimates[k]` stands for S_k."""

    def n_step(n):
        return sum(gamma**k * rewards[t + k] for k in range(n)) + gamma**n * estimates[t + n]

    last = horizon - t
    shorter = sum((1 - lam) * lam ** (n - 1) * n_step(n) for n in range(1, last))
    return shorter + lam ** (last - 1) * n_step(last)


def by_definition(ep, rewards, start, features, alpha, lam, gamma):
    """The weights after each step: every horizon redoes every update. Also runs on fractions."""
    x = features[ep.states]
    if ep.terminated:
        x[-1] = 0
    history, on_arrival = [start], [None]
    for horizon in range(1, len(ep) + 1):
        on_arrival.append(history[-1] @ x[horizon])
        w = start
        for t in range(horizon):
            w = w + alpha * (blend(rewards, on_arrival, t, horizon, lam, gamma) - w @ x[t]) * x[t]
        history.append(w)
    return np.array(history, dtype=float)


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-10)


@each_ending
@pytest.mark.parametrize("dense", [False, True])
@given(seed=seeds, alpha=fractions, lam=fractions, gamma=fractions)
def test_both_rules_equal_the_definition_at_every_step(terminated, dense, seed, alpha, lam, gamma):
    rng = np.random.default_rng(seed)
    ep, settings = random_episode(rng, terminated), {"alpha": alpha, "lam": lam, "gamma": gamma}
    features = rng.uniform(-0.8, 0.8, (N_STATES, 3)) if dense else np.eye(N_STATES)
    start = rng.normal(size=features.shape[1])
    backward, forward = (
        td.record(rule, ep, start, features=features if dense else None, **settings).values
        for rule in RULES
    )
    expected = by_definition(ep, ep.rewards, start, features, **settings)
    assert_close(backward, forward)
    assert_close(backward, expected)
    assert_close(forward, expected)


@pytest.mark.slow
@pytest.mark.parametrize("dense", [False, True])
def test_rounding_does_not_build_up_over_a_long_episode(dense):
    rng = np.random.default_rng(0)
    ep = td.Episode(rng.integers(N_STATES, size=1501), rng.normal(size=1500), terminated=False)
    features = rng.uniform(-0.5, 0.5, (N_STATES, N_STATES)) if dense else None
    settings = {"alpha": 0.7, "lam": 0.99, "gamma": 0.99, "features": features}
    assert_close(*(td.record(rule, ep, np.ones(N_STATES), **settings).values for rule in RULES))


@each_rule
def test_the_repeated_state_in_exact_fractions(rule):
    half, start = Fraction(1, 2), np.array([Fraction(1), Fraction(2), Fraction(0)])
    exact = by_definition(LOOP, [1, 2, 3], start, np.eye(3, dtype=int), half, half, Fraction(9, 10))
    assert exact[-1].tolist() == [2.6980625, 3.1025, 0]
    assert_close(td.record(rule, LOOP, [1, 2, 0], **SETTINGS).values, exact)


@pytest.mark.parametrize("trace", ["accumulating", "replacing", "dutch"])
def test_no_trace_alone_is_true_online(trace):
    plain = td.td_lambda(LOOP, [1, 2, 0], trace=trace, **SETTINGS)
    assert abs(plain - td.true_online_td(LOOP, [1, 2, 0], **SETTINGS)).max() > 0.05


@each_ending
@pytest.mark.parametrize("rule", [*RULES, td.td_lambda], ids=lambda rule: rule.__name__)
def test_one_hot_features_are_a_table(rule, terminated):
    rng = np.random.default_rng(1)
    for _ in range(20):
        ep, start = random_episode(rng, terminated), rng.normal(size=N_STATES)
        table, linear = (
            td.record(rule, ep, start, features=features, **SETTINGS)
            for features in (None, np.eye(N_STATES))
        )
        assert_close(linear.values, table.values)
        assert_close(linear.traces, table.traces)


@each_ending
@given(seed=seeds, alpha=fractions, gamma=fractions)
def test_lambda_zero_is_td_zero(terminated, seed, alpha, gamma):
    rng = np.random.default_rng(seed)
    ep, start = random_episode(rng, terminated), rng.normal(size=N_STATES)
    assert_close(
        td.true_online_td(ep, start, alpha=alpha, lam=0, gamma=gamma),
        td.n_step_td(ep, start, alpha=alpha, n=1, gamma=gamma),
    )


@given(seed=seeds, alpha=fractions, gamma=fractions)
def test_lambda_one_is_every_visit_monte_carlo(seed, alpha, gamma):
    rng = np.random.default_rng(seed)
    ep, start = random_episode(rng, True), rng.normal(size=N_STATES)
    assert_close(
        td.true_online_td(ep, start, alpha=alpha, lam=1, gamma=gamma),
        td.monte_carlo(ep, start, alpha=alpha, gamma=gamma),
    )


@each_ending
@given(seed=seeds, n=st.integers(1, 16), lam=fractions, gamma=fractions)
def test_truncated_returns_equal_their_definition(terminated, seed, n, lam, gamma):
    rng = np.random.default_rng(seed)
    ep, values = random_episode(rng, terminated), rng.normal(size=N_STATES)
    estimates = values[ep.states]
    estimates[-1] *= not terminated
    expected = [
        blend(ep.rewards, estimates, t, min(t + n, len(ep)), lam, gamma) for t in range(len(ep))
    ]
    assert_close(td.truncated_lambda_returns(ep, values, n=n, lam=lam, gamma=gamma), expected)


@given(seed=seeds, alpha=fractions, lam=fractions, gamma=fractions)
def test_a_dutch_trace_is_what_later_visits_leave_of_each_visit(seed, alpha, lam, gamma):
    ep = random_episode(np.random.default_rng(seed), True)
    visits, expected = ep.states.tolist(), np.zeros((len(ep), N_STATES))
    for t, k in zip(*np.tril_indices(len(ep)), strict=True):
        later = visits[k + 1 : t + 1].count(visits[k])
        expected[t, visits[k]] += (gamma * lam) ** (t - k) * (1 - alpha) ** later
    settings = {"alpha": alpha, "lam": lam, "gamma": gamma}
    assert_close(td.traces(ep, n_states=N_STATES, trace="dutch", **settings), expected)
    assert_close(td.record(td.true_online_td, ep, np.ones(N_STATES), **settings).traces, expected)


@pytest.mark.parametrize(("alpha", "kind"), [(0, "accumulating"), (1, "replacing")])
def test_the_ends_of_the_dutch_trace(alpha, kind):
    ep = td.parse_episode("A A B A C B A")
    assert_close(
        td.traces(ep, lam=0.8, gamma=0.9, trace="dutch", alpha=alpha),
        td.traces(ep, lam=0.8, gamma=0.9, trace=kind),
    )


@each_rule
def test_arguments_and_the_terminal_entry_are_left_alone(rule):
    values = np.array([1.0, 2.0, 99.0])
    assert_close(rule(LOOP, values, **SETTINGS), [2.6980625, 3.1025, 99])
    assert values.tolist() == [1, 2, 99]


@each_rule
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"lam": 1.5}, ValueError, "lam must be"),
        ({"gamma": np.nan}, ValueError, "gamma must be"),
        ({"alpha": -0.1}, ValueError, "alpha must be"),
        ({"alpha": "0.1"}, TypeError, "alpha must be"),
        ({"values": [1, 2]}, ValueError, "state 2 is out of range"),
        ({"features": np.eye(2)}, ValueError, "features covers 2 states"),
        ({"features": np.ones((3, 2))}, ValueError, "one weight for each of the 2 features"),
        ({"features": np.full((3, 3), np.inf)}, ValueError, "features must hold finite"),
    ],
)
def test_bad_input(rule, change, error, message):
    with pytest.raises(error, match=message):
        rule(LOOP, **{"values": [1, 2, 0]} | SETTINGS | change)


def test_a_dutch_trace_needs_a_step_size():
    with pytest.raises(ValueError, match="give alpha"):
        td.traces(LOOP, lam=0.5, gamma=0.9, trace="dutch")


@pytest.mark.parametrize("n", [0, 1.5])
def test_a_truncated_return_needs_a_whole_n(n):
    with pytest.raises(ValueError, match="n must be a whole number"):
        td.truncated_lambda_returns(LOOP, [1, 2, 0], n=n, lam=0.5, gamma=0.9)


@pytest.mark.slow
def test_only_the_quadratic_rule_refuses_a_very_long_episode():
    ep = td.Episode(np.zeros(200_001), np.ones(200_000), terminated=False)
    with pytest.raises(ValueError, match="past the limit"):
        td.online_lambda_return(ep, [0], **SETTINGS)
    assert td.true_online_td(ep, [0], **SETTINGS) == pytest.approx([1 / (1 - 0.9)])
