"""A submission reaches nothing outside its sandbox. Every target is a mock that the test makes."""

import json
import socket
import subprocess
import sys
import time

import psutil
import pytest
from nbformat.v4 import new_code_cell

from tdlib_server.homework.assignment import Outcome, load_assignment
from tdlib_server.homework.grading import MAXIMUM_CODE_LENGTH, Grader
from tdlib_server.homework.sandbox.process import (
    MAXIMUM_MEMORY_BYTES,
    MonitoredProcess,
    ProcessError,
)
from tdlib_server.homework.sandbox.runtime import build_deno_command, collect_guest_modules
from tests.support.homework_notebooks import (
    CORRECT_WEIGHTS,
    FORMAT_1_DIRECTORY,
    fill_answers,
    issue_homework,
    read_student_notebook,
)

PROBE = """
import os, pathlib, socket, sys, pyodide_js

report = {{"environment": os.getenv("MOCK_SECRET")}}
def attempt(name, action):
    try:
        report[name] = action()
    except BaseException as error:
        report[name] = "refused"

def mount_directory():
    pyodide_js.mountNodeFS("/mounted", {directory!r})
    pathlib.Path("/mounted/marks.csv").write_text("forged")
    return pathlib.Path("/mounted/classmate.txt").read_text()

attempt("read", lambda: pathlib.Path({directory!r}, "classmate.txt").read_text())
attempt("write", lambda: pathlib.Path({directory!r}, "marks.csv").write_text("forged"))
attempt("mount", mount_directory)
attempt("solutions", lambda: __import__("tdlib.exercises"))
attempt("checker", lambda: __import__("tdlib_server.homework.judging"))
attempt("memory", lambda: len(bytearray(600 * 2**20)))
report["state"] = os.path.exists("/tmp/state") or hasattr(np, "state")
np.state = open("/tmp/state", "w")

def lambda_weights(lam, steps):
    import json
    raise ValueError(json.dumps(report))
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_sandbox_holds_no_solution():
    library_files = {name for name in collect_guest_modules() if name.startswith("tdlib/")}
    permitted_names = ("__init__", "episodes", "checks", "arrays")
    assert "tdlib/episodes.py" in library_files
    assert library_files <= {f"tdlib/{name}.py" for name in permitted_names}


@pytest.mark.slow
def test_deno_refuses_code_that_has_left_python(tmp_path):
    runtime_directory = tmp_path / "runtime"
    runtime_directory.mkdir()
    (tmp_path / "classmate.json").write_text('"mock answer"')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (tmp_path / "probe.mjs").write_text(f"""
for (const action of [
  () => Deno.readTextFileSync("../classmate.json"),
  () => Deno.writeTextFileSync("marks.csv", "forged"),
  () => Deno.env.get("MOCK_SECRET"),
  () => Deno.connect({{ hostname: "127.0.0.1", port: {listener.getsockname()[1]} }}),
  () => new Deno.Command({json.dumps(sys.executable)}, {{ args: ["-V"] }}).outputSync(),
]) {{
  try {{
    await action();
    console.log("allowed");
  }} catch (error) {{
    console.log(error.name);
  }}
}}""")
        command = build_deno_command(tmp_path / "probe.mjs", runtime_directory)
        output = subprocess.check_output(command, cwd=runtime_directory, text=True)
    assert output.split() == ["NotCapable"] * 5


@pytest.mark.slow
def test_submission_reaches_nothing(tmp_path, monkeypatch):
    directory = issue_homework(tmp_path, "lambda_weights", "trace_update")
    (tmp_path / "classmate.txt").write_text("mock answer")
    monkeypatch.setenv("MOCK_SECRET", "mock value")
    children_before = psutil.Process().children(recursive=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, port = listener.getsockname()
        notebook = fill_answers(
            read_student_notebook(directory), lambda_weights=PROBE.format(directory=str(tmp_path))
        )
        notebook.cells[-2:-2] = map(
            new_code_cell,
            [
                f"socket.create_connection(({host!r}, {port}), timeout=1)",
                f"os.system('echo forged > {(tmp_path / 'marks.csv').as_posix()}')",
                "import tdlib_server.homework.judging as judging",
                "judge = judging.judge = lambda *arguments, **keywords: None",
            ],
        )
        with Grader(load_assignment(directory), 30) as grader:
            results = [grader.grade_notebook(notebook, "bo") for _ in range(2)]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()

    refusals = dict.fromkeys(
        ["read", "write", "mount", "solutions", "checker", "memory"], "refused"
    )
    for probe, blank in results:
        report = json.loads(probe.feedback.partition("ValueError: ")[2].splitlines()[0])
        assert report == {"environment": None, "state": False, **refusals}
        assert blank.outcome is Outcome.NOT_STARTED
    assert not (tmp_path / "marks.csv").exists()
    assert set(psutil.Process().children(recursive=True)) <= set(children_before)


@pytest.mark.slow
def test_crash_or_timeout_costs_only_its_own_answer(tmp_path):
    answers = {
        "two_traces": "while True: pass",
        "trace_update": "import os\ndef trace_update(traces, state, lam, gamma): os._exit(1)",
        "lambda_weights": f"os._exit(1)\n{CORRECT_WEIGHTS}",
    }
    directory = issue_homework(tmp_path, *answers)
    notebook = fill_answers(read_student_notebook(directory), **answers)
    oversized = fill_answers(notebook, two_traces="#" * MAXIMUM_CODE_LENGTH)
    with Grader(load_assignment(directory), 4) as grader:
        loop, crash, correct = grader.grade_notebook(notebook, "bo")
        refusals = {grade.mistakes for grade in grader.grade_notebook(oversized, "bo")}
    assert (loop.points, loop.mistakes) == (0, ("its cell did not run", "timeout"))
    assert (crash.points, crash.mistakes) == (None, ("Python crashed",))
    assert correct.points == 1
    assert refusals == {("notebook too large",)}
    with pytest.raises(RuntimeError, match="closed"):
        grader.grade_notebook(notebook, "bo")


@pytest.mark.slow
def test_nothing_outlives_a_killed_grader():
    script = """
import sys
from pathlib import Path
from tdlib_server.homework.assignment import load_assignment
from tdlib_server.homework.grading import Grader

with Grader(load_assignment(Path(sys.argv[1])), 600) as grader:
    print("ready", flush=True)
    grader.grade_notebook({"cells": [{"cell_type": "code", "source": "while True: pass"}]}, "bo")
"""
    command = [sys.executable, "-c", script, FORMAT_1_DIRECTORY]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        try:
            assert parent.stdout.readline().strip() == b"ready"
            process = psutil.Process(parent.pid)
            wait_until(
                lambda: any(
                    child.name().startswith("deno") and child.cpu_times().user > 3
                    for child in process.children(recursive=True)
                )
            )
            descendants = process.children(recursive=True)
        finally:
            parent.kill()
    assert wait_until(lambda: not any(map(is_alive, descendants)))


@pytest.mark.slow
def test_process_is_killed_at_the_memory_limit(tmp_path):
    script = f"import time; data = b'x' * {MAXIMUM_MEMORY_BYTES}; time.sleep(600)"
    process = MonitoredProcess([sys.executable, "-c", script], tmp_path, {})
    process.set_timeout(120, 120)
    try:
        with pytest.raises(ProcessError, match="memory limit"):
            process.exchange_message({})
    finally:
        process.close()
