"""run.py, copied to a folder with a space in its name. pip and the final command are faked."""

import importlib.util
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tdlib_server.lessons import PACKAGE

CLI = "tdlib_server.cli"
DEPENDENCY_FILES = ("requirements.txt", "constraints.txt", "pyproject.toml")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    root = tmp_path / "my course"
    root.mkdir()
    for name in ("run.py", *DEPENDENCY_FILES):
        shutil.copy(PACKAGE.parent / name, root)
    spec = importlib.util.spec_from_file_location("run", root / "run.py")
    run = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(run)
    clone = SimpleNamespace(run=run, installs=[], commands=[], pip=lambda: 0, says=b"")

    def call(command, **options):
        if "-c" in command:
            return subprocess.run(command, **options)
        assert (command[0], options["cwd"]) == (str(run.PYTHON), run.ROOT)
        if "install" not in command:
            return SimpleNamespace(returncode=0, stderr=b"")
        assert "--prefer-binary" in command
        clone.installs.append(command[-1])
        clone.pip_command = command
        return SimpleNamespace(returncode=clone.pip(), stderr=clone.says)

    monkeypatch.setattr(run, "subprocess", SimpleNamespace(run=call))
    monkeypatch.setattr(run, "hand_over", clone.commands.append)
    monkeypatch.setenv("TQDM_DISABLE", "")
    monkeypatch.delenv("TDLIB_UNPINNED", raising=False)
    monkeypatch.chdir(tmp_path)
    return clone


def test_installs_once_and_passes_arguments_on(clone):
    for arguments in (["lab", "--port", "9"], ["test", "-k", "a b"], ["html", "a b"], ["test"]):
        clone.run.main(arguments)
    assert clone.installs == [".", ".[web,dev]"]
    lab, test, html, _ = clone.commands
    assert (lab, html) == ([CLI, "lab", "--port", "9"], [CLI, "html", "a b"])
    assert test[:2] + test[-2:] == ["pytest", "--nbval", "-k", "a b"]
    assert os.environ["TQDM_DISABLE"] == "1"


def test_benchmarks_add_their_tools_to_those_of_the_tests(clone):
    for arguments in (["test"], ["bench", "sweeps", "returns"], ["test"], ["lab"], ["bench"]):
        clone.run.main(arguments)
    assert clone.installs == [".[web,dev]", ".[web,dev,bench]"]
    assert clone.commands[1] == ["benchmarks", "sweeps", "returns"]


def test_each_extra_is_installed_once(clone):
    for command in ("mark", "html", "homework", "html"):
        clone.run.main([command])
    assert clone.installs == [".[homework]", ".[web]"]


@pytest.mark.parametrize("name", DEPENDENCY_FILES)
def test_changed_requirements_are_installed_beside_the_learners_packages(clone, name):
    clone.run.main(["lab"])
    (clone.run.VENV / "mine").touch()
    (clone.run.ROOT / name).write_text("changed")
    clone.run.main(["lab"])
    assert clone.installs == [".", "."]
    assert (clone.run.VENV / "mine").exists()


def test_pinned_versions_are_installed_unless_the_variable_is_set(clone, monkeypatch):
    monkeypatch.setattr(clone.run.platform, "system", lambda: "Linux")
    monkeypatch.setattr(clone.run, "NEWEST_PINNED_PYTHON", sys.version_info[:2])
    clone.run.main(["lab"])
    assert "--constraint=constraints.txt" in clone.pip_command
    monkeypatch.setenv("TDLIB_UNPINNED", "1")
    clone.run.main(["lab"])
    assert "--constraint=constraints.txt" not in clone.pip_command
    assert "--upgrade" in clone.pip_command


@pytest.mark.parametrize(
    ("system", "machine", "version", "is_pinned"),
    [
        ("Linux", "x86_64", (3, 11, 0), True),
        ("Darwin", "arm64", (3, 15, 2), True),
        ("Darwin", "x86_64", (3, 12, 0), False),
        ("Linux", "x86_64", (3, 99, 0), False),
    ],
)
def test_pins_apply_only_where_they_have_wheels(
    clone, monkeypatch, system, machine, version, is_pinned
):
    fake_platform = SimpleNamespace(system=lambda: system, machine=lambda: machine)
    monkeypatch.setattr(clone.run, "platform", fake_platform)
    monkeypatch.setattr(clone.run, "sys", SimpleNamespace(version_info=version))
    assert ("--constraint=constraints.txt" in clone.run.get_version_options()) == is_pinned


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("pip", [press_ctrl_c, lambda: -9], ids=["Ctrl-C", "killed"])
def test_interrupted_install_starts_afresh(clone, pip):
    clone.run.main(["lab"])
    (clone.run.VENV / "half a package").touch()
    clone.pip = pip
    with pytest.raises(SystemExit, match="again"):
        clone.run.main(["test"])
    clone.pip = lambda: 0
    clone.run.main(["lab"])
    assert clone.installs == [".", ".[web,dev]", "."]
    assert not (clone.run.VENV / "half a package").exists()
    assert len(clone.commands) == 2


@pytest.mark.parametrize(
    ("says", "advice"),
    [
        (b"WARNING: Retrying (Retry(total=4))\nERROR: No matching distribution", "the network"),
        (b"ERROR: No matching distribution found for numba", "no release for this Python"),
        (b"error: subprocess-exited-with-error", "no wheel"),
        (b"ERROR: ResolutionImpossible: for help visit", "TDLIB_UNPINNED=1"),
        (b"OSError: [Errno 28] No space left on device", "disk space"),
        (b"OSError: [Errno 13] Permission denied", "what it reports"),
    ],
)
def test_a_failed_install_names_its_cause_and_spoils_nothing(clone, says, advice):
    clone.run.main(["lab"])
    clone.pip, clone.says = lambda: 1, says
    for _ in range(2):
        with pytest.raises(SystemExit, match=advice):
            clone.run.main(["test"])
    clone.run.main(["lab"])
    assert clone.installs == [".", ".[web,dev]", ".[web,dev]"]


@pytest.mark.parametrize(
    ("question", "answer"), [("python_version_tuple", ("3", "99", "0")), ("machine", "other")]
)
def test_environment_of_another_python_is_rebuilt(clone, monkeypatch, question, answer):
    clone.run.main(["lab"])
    (clone.run.VENV / "old package").touch()
    monkeypatch.setattr(clone.run.platform, question, lambda: answer)
    clone.run.main(["lab"])
    assert clone.installs == [".", "."]
    assert not (clone.run.VENV / "old package").exists()


def test_environment_that_lost_its_python_is_rebuilt(clone):
    clone.run.main(["lab"])
    clone.run.PYTHON.unlink()
    clone.run.main(["lab"])
    assert clone.installs == [".", "."]
    assert clone.run.PYTHON.exists()


@pytest.mark.parametrize(
    ("version", "command", "message"),
    [((3, 10), "lab", "3.11 or newer"), ((3, 11), "labs", "Unknown command: labs")],
)
def test_refusals_come_before_any_install(clone, monkeypatch, version, command, message):
    python = SimpleNamespace(version_info=version, version=sys.version, exit=sys.exit)
    monkeypatch.setattr(clone.run, "sys", python)
    with pytest.raises(SystemExit, match=message):
        clone.run.main([command])
    assert not clone.run.VENV.exists()
