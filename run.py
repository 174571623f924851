"""Set up the course in .venv on first use, then run a command there.

python run.py lab [FOLDER]         open your copy of the lessons; options go to JupyterLab
python run.py lab --in-place       open the course's own lessons, to edit them
python run.py update [FOLDER]      renew your copy after a `git pull`, keeping your work
python run.py test                 run the fast tests and every lesson; options go to pytest
python run.py test --all           also run the slow tests, and those that need Chromium
python run.py bench [PART ...]     run the benchmarks, or some of them
python run.py refresh [NOTEBOOKS]  rerun lessons and clean them for a commit
python run.py handout FOLDER       write the lessons without hints and solutions
python run.py html FOLDER          write the lessons as a website that needs no kernel
python run.py colab FOLDER         write the lessons for Google Colab
python run.py exercises            list the exercises that homework can hold
python run.py homework FOLDER ...  write homework with each student's own numbers (see --help)
python run.py mark HOMEWORK ...    mark its submissions in a sandbox (see --help)
python run.py binder-link          print this repository's Binder link and badge
"""

import hashlib
import os
import platform
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path
from subprocess import PIPE

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
COMMANDS = re.findall(r"^python run.py (\S+)", __doc__, re.MULTILINE)
EXTRAS = {"html": "[web]", "test": "[web,dev]", "bench": "[web,dev,bench]"}
EXTRAS["mark"] = "[homework]"
DEPENDENCY_FILES = ("requirements.txt", "constraints.txt", "pyproject.toml")
NEWEST_PINNED_PYTHON = (3, 15)
UNPINNED_VARIABLE = "TDLIB_UNPINNED"
UNPINNED_ADVICE = f"Try another version of Python, or set {UNPINNED_VARIABLE}=1"
# loadscope keeps all the cells of a notebook in one kernel, in order.
PYTEST = "pytest --nbval --nbval-current-env -n auto --maxprocesses 4 --dist loadscope"
# What pip says, and the cause. Without a network it also finds no distribution, so that is first.
CAUSES = {
    "No module named ensurepip": "On Debian or Ubuntu, install the package python3-venv",
    "No space left": "Free some disk space",
    "Retrying (": "Check the network",
    "No matching distribution": f"A package has no release for this Python. {UNPINNED_ADVICE}",
    "subprocess-exited-with-error": f"A package has no wheel for this Python. {UNPINNED_ADVICE}",
    "ResolutionImpossible": f"A pinned version is not available. {UNPINNED_ADVICE}",
    "": "Mend what it reports",
}


def has_this_python() -> bool:
    """Does .venv run, on this version of Python and this kind of processor?"""
    code = "import platform as p; print(p.python_version_tuple()[:2], p.machine())"
    ours = f"{platform.python_version_tuple()[:2]} {platform.machine()}".encode()
    return PYTHON.exists() and ours in subprocess.run([PYTHON, "-c", code], stdout=PIPE).stdout


def get_version_options() -> "list[str]":
    """Return the pip options that select the versions in constraints.txt, or else the newest.

    The pinned versions lack wheels for Intel Macs, and for a Python released after them.
    """
    is_intel_mac = (platform.system(), platform.machine()) == ("Darwin", "x86_64")
    is_newer_python = sys.version_info[:2] > NEWEST_PINNED_PYTHON
    if os.getenv(UNPINNED_VARIABLE) == "1" or is_intel_mac or is_newer_python:
        return ["--upgrade", "--upgrade-strategy=eager"]
    return ["--constraint=constraints.txt"]


def install(extras: str) -> None:
    """Bring .venv up to date, unless it already is."""
    version_options = get_version_options()
    inputs = [(ROOT / name).read_bytes() for name in DEPENDENCY_FILES]
    inputs += [option.encode() for option in version_options]
    fingerprint = hashlib.sha256(b"".join([bytes(ROOT), *inputs])).hexdigest()
    wanted = {fingerprint, *re.findall(r"\w+", extras)}
    installed, unfinished = VENV / "course-installed", VENV / "course-unfinished"
    if unfinished.exists() or not has_this_python():
        PYTHON.unlink(missing_ok=True)  # First, so that an interrupted clearing is noticed too.
        venv.create(VENV, clear=True, symlinks=os.name != "nt")
    present = set(installed.read_text().split() if installed.exists() else [])
    if wanted <= present:
        return
    print(f"Installing the course into {VENV}. This takes a few minutes, once.", flush=True)
    unfinished.touch()
    pip = ["pip", "install", "--disable-pip-version-check", "--prefer-binary", *version_options]
    pip += ["-e", f".{extras}"]
    for step in (["ensurepip", "--default-pip"], pip):
        done = subprocess.run([str(PYTHON), "-m", *step], cwd=ROOT, stderr=PIPE)
        print(report := done.stderr.decode(errors="replace"), end="", file=sys.stderr)
        if done.returncode:
            if done.returncode == 1:  # It gave up in good order, so what worked before still works.
                unfinished.unlink()
            advice = next(advice for sign, advice in CAUSES.items() if sign in report)
            sys.exit(f"The install failed; see above. {advice}, then run this again.")
    installed.write_text(" ".join(wanted | present if fingerprint in present else wanted))
    unfinished.unlink()


def hand_over(module_and_arguments: "list[str]") -> None:
    """Run a module in .venv, as if the environment were activated."""
    os.environ["PATH"] = os.pathsep.join([str(PYTHON.parent), *os.get_exec_path()])
    # Python skips the editable install's .pth file if macOS marks it hidden.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
    command = [str(PYTHON), "-P", "-m", *module_and_arguments]
    if os.name == "nt":  # Windows has no true exec, so wait, and leave Ctrl-C to the child.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


def main(arguments: "list[str]") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is what meets an old Python)
        sys.exit(f"The course needs Python 3.11 or newer; this is {sys.version.split()[0]}.")
    if not arguments or arguments[0] not in COMMANDS:
        print(__doc__)
        sys.exit(0 if arguments in ([], ["-h"], ["--help"]) else f"Unknown command: {arguments[0]}")
    try:
        install(EXTRAS.get(arguments[0], ""))
    except KeyboardInterrupt:
        sys.exit("\nThe install was interrupted. Run this again to start it afresh.")
    if arguments[0] == "test":
        os.chdir(ROOT)
        os.environ["TQDM_DISABLE"] = "1"  # A progress bar's text depends on timing.
        hand_over([*PYTEST.split(), *arguments[1:]])
    elif arguments[0] == "bench":
        os.chdir(ROOT)
        hand_over(["benchmarks", *arguments[1:]])
    else:
        hand_over(["tdlib_server.cli", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
