"""The directory that `mark` writes. It keeps finished work, and the teacher's edits."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from tdlib_server import lessons
from tdlib_server.homework import tables

STATE_DIRECTORY = Path(".mark")
BACKUP_DIRECTORY = Path("backups")
_MANIFEST = STATE_DIRECTORY / "manifest.json"


class OutputDirectory:
    """A new or empty directory, or one that `mark` wrote for the same questions."""

    def __init__(self, path: Path, question_names: Sequence[str]) -> None:
        self.path = path
        self.cache_directory = path / STATE_DIRECTORY / "results"
        self._question_names = list(question_names)
        self._digests: dict[str, str] = {}
        self._forms: dict[Path, bytes | None] = {}
        if (path / _MANIFEST).is_file():
            self._load_manifest()
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise ValueError(
                f"{path} already exists; name a new or empty directory, or one that `mark` wrote"
            )

    def create(self) -> None:
        """Make the directory, so that a later run recognizes it."""
        self._save_manifest()
        self.cache_directory.mkdir(exist_ok=True)

    def read_form(self, name: Path) -> bytes:
        """Read a file that the teacher fills in. `update` replaces only this content of it."""
        path = self.path / name
        self._forms[name] = tables.read_table_file(path) if path.exists() else None
        return self._forms[name] or b""

    def update(self, files: Mapping[Path, bytes]) -> list[Path]:
        """Write `files`, and remove the other files of an earlier run.

        Returns
        -------
        list of Path
            The backups of files that the teacher had edited.
        """
        for name, content in self._forms.items():
            if self._read(name) != content:
                raise ValueError(f"{self.path / name} was saved meanwhile; run this again")
        backups = []
        for name in sorted(files.keys() | set(map(Path, self._digests))):
            old_content = self._read(name)
            if old_content == files.get(name):
                continue
            if old_content and compute_digest(old_content) != self._digests.get(name.as_posix()):
                backups.append(self._back_up(name, old_content))
            if name in files:
                lessons.write_file(self.path / name, files[name], old_content)
            else:
                (self.path / name).unlink()
        self._digests = {name.as_posix(): compute_digest(files[name]) for name in files}
        self._save_manifest()
        return backups

    def _read(self, name: Path) -> bytes | None:
        path = self.path / name
        return path.read_bytes() if path.exists() else None

    def _back_up(self, name: Path, content: bytes) -> Path:
        names = (BACKUP_DIRECTORY / f"{name.stem}.{number}{name.suffix}" for number in count(1))
        backup = next(name for name in names if not (self.path / name).exists())
        lessons.write_file(self.path / backup, content)
        return backup

    def _load_manifest(self) -> None:
        try:
            manifest = json.loads((self.path / _MANIFEST).read_bytes())
            stored_names = manifest["questions"]
            self._digests = manifest["digests"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.path / _MANIFEST} is damaged: {error}") from None
        if stored_names != self._question_names:
            raise ValueError(
                f"{self.path} holds the marks of another homework ({', '.join(stored_names)}); "
                "name a new directory"
            )

    def _save_manifest(self) -> None:
        manifest = {"questions": self._question_names, "digests": self._digests}
        content = json.dumps(manifest).encode()
        lessons.write_file(self.path / _MANIFEST, content, self._read(_MANIFEST))


def compute_digest(content: bytes) -> str:
    """Return the SHA-256 digest of `content`, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()
