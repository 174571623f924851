"""Runs in Pyodide, once: compile an archive's modules, so that no submission pays for it."""

import importlib.util
import io
import marshal
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

_EXCLUDED_DIRECTORIES = {"tests", "f2py", "include"}
_EXCLUDED_SUFFIXES = {".pyi", ".pxd", ".a"}
_UNCHECKED_HEADER = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8)  # PEP 552


def precompile_archive(path: str) -> None:
    """Replace each source file of the zip archive `path` with its bytecode, uncompressed."""
    output = io.BytesIO()
    with ZipFile(path) as source, ZipFile(output, "w") as target:
        for name in source.namelist():
            member = PurePosixPath(name)
            if _EXCLUDED_DIRECTORIES & set(member.parts) or member.suffix in _EXCLUDED_SUFFIXES:
                continue
            if member.suffix == ".py":
                code = compile(source.read(name), name, "exec", dont_inherit=True)
                target.writestr(f"{name}c", _UNCHECKED_HEADER + marshal.dumps(code))
            else:
                target.writestr(name, source.read(name))
    Path(path).write_bytes(output.getvalue())
