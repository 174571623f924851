"""Measure the checker on labelled faults. docs/exercises.md gives the counts."""

import ast
import inspect
import linecache
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import tdlib as td
from tdlib.exercises import Status, check
from tests.exercises import labelled_answers as answers
from tests.exercises.labelled_answers import FAULTS


def check_source(name, source):
    filename = f"<answer {hash(source)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace = {"np": np, "td": td}
    exec(compile(source, filename, "exec"), namespace)
    return check(name, namespace[name], repair=True, counts=False)


def get_repairs(verdict):
    return [section.rows[0][1] for section in verdict.more if section.lead == "A repair."]


def classify_verdict(function, replacements):
    """Put a fault into `function`, verify any repair, and return a row of the docs' table."""
    source = inspect.getsource(function)
    labelled_lines = set()
    for old, new in replacements.items():
        assert source.count(old) == 1, old
        labelled_lines.add(source[: source.index(old)].count("\n") + 1)
        source = source.replace(old, new)
    verdict = check_source(function.__name__, source)
    assert verdict.status is Status.FAILED, source
    for repair in get_repairs(verdict):
        check_source(function.__name__, repair).assert_passed()
    if verdict.line in labelled_lines:
        return "given a labelled line"
    if verdict.line is not None:
        return "given another line, where an edit also gives the right results"
    return "named, with no line" if verdict.mistake else "neither"


@pytest.mark.slow
@pytest.mark.parametrize("function", FAULTS)
def test_the_answer_passes_without_its_faults(function):
    check(function.__name__, function, counts=False).assert_passed()


@pytest.mark.parametrize(
    ("function", "old", "new"),
    [
        (answers.watkins_update, "< best", "<= best"),  # `+ 1 <= best` works on whole numbers.
        pytest.param(answers.watkins_update, "z[:] = 0", "z[state] = 0", marks=pytest.mark.slow),
        (answers.lambda_returns, "G[:-1]", "G[1:]"),
        pytest.param(answers.lambda_returns, "V[-1] = 0", "V[0] = 0", marks=pytest.mark.slow),
    ],
)
def test_the_repair_restores_the_original_code(function, old, new):
    source = inspect.getsource(function)
    verdict = check_source(function.__name__, source.replace(old, new))
    assert get_repairs(verdict) == [ast.unparse(ast.parse(source))]


@pytest.mark.slow
def test_every_repair_passes_and_the_documented_counts_are_current():
    counts = Counter(
        classify_verdict(function, fault) for function, faults in FAULTS.items() for fault in faults
    )
    docs = (Path(__file__).parents[2] / "docs" / "exercises.md").read_text(encoding="utf-8")
    section = docs.split("### How often it is found")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (.+) \| (\d+) \|$", section, re.MULTILINE)
    assert counts == Counter({label: int(count) for label, count in rows})
