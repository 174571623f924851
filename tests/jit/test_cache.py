"""Loading Numba, and the cache of compiled code, each tried in new processes."""

import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import tdlib as td
from tdlib._jit.building import CompiledFunction

COMPILED_CALL = """
import tdlib as td
from tdlib._jit import dispatcher
dispatcher.COMPILE_THRESHOLD = 0
print(td.lambda_returns(td.Episode([0, 1, 2], [1, 2]), [1, 2, 4], lam=0.5, gamma=0.5).tolist())
print(dispatcher._get_compiled_function.cache_info().currsize)
"""
EXPECTED_OUTPUT = "[2.0, 2.0]\n1\n"


def run_python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.slow
def test_processes_share_a_cache_that_repairs_itself(tmp_path):
    def run(cache_directory=tmp_path):
        return run_python(COMPILED_CALL, NUMBA_CACHE_DIR=str(cache_directory))

    def read_modification_times():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb[ci]")}

    with ThreadPoolExecutor(3) as executor:
        assert set(executor.map(run, [tmp_path] * 3)) == {EXPECTED_OUTPUT}
    before = read_modification_times()
    assert len(before) == 2
    assert run() == EXPECTED_OUTPUT and read_modification_times() == before
    for path, fraction in zip(sorted(before), (0.5, 0), strict=True):
        path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
        assert run() == EXPECTED_OUTPUT
    repaired = read_modification_times()
    assert run() == EXPECTED_OUTPUT and read_modification_times() == repaired
    assert all(path.stat().st_size for path in repaired)
    assert run(next(iter(before)) / "not a directory") == EXPECTED_OUTPUT


@pytest.mark.slow
def test_an_edit_to_one_of_tdlibs_rules_is_compiled_anew(tmp_path):
    shutil.copytree(Path(td.__file__).parent, tmp_path / "tdlib")
    code = f"""
        import sys; sys.path.insert(0, {str(tmp_path)!r})
        import tdlib as td
        from tdlib._jit import dispatcher
        def compute_error():
            return td.sweep(td.monte_carlo, td.random_walk(5), alpha=0.5, gamma=1, runs=2).mean
        in_python = compute_error()
        dispatcher.COMPILE_THRESHOLD = 0
        print(in_python, compute_error(), dispatcher._get_compiled_function.cache_info().currsize)
    """
    old = run_python(code).split()
    path = tmp_path / "tdlib/learning/prediction.py"
    path.write_text(path.read_text("utf-8").replace("alpha * error", "alpha / 2 * error"), "utf-8")
    new = run_python(code).split()
    assert old[0] == old[1] != new[1] == new[0] and old[2] == new[2] == "2"


def test_small_jobs_never_load_numba_and_large_ones_run_without_it(tmp_path):
    code = """
        import sys
        import tdlib as td
        settings = dict(alpha=0.1, lam=0.5, gamma=1)
        small = td.sweep(td.td_lambda, td.random_walk(5), runs=5, **settings)
        assert "numba" not in sys.modules and "scipy" not in sys.modules
        sys.modules["numba"] = sys.modules["scipy"] = None
        td._jit.dispatcher.COMPILE_THRESHOLD = 0
        print(td.sweep(td.td_lambda, td.random_walk(5), runs=5, **settings).mean == small.mean)
        print(len(td.learn(td.sarsa_lambda, td.maze("S.G"), episodes=3, seed=0, **settings).steps))
        try:
            td.sweep(td.jit_compile(lambda ep, V, gamma: V), td.random_walk(5), gamma=1)
        except td.JitError as error:
            print("needs Numba" in str(error))
    """
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "True\n3\nTrue\n"


@pytest.mark.slow
def test_an_interrupt_while_numba_loads_does_not_disable_compiling():
    interrupted_call = """
import _thread, signal, sys
import tdlib as td
signal.signal(signal.SIGINT, signal.default_int_handler)
midway = ("import", "numba.core.cpu")
sys.addaudithook(lambda event, what: (event, *what[:1]) == midway and _thread.interrupt_main())
try:
    td.lambda_returns(td.Episode([0] * 10**6 + [1], [0] * 10**6), [0, 0], lam=1, gamma=1)
except KeyboardInterrupt:
    print("stopped")
"""
    assert run_python(interrupted_call + COMPILED_CALL) == "stopped\n" + EXPECTED_OUTPUT


def test_an_interrupt_that_numba_wraps_still_interrupts():
    def entry_point():
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        CompiledFunction.__call__(SimpleNamespace(entry_point=entry_point))
