"""Collect the submitted files of a directory or zip archive, within limits.

No path from an archive is ever used on disk: a notebook is stored under the digest of its content.
"""

import hashlib
import io
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

MEGABYTE = 2**20
MAX_NOTEBOOK_BYTES = 20 * MEGABYTE
MAX_NESTING_DEPTH = 2
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError)
_SYSTEM_FILE = re.compile(r"\.(?!\.$).*|__MACOSX|__pycache__|Thumbs\.db|desktop\.ini", re.DOTALL)


@dataclass(frozen=True)
class Limits:
    """The most files, and the most bytes of unpacked notebooks and archives."""

    file_count: int
    byte_count: int


DOWNLOAD_LIMITS = Limits(file_count=50_000, byte_count=4000 * MEGABYTE)
NESTED_LIMITS = Limits(file_count=2000, byte_count=200 * MEGABYTE)


@dataclass(frozen=True)
class SubmittedFile:
    """A file of the download.

    Attributes
    ----------
    path : str
        Relative to the download, with "/" between components. An archive counts as a directory.
    digest : str
        The name of the stored copy, or "" if the file was not read.
    problem : str
        Why a file that may hold answers was not read.
    """

    path: str
    digest: str = ""
    problem: str = ""


@dataclass(frozen=True)
class _Entry:
    path: str
    size: int
    open: Callable[[], IO[bytes]]
    problem: str = ""

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix.lower()

    @property
    def size_limit(self) -> int:
        """The most bytes that may be read, which is 0 for a type of file that is never read."""
        return {".ipynb": MAX_NOTEBOOK_BYTES, ".zip": NESTED_LIMITS.byte_count}.get(self.suffix, 0)


class _LimitError(Exception):
    """A `_Budget` is used up."""

    def __init__(self, budget: "_Budget", description: str) -> None:
        super().__init__(f"{description}, which is the limit")
        self.budget = budget


class _Budget:
    """What remains of some `Limits`."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.file_count = 0
        self.byte_count = 0

    def charge(self, entries: list[_Entry]) -> None:
        self.file_count += len(entries)
        self.byte_count += sum(entry.size for entry in entries if entry.size <= entry.size_limit)
        if self.file_count > self.limits.file_count:
            raise _LimitError(self, f"has more than {self.limits.file_count:,} files")
        if self.byte_count > self.limits.byte_count:
            raise _LimitError(self, f"unpacks to more than {self.limits.byte_count // MEGABYTE} MB")


def collect_files(source: Path, store_directory: Path) -> list[SubmittedFile]:
    """List the files of `source`, and copy its notebooks into `store_directory`.

    Parameters
    ----------
    source : Path
        A directory or a zip archive. Archives inside it are opened too.
    store_directory : Path
        An existing directory.

    Raises
    ------
    ValueError
        If `source` is unreadable, empty or past `DOWNLOAD_LIMITS`. A fault in one of its files is
        reported in that file's `problem`, so that one student cannot stop the marking of a class.
    """
    if not source.exists():
        raise ValueError(f"the submissions {source} do not exist")
    budgets = [_Budget(DOWNLOAD_LIMITS)]
    try:
        if source.is_dir():
            files = _collect(list(_list_directory(source)), budgets, store_directory)
        else:
            with ZipFile(source) as archive:
                files = _collect(list(_list_archive(archive, "")), budgets, store_directory)
    except _LimitError as error:
        raise ValueError(f"{source} {error}") from None
    except (BadZipFile, NotImplementedError, UnicodeError):
        raise ValueError(f"{source} is neither a directory nor a complete zip archive") from None
    if not files:
        raise ValueError(f"found no files in {source}")
    return sorted(files, key=lambda file: file.path)


def _list_directory(directory: Path) -> Iterator[_Entry]:
    for path in sorted(directory.rglob("*")):
        relative_path = path.relative_to(directory).as_posix()
        if _is_system_file(relative_path):
            continue
        if path.is_symlink():
            yield _Entry(relative_path, 0, io.BytesIO, "is a symbolic link, which is not followed")
        elif path.is_file():
            yield _Entry(relative_path, path.stat().st_size, partial(io.FileIO, path))


def _list_archive(archive: ZipFile, prefix: str) -> Iterator[_Entry]:
    names: set[str] = set()
    for index, member in enumerate(archive.infolist()):
        name = member.filename.replace("\\", "/").removeprefix("./")
        if name.endswith("/") or _is_system_file(name):
            continue
        problem = _find_member_problem(member, name)
        if name in names:
            name = f"{name} (entry {index + 1})"
            problem = "has the same name as another file of the archive"
        names.add(name)
        yield _Entry(prefix + name, member.file_size, partial(archive.open, member), problem)


def _find_member_problem(member: ZipInfo, name: str) -> str:
    if re.match(r"/|[A-Za-z]:/", name) or ".." in name.split("/"):
        return "has a path that leaves the archive"
    if member.flag_bits & 1:
        return "is protected by a password"
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # Only these have bounded reads.
        return "is compressed by a method other than Deflate"
    return ""


def _is_system_file(path: str) -> bool:
    return any(_SYSTEM_FILE.fullmatch(component) for component in path.split("/"))


def _collect(
    entries: list[_Entry], budgets: list[_Budget], store_directory: Path
) -> list[SubmittedFile]:
    """Read `entries`. `budgets` has one item for the download and one for each open archive."""
    for budget in reversed(budgets):
        budget.charge(entries)
    return [file for entry in entries for file in _read_entry(entry, budgets, store_directory)]


def _read_entry(
    entry: _Entry, budgets: list[_Budget], store_directory: Path
) -> list[SubmittedFile]:
    if entry.problem or not entry.size_limit:
        return [SubmittedFile(entry.path, problem=entry.problem)]
    if entry.size > entry.size_limit:
        problem = f"is larger than the limit of {entry.size_limit // MEGABYTE} MB"
        return [SubmittedFile(entry.path, problem=problem)]
    try:
        with entry.open() as stream:
            content = stream.read(entry.size + 1)
    except _ZIP_ERRORS as error:
        return [SubmittedFile(entry.path, problem=f"cannot be read: {error}")]
    if entry.suffix == ".zip":
        return _read_nested_archive(entry.path, content, budgets, store_directory)
    digest = hashlib.sha256(content).hexdigest()
    (store_directory / digest).write_bytes(content)
    return [SubmittedFile(entry.path, digest)]


def _read_nested_archive(
    path: str, content: bytes, budgets: list[_Budget], store_directory: Path
) -> list[SubmittedFile]:
    if len(budgets) > MAX_NESTING_DEPTH:
        problem = f"is an archive nested deeper than the limit of {MAX_NESTING_DEPTH} levels"
        return [SubmittedFile(path, problem=problem)]
    try:
        archive = ZipFile(io.BytesIO(content))
    except _ZIP_ERRORS:
        return [SubmittedFile(path, problem="is not a complete zip archive")]
    budget = _Budget(NESTED_LIMITS)
    try:
        with archive:
            entries = list(_list_archive(archive, f"{path}/"))
            files = _collect(entries, [*budgets, budget], store_directory)
    except _LimitError as error:
        if error.budget is not budget:
            raise
        return [SubmittedFile(path, problem=str(error))]
    return files or [SubmittedFile(path)]
