"""What a student sees when their function calls tdlib."""

import pytest

from tdlib.exercises import check
from tdlib_server.homework.judging import judge
from tests.support.homework_notebooks import CORRECT_WEIGHTS, read_lesson_solutions

HEADER = "def lambda_weights(lam, steps):\n    "
FORBIDDEN_ANSWERS = [
    "lambda_weights = td.lambda_weights",
    f"{HEADER}return td.lambda_weights(lam, steps)",
    f"{HEADER}yield from td.lambda_weights(lam, steps)",
    f"{HEADER}return [td.lambda_weights(lam, steps)[k] for k in range(steps)]",
    f"{HEADER}import tdlib as library\n    return library.lambda_weights(lam, steps)",
    f"{HEADER}from tdlib import lambda_weights as weights\n    return weights(lam, steps)",
    "from functools import cache\nlambda_weights = cache(td.lambda_weights)",
    "from functools import partial\nlambda_weights = partial(td.lambda_weights)",
    "f = td.lambda_weights\ndef g(*x): return f(*x)\nlambda_weights = lambda a, b: g(a, b)",
]


def display_verdict(capsys, name, source, allowed=()):
    namespace = {}
    exec(f"import numpy as np\nimport tdlib as td\n{source}", namespace)
    judge(name, namespace[name], "bo", allowed)
    return capsys.readouterr().out


@pytest.mark.parametrize("source", FORBIDDEN_ANSWERS)
def test_call_to_tdlib_is_reported(capsys, source):
    verdict = display_verdict(capsys, "lambda_weights", source)
    assert verdict.startswith("Not yet")
    assert "td.lambda_weights" in verdict


def test_call_outside_the_answer_is_accepted(capsys):
    source = f"{CORRECT_WEIGHTS}\nexpected = td.lambda_weights(0.5, 3)"
    assert display_verdict(capsys, "lambda_weights", source).startswith("Passed")


def test_only_the_allowed_call_is_accepted(capsys):
    source = read_lesson_solutions()["averaged_rule"]
    assert display_verdict(capsys, "averaged_rule", source, ["lambda_returns"]).startswith("Passed")
    assert "tdlib did the work" in display_verdict(capsys, "averaged_rule", source, ["td_errors"])


def test_feedback_does_not_offer_a_check_of_steps(capsys):
    assert "steps=" in repr(check("two_traces", [97, 98], seed="bo"))
    verdict = display_verdict(capsys, "two_traces", "two_traces = [97, 98]")
    assert verdict.startswith("Not yet") and "steps=" not in verdict
