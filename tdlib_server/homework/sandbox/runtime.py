"""Prepare the sandbox's files, and start Deno on them."""

import ast
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from deno import find_deno_bin
from platformdirs import user_cache_path

from tdlib_server.homework.sandbox.process import MonitoredProcess, ProcessError
from tdlib_server.lessons import PACKAGE

CACHE_DIRECTORY = user_cache_path("td-lambda-course")
_GUEST_DIRECTORY = Path(__file__).resolve().with_name("guest")
_STARTUP_TIMEOUT_SECONDS = 300
_V8_OPTIONS = (
    "--wasm-max-mem-pages=8192",  # 512 MiB, past which Python raises MemoryError
    "--disallow-code-generation-from-strings",
    "--wasm-tiering-budget=1000000000",  # Optimizing the startup code does not pay off.
)
_DENO_OPTIONS = (
    "--allow-read=.",
    "--no-prompt",
    "--no-remote",
    "--no-npm",
    "--no-config",
    "--no-lock",
    "--quiet",
    f"--v8-flags={','.join(_V8_OPTIONS)}",
)


def prepare_runtime() -> Path:
    """Return the directory of Pyodide and NumPy. The first call downloads and compiles them."""
    from tdlib_server.site import libraries  # slow, and a grading worker never needs it

    script = (_GUEST_DIRECTORY / "precompile.py").read_bytes()
    versions = f"{libraries.NPM['pyodide']} {libraries.NUMPY_SHA256}".encode()
    directory = CACHE_DIRECTORY / "sandbox" / hashlib.sha256(versions + script).hexdigest()[:16]
    if directory.is_dir():
        return directory
    files = libraries.fetch_python_runtime(CACHE_DIRECTORY / "site")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=directory.parent) as temporary_directory:
        draft_directory = Path(temporary_directory, "runtime").resolve()
        for name, content in files.items():
            (draft_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (draft_directory / name).write_bytes(content)
        result = subprocess.run(
            build_deno_command(
                _GUEST_DIRECTORY / "precompile.mjs", draft_directory, "--allow-write=."
            ),
            input=script,
            cwd=draft_directory,
            env=_build_environment(Path(temporary_directory)),
            capture_output=True,
        )
        if result.returncode:
            raise OSError(f"Deno cannot run Pyodide: {result.stderr.decode(errors='replace')}")
        try:
            draft_directory.rename(directory)
        except OSError:
            if not directory.is_dir():  # Otherwise a concurrent command has prepared it.
                raise
    return directory


def start_sandbox(runtime_directory: Path, temporary_directory: Path) -> MonitoredProcess:
    """Start a new Python that is ready for the requests of `guest.server.Session`.

    Parameters
    ----------
    runtime_directory : Path
        The result of `prepare_runtime`. Deno may read it until the submission starts.
    temporary_directory : Path
        An empty directory for Deno's own caches, which no two sandboxes share.
    """
    runtime_directory = runtime_directory.resolve()
    command = build_deno_command(_GUEST_DIRECTORY / "main.mjs", runtime_directory)
    process = MonitoredProcess(command, runtime_directory, _build_environment(temporary_directory))
    process.set_timeout(_STARTUP_TIMEOUT_SECONDS, _STARTUP_TIMEOUT_SECONDS)
    try:
        process.exchange_message({"modules": collect_guest_modules()})
    except ProcessError as error:
        process.close()
        raise OSError(
            f"the sandbox did not start ({error}); delete {runtime_directory} and try again"
        ) from error
    return process


@cache
def collect_guest_modules() -> dict[str, str]:
    """Return the sources, by path, of `guest` and of the part of tdlib that defines Episode."""
    modules = {
        f"guest/{path.name}": path.read_text("utf-8") for path in _GUEST_DIRECTORY.glob("*.py")
    }
    modules["tdlib/__init__.py"] = ""
    pending_names = ["tdlib.episodes"]
    while pending_names:
        name = f"{pending_names.pop().replace('.', '/')}.py"
        path = PACKAGE.parent / name
        if name in modules or not name.startswith("tdlib/") or not path.is_file():
            continue
        modules[name] = path.read_text("utf-8")
        for node in ast.parse(modules[name]).body:
            if isinstance(node, ast.ImportFrom):
                pending_names.append(f"{node.module}")
                pending_names += [f"{node.module}.{alias.name}" for alias in node.names]
    return modules


def build_deno_command(script_path: Path, runtime_directory: Path, *options: str) -> list[str]:
    """Return a command whose only permission, besides `options`, is to read its directory."""
    pyodide_url = (runtime_directory / "pyodide" / "pyodide.mjs").as_uri()
    return [find_deno_bin(), "run", *_DENO_OPTIONS, *options, str(script_path), pyodide_url]


def _build_environment(temporary_directory: Path) -> dict[str, str]:
    environment = {
        "DENO_DIR": str(temporary_directory),
        "DENO_NO_UPDATE_CHECK": "1",
        "NO_COLOR": "1",
    }
    if "SYSTEMROOT" in os.environ:  # Windows starts no program without it.
        environment["SYSTEMROOT"] = os.environ["SYSTEMROOT"]
    return environment
