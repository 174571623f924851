"""`td.record` gives a rule's own variables, or says how to name them."""

import numpy as np
import pytest

import tdlib as td
from tdlib.frame.source import listing

EP = td.Episode([0, 1, 0, 2], [1, 2, 3], actions=[0, 1, 0])
V = [1, 2, 0]
EXPECTED_TRACES = [[1, 0, 0], [0.5, 1, 0], [1.25, 0.5, 0]]
TEMPLATE = """
def rule(ep, values):
    V = values.copy()
    {current} = np.zeros(3)
    for state, reward, next_state, terminal in ep.steps():
        old_values = V.copy()
        {previous} = {current}.copy()
        {error} = reward + (0 if terminal else V[next_state]) - V[state]
        {current} = 0.5 * {previous}
        {current}[state] += 1
        V += 0.5 * {error} * {current}
    return V
"""


def make_rule(current, previous="old_trace", error="delta"):
    scope = {"np": np}
    exec(TEMPLATE.format(current=current, previous=previous, error=error), scope)
    return scope["rule"]


@pytest.mark.parametrize("name", ["E", "z", "traces"])
def test_a_stale_copy_is_not_taken_for_the_traces_or_the_values(name):
    record = td.record(make_rule(name), EP, V)
    assert record.traces.tolist() == EXPECTED_TRACES
    assert record.errors.tolist() == [2, 2, 0.5]
    assert record.values[:3].tolist() == [[1, 2, 0], [2, 2, 0], [2.5, 3, 0]]


@pytest.mark.parametrize(("current", "previous"), [("e_t", "old"), ("new", "E"), ("z", "E")])
def test_traces_under_another_name_must_be_named(current, previous):
    rule = make_rule(current, previous)
    with pytest.raises(ValueError, match=f"{current}.*trace_variable="):
        td.record(rule, EP, V)
    assert td.record(rule, EP, V, trace_variable=current).traces.tolist() == EXPECTED_TRACES
    assert not td.record(rule, EP, V, trace_variable=False).traces.any()
    with pytest.raises(ValueError, match="trace_variable="):
        td.record(rule, EP, V, trace_variable="misspelled")


def test_an_error_under_another_name_is_nan_until_it_is_named():
    rule = make_rule("E", error="surprise")
    assert np.isnan(td.record(rule, EP, V).errors).all()
    assert td.record(rule, EP, V, error_variable="surprise").errors.tolist() == [2, 2, 0.5]
    with pytest.raises(ValueError, match="'delta' is not a number"):
        td.record(rule, EP, V, error_variable="delta")


def test_two_different_errors_are_not_guessed_between():
    def rule(ep, values):
        for state, reward, _, _ in ep.steps():
            error = reward - values[state]
            delta = 0.5 * error
            values[state] += delta
        return values

    with pytest.raises(ValueError, match=r"delta, error .*error_variable="):
        td.record(rule, EP, V)
    record = td.record(rule, EP, V, error_variable="error")
    assert record.errors.tolist() == [0, 0, 2] and not record.traces.any()


def test_a_one_step_rule_gives_the_traces_that_it_returns():
    def rule(q, e_t, state, action, reward, next_state, next_action, terminated):
        traces = e_t.copy()
        e_t = 0.5 * traces
        e_t[state, action] += 1
        return q + reward * e_t, e_t

    assert td.record(rule, EP, np.zeros((3, 2))).traces.sum(axis=2).tolist() == EXPECTED_TRACES


def test_traces_in_a_list_are_recorded_and_in_a_dictionary_refused():
    def rule(ep, values, make_traces):
        E = make_traces()
        for state, reward, _, _ in ep.steps():
            for s in range(3):
                E[s] = 0.5 * E[s] + (s == state)
                values[s] += reward * E[s]
        return values

    assert td.record(rule, EP, V, make_traces=lambda: [0] * 3).traces.tolist() == EXPECTED_TRACES
    with pytest.raises(ValueError, match="variable E of rule must be a float array"):
        td.record(rule, EP, V, make_traces=lambda: dict.fromkeys(range(3), 0))


def test_a_skipped_step_has_no_error_and_a_backward_loop_is_refused():
    def first_visit(ep, values, order):
        for t in order(range(len(ep))):
            if ep.states[t] in ep.states[:t]:
                continue
            error = ep.rewards[t:].sum() - values[ep.states[t]]
            values[ep.states[t]] += error
        return values

    np.testing.assert_equal(td.record(first_visit, EP, V, order=iter).errors, [5, 3, np.nan])
    with pytest.raises(ValueError, match="backwards"):
        td.record(first_visit, EP, V, order=reversed)


def test_a_rule_without_a_loop_is_refused():
    with pytest.raises(ValueError, match="one turn for each step"):
        td.record(lambda ep, values: values + 1, EP, V)


@pytest.mark.parametrize(
    ("rule", "settings", "shape"),
    [
        (td.monte_carlo, {}, 5),
        (td.n_step_td, {"n": 3}, 5),
        (td.offline_lambda_return, {"lam": 0.6}, 5),
        (td.td_lambda, {"lam": 0.6, "trace": "replacing"}, 5),
        (td.true_online_td, {"lam": 0.6}, 5),
        (td.online_lambda_return, {"lam": 0.6}, 5),
        (td.sarsa_lambda, {"lam": 0.6}, (5, 2)),
        (td.watkins_q_lambda, {"lam": 0.6}, (5, 2)),
        (td.true_online_sarsa, {"lam": 0.6}, (5, 2)),
    ],
)
def test_a_pasted_listing_is_recorded_as_tdlibs_rule_is(rule, settings, shape):
    scope = {"np": np}
    exec(listing(rule), scope)
    table = np.random.default_rng(0).normal(size=shape)
    settings = {"alpha": 0.2, "gamma": 0.9, **settings}
    expected = td.record(rule, EP, table, **settings)
    actual = td.record(scope[rule.__wrapped__.__name__], EP, table, **settings)
    assert (expected.values[-1] == rule(EP, table, **settings)).all() and expected.errors.any()
    np.testing.assert_equal(vars(actual), vars(expected))
