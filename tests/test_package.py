"""The package as a whole: its layers and its reference."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tdlib as td

ROOT = Path(__file__).parent.parent


def output_of(code, **environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_mathematics_imports_no_pictures():
    loaded = output_of("import sys, tdlib; print(*sys.modules)").split()
    assert "tdlib.sweeps.running" in loaded
    assert not {"matplotlib", "ipywidgets", "tdlib.explorers", "tdlib.exercises"} & set(loaded)


def test_the_server_extensions_import_no_mathematics():
    code = "import sys, tdlib_server.save_hook, tdlib_server.no_delay; print(*sys.modules)"
    assert not {"tdlib", "numba"} & set(output_of(code).split())


def test_the_reference_runs_and_names_every_function():
    page = ROOT / "docs" / "reference.md"
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert tried > 20 and not failed
    text = page.read_text(encoding="utf-8")
    assert [name for name in td.__all__ if name.islower() and name not in text] == []


@pytest.mark.parametrize("function", [td.declare, td.jit_compile])
def test_a_docstrings_example_runs(function):
    example = doctest.DocTestParser().get_doctest(function.__doc__, {"np": np, "td": td}, "", "", 0)
    failure_count, attempt_count = doctest.DocTestRunner().run(example)
    assert attempt_count and not failure_count


LAYERS = (
    "arrays checks episodes declarations _jit hyperparameters worlds targets rollouts parsing "
    "exact learning training frame sweeps exercises explorers"
)


def test_imports_run_one_way_and_only_the_private_folder_knows_numba():
    layers = LAYERS.split()
    for path in (ROOT / "tdlib").rglob("*.py"):
        own = path.relative_to(ROOT / "tdlib").parts[0].removesuffix(".py")
        text = path.read_text(encoding="utf-8")
        used = {*re.findall(r"^ *from tdlib(?:\.| import )(\w+)", text, re.MULTILINE)} & {*layers}
        assert own[:2] == "__" or used <= {*layers[: layers.index(own) + 1]}, path
        assert own == "_jit" or not re.search(r"(import|from) (numba|llvmlite)", text), path
    assert len(list((ROOT / "tdlib").glob("*.py"))) <= 12
