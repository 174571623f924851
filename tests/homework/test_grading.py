"""The grade is the verdict that the student saw. Each submission holds many cases."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from nbformat.v4 import new_code_cell, new_output

from tdlib.exercises import check
from tdlib.exercises.checking import ByHandExercise
from tdlib.exercises.checking.finding import find
from tdlib_server.homework.assignment import Outcome, load_assignment
from tdlib_server.homework.grading import Grader
from tests.support.homework_notebooks import (
    CORRECT_WEIGHTS,
    CUSTOM_QUESTIONS,
    FORMAT_1_DIRECTORY,
    LAST_WEIGHT_LOST,
    fill_answers,
    issue_homework,
    read_displayed_numbers,
    read_lesson_solutions,
    read_student_notebook,
    solve_td0_update,
)

pytestmark = pytest.mark.slow

TRACE_UPDATE = """def trace_update(traces, state, lam, gamma):
    traces = decay(lam, gamma) * traces
    traces[state] += 1
    return traces"""


def grade_by_name(directory, notebook, timeout_seconds=30):
    with Grader(load_assignment(directory), timeout_seconds) as grader:
        return {grade.question: grade for grade in grader.grade_notebook(notebook, "bo")}


def grade_answers(tmp_path, answers, last_cell="", timeout_seconds=30):
    directory = issue_homework(tmp_path, *answers)
    notebook = fill_answers(read_student_notebook(directory), **answers)
    notebook.cells.append(new_code_cell(last_cell))
    return grade_by_name(directory, notebook, timeout_seconds)


def list_failures(grades):
    return [grade for grade in grades.values() if grade.outcome is not Outcome.PASSED]


def test_lesson_solutions_pass(tmp_path):
    solutions = {
        name: source
        for name, source in read_lesson_solutions().items()
        if not isinstance(find(name), ByHandExercise)  # These have the lesson's numbers.
    }
    grades = grade_answers(tmp_path, solutions)
    assert list(grades) == list(solutions)
    assert list_failures(grades) == []


def test_correct_answers_pass_whatever_surrounds_them(tmp_path):
    answers = {
        "lambda_weights": [
            "%matplotlib inline\n!echo scratch\nimport math, matplotlib.pyplot as plt",
            "from tdlib import explorers\nimport scipy\nplt.plot(td.lambda_weights(0.5, 3))",
            "def broken(:",
            """%%time
import scipy.signal
def decay(lam, k): return math.pow(lam, k)
plt.show()
def lambda_weights(lam, steps: scipy.Integer):
    np.log(np.zeros(1))  # RuntimeWarning
    for k in range(steps):
        yield decay(lam, k) * (1 - lam if k < steps - 1 else 1)
input()
1 / 0
lambda_weights = None""",
        ],
        "trace_update": f"def decay(lam, gamma): return lam * gamma\n{TRACE_UPDATE}",
        "lambda_errors": """from functools import cache
def lambda_errors(deltas, lam, gamma):
    @cache
    def error(t):
        return 0 if t == len(deltas) else deltas[t] + defined_below(lam, gamma) * error(t + 1)
    return [error(t) for t in range(len(deltas))]""",
        "averaged_rule": """@td.jit_compile
def averaged_rule(ep: td.Episode, values, *, alpha, lam, gamma):
    returns = td.lambda_returns(ep, values, lam=lam, gamma=gamma)
    counts = np.bincount(ep.states[:-1], minlength=len(values))
    sums = np.bincount(ep.states[:-1], returns, minlength=len(values))
    return np.where(counts, values + alpha * (sums / counts - values), values)""",
        "ten_weights_suffice": '%time ten_weights_suffice = {"lam": np.float64(0.99), "n": 10}',
        "longer_is_closer": "longer_is_closer = ...  # answered below its check",
    }
    last_cell = """trace_update = None
def defined_below(lam, gamma): return lam * gamma
longer_is_closer = np.random.default_rng(0).normal([1, 4.7, 4, 5], 0)"""
    assert list_failures(grade_answers(tmp_path, answers, last_cell)) == []


def test_feedback_equals_that_of_check(tmp_path):
    answers = {
        "lambda_weights": LAST_WEIGHT_LOST,
        "trace_update": """def trace_update(traces, state, lam, gamma):
    traces *= lam * gamma
    traces[state] += 1
    return traces""",
        "lambda_errors": "def lambda_errors(deltas, lam, gamma): return print('debug', lam)",
        "n_step_return": "def n_step_return(values, ep): pass",
        "ten_weights_suffice": 'ten_weights_suffice = {"lam": 0.1, "n": 10}',
        "lambda_returns": "lambda_returns = [1, 2]",
    }
    for name, grade in grade_answers(tmp_path, answers).items():
        namespace = {}
        exec(answers[name], namespace)  # As in the sandbox, there is no source text to repair.
        verdict = check(name, namespace[name])
        assert (grade.outcome, grade.points, grade.answer) == (Outcome.FAILED, 0, answers[name])
        assert grade.feedback == repr(verdict)
        assert not verdict.mistake or grade.mistakes[0] == verdict.mistake.name


def test_failures_are_named_or_flagged(tmp_path):
    cases = {
        "lambda_weights": ("lambda_weights = td.lambda_weights", "tdlib did the work", 0),
        "averaged_rule": (
            "def averaged_rule(ep, values, alpha, lam, gamma): return td.td_errors(ep, values)",
            "tdlib did the work",
            0,
        ),
        "trace_update": (
            "def trace_update(traces, state, lam, gamma):\n    while True: pass",
            "endless loop",
            0,
        ),
        "td_lambda": (
            """def td_lambda(ep, values, alpha, lam, gamma):
    while True:
        try:
            while True:
                alpha += 0
        except:
            pass""",
            "endless loop",
            0,
        ),
        "gae": ("def gae(:", "its cell did not run", 0),
        "lambda_returns": (
            "def lambda_returns(ep, values, lam, gamma):\n    G = ...\n    return G * lam",
            "not started",
            0,
        ),
        "n_step_return": (
            "def n_step_return(ep, values, t, n, gamma):\n    return values[99]",
            "no known mistake",
            0,
        ),
        "lambda_errors": (
            "from scipy.signal import lfilter\n"
            "def lambda_errors(deltas, lam, gamma):\n"
            "    return lfilter([1], [1, -lam * gamma], deltas[::-1])[::-1]",
            "needs scipy",
            None,
        ),
        "two_returns": (
            "two_returns = []\ntwo_returns.append(td.n_step_returns())",
            "needs td.n_step_returns",
            None,
        ),
        "two_traces": ("%run helper.py\ntwo_traces = from_helper", "needs IPython", None),
    }
    grades = grade_answers(tmp_path, {name: case[0] for name, case in cases.items()})
    assert {name: (*grade.mistakes, grade.points) for name, grade in grades.items()} == {
        name: case[1:] for name, case in cases.items()
    }
    assert "line 2" in grades["n_step_return"].feedback
    assert "return values[99]" in grades["n_step_return"].feedback
    assert "SyntaxError" in grades["gae"].feedback


def test_saved_pass_earns_at_most_a_review(tmp_path):
    answers = {"lambda_weights": LAST_WEIGHT_LOST, "trace_update": TRACE_UPDATE}
    directory = issue_homework(tmp_path, *answers)
    notebook = fill_answers(read_student_notebook(directory), **answers)
    for cell in notebook.cells:
        if cell.source.startswith("judge("):
            cell.outputs = [new_output("display_data", {"text/plain": "Passed. All is right."})]
    grades = grade_by_name(directory, notebook)
    assert grades["lambda_weights"].points == 0
    assert grades["trace_update"].outcome is Outcome.NEEDS_REVIEW  # Its helper has been deleted.
    assert "'decay' is not defined" in grades["trace_update"].feedback


def test_own_questions_are_graded(tmp_path):
    names = ["horizon", "proof", "constant", "product=4"]
    directory = issue_homework(tmp_path, *names, questions=CUSTOM_QUESTIONS)
    (tmp_path / "own.py").unlink()
    notebook = read_student_notebook(directory)
    reward, gamma, _ = read_displayed_numbers(notebook)
    notebook = fill_answers(
        notebook,
        horizon="def horizon(gamma): return gamma / (1 - gamma)",
        proof="By induction.",
        constant="constant = 271.83",
        product=f"product = {reward * gamma}",
    )
    grades = grade_by_name(directory, notebook)
    assert [grade.points for grade in grades.values()] == [0, None, 1, 4]
    assert grades["horizon"].mistakes == ("one step short",)


def test_format_1_is_graded_with_the_owners_numbers():
    notebook = read_student_notebook(FORMAT_1_DIRECTORY)
    notebook = fill_answers(
        notebook,
        one_td0_update=solve_td0_update(notebook),
        lambda_weights=CORRECT_WEIGHTS,
        averaged_rule=read_lesson_solutions()["averaged_rule"],
    )
    # The owner's copy has lost its metadata and its check cells.
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    stripped = {"cells": [new_code_cell(source) for source in sources if "judge(" not in source]}
    with Grader(load_assignment(FORMAT_1_DIRECTORY), 30) as grader, ThreadPoolExecutor(2) as pool:
        results = pool.map(grader.grade_notebook, [stripped, notebook], ["bo", "ada-lovelace"])
        points = [[grade.points for grade in grades] for grades in results]
    assert points == [[1, 1, 1], [0, 1, 1]]
