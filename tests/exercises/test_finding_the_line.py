"""Answers as they are typed into a notebook cell, and what is said about their lines."""

import ast
import linecache
import subprocess
import sys
import threading
import time
from collections import Counter
from copy import deepcopy
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import tdlib as td
from tdlib.exercises import Status, check
from tdlib.exercises import lambda_in_todays_code as gae_lesson
from tdlib.exercises.checking import mistakes, repair, running
from tdlib.exercises.checking.finding import exercises_of, find, lessons

CELLS = count()
WEIGHTS = """def lambda_weights(lam, steps):
    w = np.zeros(steps)
    for k in range(steps):
        w[k] = (1 - lam) * lam**k
    w[-1] = lam ** (steps - 1)
    return w
"""
TD_LAMBDA = '''def fade(traces, state, lam, gamma):
    new = gamma * lam * traces
    new[state] += 1
    return new

def td_lambda(ep, values, alpha, lam, gamma):
    """The estimates after one episode."""
    V, E = values.copy(), np.zeros(len(values))
    for s, reward, s2, ended in ep.steps():
        δ = (
            reward
            + gamma * (0 if ended else V[s2])
            - V[s]
        )
        E = fade(E, s, lam, gamma)
        V += alpha * δ * E
    return V
'''
GAE = """def gae(rewards, values, next_values, terminated, truncated, lam, gamma):
    adv, last = np.zeros(rewards.shape), 0
    for t in reversed(range(len(rewards))):
        done = terminated[t] | truncated[t]
        delta = rewards[t] + gamma * next_values[t] * ~terminated[t] - values[t]
        last = delta + gamma * lam * ~done * last
        adv[t] = last
    return adv
"""


SARSA = """def sarsa_lambda_update(
    q, traces, state, action, reward, next_state, next_action, terminated, alpha, lam, gamma
):
    delta = reward + gamma * q[next_state, next_action] * (not terminated) - q[state, action]
    traces = gamma * lam * traces
    traces[state, action] += 1
    q = q + alpha * delta * traces
    return q, traces
"""


def get_section(verdict, lead):
    [section] = [section for section in verdict.more if section.lead.startswith(lead)]
    return section


def get_repair(verdict):
    return get_section(verdict, "A repair.").rows[0][1]


def in_a_cell(text, *changes, names=None, **options):
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    file, names = f"<cell {next(CELLS)}>", {} if names is None else names
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    names.update(np=np, td=td)
    exec(compile(text, file, "exec"), names)
    name = f"\n{text}".split("\ndef ")[-1].split("(")[0]
    return check(name, names[name], counts=False, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "old", "new", "line"),
    [
        (WEIGHTS, "lam ** (steps - 1)", "lam**steps", 5),
        (WEIGHTS, "(1 - lam) * lam**k", "1 - lam * lam**k", 4),
        (WEIGHTS, "np.zeros(steps)", "np.zeros(steps, dtype=int)", 2),
        (TD_LAMBDA, "    return V", "        return V", 17),
        (TD_LAMBDA, "E = fade", "fade", 15),
        (TD_LAMBDA, "- V[s]", "- V[s2]", 13),
        (TD_LAMBDA, "- V[s]", "- V(s)", 13),
        (TD_LAMBDA, "new[state] +=", "new[state] -=", 3),
        (GAE, "terminated[t] | truncated[t]", "terminated[t] or truncated[t]", 4),
        (GAE, "rewards.shape), 0", "rewards.shape), next_values[-1]", 2),
    ],
    ids=lambda x: str(x)[:20],
)
def test_a_slip_is_pinned_and_quoted_and_nothing_false_is_said(text, old, new, line):
    verdict = in_a_cell(text, (old, new))
    assert verdict.line == line
    assert text.replace(old, new).split("\n")[line - 1].strip() in repr(verdict)
    assert ".any()" not in repr(verdict)
    assert [section.text for section in verdict.more if section.lead.startswith("Look")] == [""]


@pytest.mark.slow
def test_a_helper_is_not_blamed_for_what_it_is_given():
    verdict = in_a_cell("""def watkins_update(
    q, traces, state, action, reward, next_state, next_action, terminated, alpha, lam, gamma
):
    def is_greedy(s, a):
        return q[s, a] >= np.max(q[s])

    error = reward + (0 if terminated else gamma * np.max(q[next_state])) - q[state, action]
    E = gamma * lam * traces
    E[state, action] += 1.0
    return q + alpha * error * E, E * is_greedy(state, action)
""")
    assert verdict.line == 10


@pytest.mark.slow
def test_a_line_that_could_make_up_for_an_earlier_one_is_not_blamed():
    verdict = in_a_cell("""\
def gae(rewards, values, next_values, terminated, truncated, lam, gamma):
    carry = 1.0 - terminated - truncated
    deltas = rewards + gamma * ~terminated * next_values - values
    A = np.zeros((len(rewards) + 1, rewards.shape[1]))
    for t in range(len(rewards))[::-1]:
        A[t] = deltas[t] + gamma * lam * carry[t] * A[t + 1]
    return A[:-1]
""")
    assert verdict.line == 2


@pytest.mark.slow
def test_a_number_is_not_told_to_be_an_array():
    verdict = in_a_cell("""def td_lambda(ep, values, alpha, lam, gamma):
    V, E = values.copy(), {}
    for s, r, s2, ended in ep.steps():
        delta = r + gamma * V[s2] * (not ended) - V[s]
        E[s] = E.get(s, 0) + 1
        for k, e in E.items():
            V[k] += alpha * delta * e
            e *= gamma * lam
    return V
""")
    assert (verdict.line, verdict.mistake.name) == (None, "traces that never fade")


def test_the_repair_is_shown_only_if_asked_and_is_right():
    slip = "lam ** (steps - 1)", "lam**steps"
    assert "steps - 1" not in repr(in_a_cell(WEIGHTS, slip))
    assert in_a_cell(get_repair(in_a_cell(WEIGHTS, slip, repair=True)))


@pytest.mark.parametrize(
    "statement", ["traces[:] = 0", pytest.param("traces.fill(0)", marks=pytest.mark.slow)]
)
def test_an_unwanted_statement_is_deleted_and_not_disabled(statement):
    clears_early = "    q = q +", f"    if terminated:\n        {statement}\n    q = q +"
    verdict = in_a_cell(SARSA, clears_early, repair=True)
    assert (verdict.line, verdict.mistake) == (8, None)
    assert get_section(verdict, "Look at").text == ""
    assert get_repair(verdict) == ast.unparse(ast.parse(SARSA))


def test_bitwise_not_on_a_bool_is_explained_and_replaced():
    verdict = in_a_cell(SARSA, ("(not terminated)", "~terminated"), repair=True)
    assert verdict.line == 4
    assert "`~True` is -2" in get_section(verdict, "Look at").text
    assert get_repair(verdict) == ast.unparse(ast.parse(SARSA))


def test_a_repair_that_converts_a_list_is_shown_as_plain_code():
    text = "def trace_update(traces, state, lam, gamma):\n"
    text += "    visit = [s == state for s in range(len(traces))]\n"
    text += "    return gamma * lam * traces.tolist() + visit\n"
    assert in_a_cell(get_repair(in_a_cell(text, repair=True)))


def test_a_slow_clock_changes_no_verdict(monkeypatch):
    slip = "**k", "*k"
    expected = in_a_cell(WEIGHTS, slip)
    with monkeypatch.context() as patch:
        for clock in ("time", "monotonic", "perf_counter", "process_time"):
            patch.setattr(time, clock, count(step=1000.0).__next__)
        verdict = in_a_cell(WEIGHTS, slip)
    assert verdict == expected
    assert verdict.line == 4


@pytest.mark.slow
def test_two_slips_are_both_found():
    verdict = in_a_cell(WEIGHTS, ("(1 - lam)", "(1 + lam)"), ("(steps - 1)", "(steps + 1)"))
    assert "Look at line 4." in repr(verdict)
    assert "Look at line 5." in repr(verdict)


def test_equally_good_lines_are_listed_and_none_is_claimed():
    verdict = in_a_cell(WEIGHTS, ("w[-1] =", "w[-1] +="))
    assert (verdict.line, "line 3 or line 5" in repr(verdict)) == (None, True)


def test_a_gae_that_never_reads_truncated_is_told_about_time_limits():
    verdict = in_a_cell(GAE, (" | truncated[t]", ""))
    assert (verdict.mistake, verdict.also) == (mistakes.TIME_LIMIT_IGNORED, None)


def test_time_limits_are_explained_beside_an_unknown_mistake(without_search):
    verdict = in_a_cell(GAE, (" | truncated[t]", ""), ("- values[t]", "+ values[t]"))
    assert verdict.mistake is None
    assert "time limit" in get_section(verdict, "Not used.").text


@pytest.mark.slow
def test_known_mistakes_combine_and_an_ignored_argument_is_named():
    one_flag = in_a_cell(GAE, ("~terminated[t]", "~done"), (" * ~done * last", " * last"))
    pair = {mistakes.TIME_LIMIT_AS_TERMINAL, gae_lesson.ACROSS_EPISODES}
    assert {one_flag.mistake, one_flag.also} == pair
    ahead = "(values[t + 1] if t + 1 < len(values) else next_values[t]) *"
    unread = in_a_cell(GAE, (" | truncated[t]", ""), ("next_values[t] *", ahead))
    pair = {gae_lesson.VALUE_AFTER_RESET, mistakes.TIME_LIMIT_IGNORED}
    assert {unread.mistake, unread.also} == pair
    assert "Changing `truncated` never" in repr(unread)


def test_the_working_stops_at_the_first_step_that_goes_wrong(without_search):
    verdict = in_a_cell(TD_LAMBDA, ("gamma * lam * traces", "lam * traces"))
    assert "first wrong after step 1" in repr(verdict)
    assert "step 1: δ" in repr(verdict)
    assert "step 2" not in repr(verdict)


def test_powers_that_underflow_fail_on_a_long_input():
    verdict = in_a_cell("""def lambda_errors(deltas, lam, gamma):
    if lam == 0:
        return deltas
    powers = (gamma * lam) ** np.arange(len(deltas))
    return np.cumsum((deltas * powers)[::-1])[::-1] / powers
""")
    assert (verdict.mistake, verdict.line) == (mistakes.POWERS_OUT_OF_RANGE, 5)


def test_a_reused_list_passes_and_a_stray_placeholder_hides_nothing(without_search):
    reuse = "return w", "kept[:] = w\n    return kept"
    assert in_a_cell("kept = []\n" + WEIGHTS, reuse)
    stray = in_a_cell(WEIGHTS, ("    w[-1] = lam ** (steps - 1)", "    ..."))
    assert (stray.status, stray.mistake) == (Status.FAILED, mistakes.LAST_WEIGHT_LOST)


def test_a_notebook_variable_with_the_name_of_a_local_one_is_not_touched():
    names = {"w": threading.Lock()}  # Like an explorer, it cannot be copied.
    assert in_a_cell(WEIGHTS, ("**k", "*k"), names=names).line == 4


def test_the_search_leaves_the_learners_variables_and_page_alone(capsys):
    names, log = {}, ("    return w", "    log.append(print(w))\n    return w")
    verdict = in_a_cell("log = []\n" + WEIGHTS, log, ("**k", "*k"), names=names)
    assert (verdict.line, capsys.readouterr().out) == (5, "")
    assert len(names["log"]) < 400  # The search makes thousands of calls.


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            "while True:\n  try:\n   while True:\n    steps += 1\n  except:\n   pass",
            "never to finish",
        ),
        ("w = [lam]\n while True:\n  w = w + w", "never to finish"),
        ("w = []\n while True:\n  w.append(np.zeros(10**7))", "became too large"),
        ("while True:\n  steps = (steps + 1) * steps", "became too large"),
        ("w = []\n while True:\n  w.append(w)", "contains itself"),
    ],
)
def test_a_runaway_is_stopped(body, words, monkeypatch, low_line_limit):
    monkeypatch.setattr(repair, "MOST_WORK", 5_000)
    assert words in in_a_cell(f"def lambda_weights(lam, steps):\n {body}").message


def test_a_loop_of_slow_lines_is_stopped_after_fewer_iterations(low_line_limit):
    iterations = Counter()
    nested_lists = [[] for _ in range(200)]

    def call_library():
        while True:
            iterations["library"] += 1
            deepcopy(nested_lists)

    def grow_array():
        array = np.zeros(100_000)
        while True:
            iterations["array"] += 1
            array = np.append(array, 0)

    def call_tdlib():
        ep = td.Episode(range(201), np.ones(200))
        while True:
            iterations["tdlib"] += 1
            td.n_step_returns(ep, np.zeros(201), n=200, gamma=1)

    for loop in (call_library, grow_array, call_tdlib):
        assert type(running.run(loop).error) is running.StillRunning
    assert 0 < iterations["library"] < 50
    assert 0 < iterations["array"] < 50
    assert 0 < iterations["tdlib"] < 200


@pytest.mark.parametrize(
    "name", ["lambda_weights", "lambda_returns", "td_lambda", "true_online_td", "gae"]
)
def test_the_exercises_solutions_agree_with_tdlib(name):
    exercise = find(name)
    for case, (right, *_) in exercise.problems:
        np.testing.assert_allclose(right[0], getattr(td, name)(**case), atol=1e-9)


@pytest.mark.slow
def test_one_slip_is_not_named_as_two_that_happen_to_give_the_same():
    def bump(traces, state, decay):
        return decay * traces + (np.arange(len(traces)) == state)

    def never_learns(ep, values, alpha, lam, gamma):
        V, E = values.astype(float), np.zeros(len(values))
        for state, reward, next_state, terminal in ep.steps():
            bump(E, state, gamma * lam)
            V += alpha * (reward + gamma * V[next_state] * (not terminal) - V[state]) * E
        return V

    verdict = check("td_lambda", never_learns)
    assert (verdict.mistake, verdict.also) == (mistakes.ARGUMENT_RETURNED, None)
    assert verdict.line == never_learns.__code__.co_firstlineno + 3


@pytest.mark.slow
def test_no_edit_hands_numpy_a_list_that_holds_itself():
    def by_value(traces, state, lam, gamma):
        new = []
        for e in traces:
            if e == state:
                new.append(lam * gamma * e + 1)
            else:
                new.append(lam * gamma * e)
        return np.array(new)

    def by_state(ep, values, alpha, lam, gamma):
        found, V = [[] for _ in values], values.copy()
        for s, G in zip(ep.states, ep.rewards, strict=False):
            found[s].append(G)
        for s in set(ep.states[:-1]):
            V[s] += alpha * (np.mean(found[s]) - V[s])
        return V

    assert check("trace_update", by_value).status is Status.FAILED
    assert check("averaged_rule", by_state).status is Status.FAILED


def test_a_method_that_is_not_called_is_blamed_and_not_the_line_that_raises():
    def uncalled(traces, state, lam, gamma):
        E = traces.copy
        for s in range(len(traces)):
            E[s] = gamma * lam * traces[s]
        E[state] += 1
        return E

    assert check("trace_update", uncalled).line == uncalled.__code__.co_firstlineno + 1


def test_every_solution_passes_with_numpy_alone():
    script = """
import json, linecache, pathlib, re, sys
sys.modules.update(dict.fromkeys("numba scipy matplotlib ipywidgets gymnasium IPython".split()))
import numpy as np, tdlib as td
from tdlib.exercises import check
passed = 0
for path in sorted(pathlib.Path("notebooks").glob("*.ipynb")):
    cells = json.loads(path.read_text("utf-8"))["cells"]
    names = {"np": np, "td": td, "check": check}
    for cell, solution in zip(cells, cells[2:]):
        if "exercise" in cell["metadata"].get("tags", []):
            call = re.search(r"^check\\(.*", "".join(cell["source"]), re.S | re.M)[0]
            linecache.cache["<cell>"] = 0, None, cell["source"], "<cell>"
            exec(compile("".join(cell["source"]), "<cell>", "exec"), names)
            assert repr(eval(call, names)).startswith("Not started"), call
            exec(re.search("```python(.*?)```", "".join(solution["source"]), re.S)[1], names)
            eval(call, names).assert_passed()
            passed += 1
print(passed)
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[-1]) == sum(len(exercises_of(lesson)) for lesson in lessons())
