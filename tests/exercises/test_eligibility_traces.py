from collections import defaultdict

import numpy as np
import pytest

import tdlib as td
from tdlib.exercises import check
from tdlib.exercises import eligibility_traces as lesson
from tdlib.exercises.checking import mistakes, trying_out

pytestmark = pytest.mark.usefixtures("without_search")


def decay_then_add(traces, state, lam, gamma):
    new = gamma * lam * traces
    new[state] += 1
    return new


def as_a_list(traces, state, lam, gamma):
    return [gamma * lam * e + (s == state) for s, e in enumerate(traces)]


def with_the_identity(e, s, lam, gamma):
    return np.eye(len(e))[s] + e * lam * gamma


def forgets_gamma(traces, state, lam, gamma):
    return [lam * e + (s == state) for s, e in enumerate(traces)]


def forgets_lambda(traces, state, lam, gamma):
    return [gamma * e + (s == state) for s, e in enumerate(traces)]


def adds_first(traces, state, lam, gamma):
    new = traces.copy()
    new[state] += 1
    return new * gamma * lam


def sets_to_one(traces, state, lam, gamma):
    new = gamma * lam * traces
    new[state] = 1
    return new


def into_integers(traces, state, lam, gamma):
    new = np.array([0] * len(traces))
    for s in range(len(traces)):
        new[s] = gamma * lam * traces[s]
    new[state] += 1
    return new


def touches_one_trace(traces, state, lam, gamma):
    new = traces.copy()
    new[state] = gamma * lam * new[state] + 1
    return new


def in_place(traces, state, lam, gamma):
    traces *= gamma * lam
    traces[state] += 1
    return traces


def td_error(ep, V, t, gamma):
    ended = ep.terminated and t + 1 == len(ep)
    return ep.rewards[t] + gamma * (0 if ended else V[ep.states[t + 1]]) - V[ep.states[t]]


def built_on(update, error=td_error):
    def td_lambda(ep, values, alpha, lam, gamma):
        V, E = values.copy(), np.zeros(len(values))
        for t in range(len(ep)):
            E = np.array(update(E, ep.states[t], lam, gamma))
            V += alpha * error(ep, V, t, gamma) * E
        return V

    return td_lambda


def decays_last(ep, values, *, gamma, lam, alpha):
    V, E = list(values), defaultdict(float)
    for t, state in enumerate(ep.states[:-1]):
        delta = td_error(ep, V, t, gamma)
        E[state] += 1
        for s in E:
            V[s] += alpha * delta * E[s]
            E[s] *= gamma * lam
    return V


def without_traces(ep, values, alpha, lam, gamma):
    V = np.array(values)
    if ep.terminated:
        V[ep.states[-1]] = 0
    for k in range(len(ep)):
        delta = ep.rewards[k] + gamma * V[ep.states[k + 1]] - V[ep.states[k]]
        for t in range(k + 1):
            V[ep.states[t]] += alpha * delta * (gamma * lam) ** (k - t)
    return V


def error_ignoring_the_end(ep, V, t, gamma):
    return ep.rewards[t] + gamma * V[ep.states[t + 1]] - V[ep.states[t]]


def error_ending_at_zero(ep, V, t, gamma):
    future = gamma * V[ep.states[t + 1]] if t < len(ep) - 1 else 0
    return ep.rewards[t] + future - V[ep.states[t]]


def updates_one_state(ep, values, alpha, lam, gamma):
    V, E = values.copy(), np.zeros(len(values))
    for t, s in enumerate(ep.states[:-1]):
        E = decay_then_add(E, s, lam, gamma)
        V[s] += alpha * td_error(ep, V, t, gamma) * E[s]
    return V


def errors_up_front(ep, values, alpha, lam, gamma):
    E = td.traces(ep, n_states=len(values), lam=lam, gamma=gamma)
    return values + alpha * td.td_errors(ep, values, gamma=gamma) @ E


def learn(ep, V, E, alpha, lam, gamma):
    for t in range(len(ep)):
        in_place(E, ep.states[t], lam, gamma)
        V += alpha * td_error(ep, V, t, gamma) * E
    return V


SHARED_TRACES = np.zeros(100)


def keeps_its_traces(ep, values, alpha, lam, gamma):
    return learn(ep, values.copy(), SHARED_TRACES[: len(values)], alpha, lam, gamma)


def slices_for_a_copy(ep, values, alpha, lam, gamma):
    return learn(ep, values[:], np.zeros(len(values)), alpha, lam, gamma)


def error_trusting_terminated(ep, V, t, gamma):
    future = 0 if ep.terminated else gamma * V[ep.states[t + 1]]
    return ep.rewards[t] + future - V[ep.states[t]]


def error_for_each_state(ep, V, t, gamma):
    return td_error(ep, V, t, gamma) + V[ep.states[t]] - V


def returns_in_the_loop(ep, values, alpha, lam, gamma):
    V, E = values.copy(), np.zeros(len(values))
    for t in range(len(ep)):
        E = decay_then_add(E, ep.states[t], lam, gamma)
        V += alpha * td_error(ep, V, t, gamma) * E
        return V


def stops_a_step_early(ep, values, alpha, lam, gamma):
    V, E = values.copy(), np.zeros(len(values))
    for t in range(len(ep) - 1):
        E = decay_then_add(E, ep.states[t], lam, gamma)
        V += alpha * td_error(ep, V, t, gamma) * E
    return V


SLIPS = [
    (lesson.NEVER_FADES, lambda traces, state, lam, gamma: decay_then_add(traces, state, 1, 1)),
    (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, forgets_gamma),
    (mistakes.GAMMA_FOR_GAMMA_LAMBDA, forgets_lambda),
    (mistakes.ADDS_BEFORE_DECAYING, adds_first),
    (mistakes.REPLACING_FOR_ACCUMULATING, sets_to_one),
    (mistakes.INTEGER_TRUNCATION, into_integers),
    (lesson.ONLY_CURRENT_TRACE_DECAYS, touches_one_trace),
]
RIGHT = {
    "two_traces": [[0.56, 1.064]],
    "never_overshoots": [{"visits": "A A A", "lam": 0.8}, {"visits": "a,b," * 5, "lam": 0.9}],
    "trace_update": [decay_then_add, as_a_list, with_the_identity],
    "td_lambda": [built_on(decay_then_add), decays_last, without_traces, td.td_lambda],
}
WRONG = {
    "two_traces": [
        (lesson.NEVER_FADES, [2, 2]),
        (mistakes.LAMBDA_FOR_GAMMA_LAMBDA, [0.75, 1.125]),
        (mistakes.GAMMA_FOR_GAMMA_LAMBDA, [1.44, 1.512]),
        (mistakes.ADDS_BEFORE_DECAYING, [0.224, 0.426]),
        (mistakes.REPLACING_FOR_ACCUMULATING, [0.4, 1]),
        (lesson.ONLY_CURRENT_TRACE_DECAYS, [1.4, 1.4]),
        (lesson.EXTRA_TERM, [0.56, 1.09]),
    ],
    "never_overshoots": [
        (None, {"visits": "A " * 10, "lam": 0.5}),
        (None, {"visits": "A B C", "lam": 0.99}),
        (None, {"visits": "A A A", "lam": 1}),
        (None, {"visits": "A " * 11, "lam": 0.9}),
    ],
    "trace_update": [
        *SLIPS,
        (mistakes.CHANGES_INPUTS, in_place),
        (lesson.ADDS_TO_EVERY_TRACE, lambda e, s, lam, gamma: [x * lam * gamma + 1 for x in e]),
    ],
    "td_lambda": [
        *[(mistake, built_on(update)) for mistake, update in SLIPS],
        (mistakes.BOOTSTRAPS_FROM_TERMINAL, built_on(decay_then_add, error_ignoring_the_end)),
        (mistakes.TIME_LIMIT_AS_TERMINAL, built_on(decay_then_add, error_ending_at_zero)),
        (mistakes.ONLY_CURRENT_STATE_UPDATED, updates_one_state),
        (mistakes.TRACES_NOT_RESET, keeps_its_traces),
        (mistakes.CHANGES_INPUTS, slices_for_a_copy),
        (lesson.FROZEN_VALUES, errors_up_front),
        (mistakes.TERMINAL_AT_EVERY_STEP, built_on(decay_then_add, error_trusting_terminated)),
        (lesson.ERROR_FOR_EACH_STATE, built_on(decay_then_add, error_for_each_state)),
        (lesson.FIRST_STEP_ONLY, returns_in_the_loop),
        (lesson.LAST_STEP_MISSED, stops_a_step_early),
        (
            mistakes.LAMBDA_FOR_GAMMA_LAMBDA,
            built_on(lambda e, s, lam, gamma: sets_to_one(e, s, lam, 1)),
        ),
    ],
}


def test_answers(exercise_name, assert_answers):
    assert_answers(exercise_name, RIGHT, WRONG)


def test_kept_traces_are_named_whatever_earlier_calls_left_in_them():
    SHARED_TRACES[:] = 3.7
    assert check("td_lambda", keeps_its_traces).mistake == mistakes.TRACES_NOT_RESET


def test_the_trace_update_asked_for_builds_the_traces_of_tdlib():
    ep, E = td.Episode([0, 1, 0, 2], [1, 2, 3]), np.zeros(3)
    for t, row in enumerate(td.traces(ep, n_states=3, lam=0.5, gamma=0.9)):
        E = lesson.trace_update.right(E, ep.states[t], 0.5, 0.9)
        np.testing.assert_allclose(E, row)


WALK, STUDY = td.random_walk(19), {"alpha": 0.2, "lam": 0.8, "gamma": 1, "runs": 2, "episodes": 3}


@pytest.mark.parametrize("rule", RIGHT["td_lambda"])
def test_a_right_rule_learns_exactly_as_tdlibs_does(rule, capsys):
    curves = trying_out.try_out(rule, WALK, **STUDY).curves
    np.testing.assert_allclose(curves, td.sweep(td.td_lambda, WALK, **STUDY).curves)
    assert "passes the check" in capsys.readouterr().out


def test_a_wrong_rule_gets_its_own_curve_and_is_called_wrong(capsys):
    curves = trying_out.try_out(built_on(sets_to_one), WALK, **STUDY).curves
    replacing = td.sweep(td.td_lambda, WALK, trace="replacing", **STUDY)
    np.testing.assert_allclose(curves, replacing.curves)
    assert "does not pass" in capsys.readouterr().out


def unwritten(ep, values, alpha, lam, gamma):
    """The estimates after learning from one episode."""
    ...


def never_ends_on_large_tables(ep, values, alpha, lam, gamma):
    while len(values) > 10:
        pass
    return decays_last(ep, values, alpha=alpha, lam=lam, gamma=gamma)


def has_room_for_ten_states(ep, values, alpha, lam, gamma):
    return learn(ep, values.copy(), np.zeros(10)[: len(values)], alpha, lam, gamma)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (unwritten, "not written yet"),
        (never_ends_on_large_tables, "never to finish"),
        (has_room_for_ten_states, "traces[state] += 1; error: IndexError"),
        (lambda ep, values, alpha, lam, gamma: None, "None"),
        (lambda ep, values, alpha, lam, gamma: values[1:], "must have the shape"),
        (lambda ep, values: values, "could not finish"),
        (3, "could not finish"),
    ],
)
def test_a_rule_that_cannot_run_gets_a_message_and_no_curve(rule, words, capsys, low_line_limit):
    assert trying_out.try_out(rule, WALK, **STUDY) is None
    assert words in capsys.readouterr().out


def test_a_sweep_is_stopped_at_its_line_limit(monkeypatch, capsys):
    monkeypatch.setattr(trying_out, "MAX_SWEEP_LINES", 1_000)
    assert trying_out.try_out(decays_last, WALK, **STUDY) is None
    assert "stopped after it had run 1,000 lines" in capsys.readouterr().out


def test_a_rule_that_returns_nan_is_reported_as_diverged():
    assert trying_out.try_out(lambda ep, V, alpha, lam, gamma: V * np.nan, WALK, **STUDY).diverged


@pytest.mark.parametrize(
    ("slip", "update"), [SLIPS[0], *(pytest.param(*s, marks=pytest.mark.slow) for s in SLIPS[1:])]
)
@pytest.mark.parametrize(
    ("ending", "error"),
    [
        (mistakes.BOOTSTRAPS_FROM_TERMINAL, error_ignoring_the_end),
        (mistakes.TIME_LIMIT_AS_TERMINAL, error_ending_at_zero),
    ],
)
def test_a_wrong_ending_and_a_second_slip_are_both_named(slip, update, ending, error):
    verdict = check("td_lambda", built_on(update, error))
    assert (verdict.mistake, verdict.also) == (ending, slip)
    for text in repr(verdict), verdict._repr_html_():
        assert f"There is also: {slip.name}." in text


def test_overwriting_is_named_beside_another_mistake():
    def forgets_gamma_in_place(traces, state, lam, gamma):
        return in_place(traces, state, lam, 1)

    verdict = check("trace_update", forgets_gamma_in_place)
    assert verdict.mistake == mistakes.LAMBDA_FOR_GAMMA_LAMBDA
    assert verdict.also == mistakes.CHANGES_INPUTS


def test_visits_run_together_are_pointed_out():
    assert "put spaces" in repr(check("never_overshoots", {"visits": "AAA", "lam": 0.9}))
    assert "put spaces" not in repr(check("never_overshoots", {"visits": "A B", "lam": 0.9}))
