"""The record, in a lesson's metadata, that tells the course's cells from a learner's.

docs/install.md gives its fields. Lessons of format 1 carry none: format_1.json holds theirs.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from tdlib_server.editions.cell_code import GAP, emptied
from tdlib_server.lessons import tags

RECORD = "td_lambda_course"
_UNKNOWN: dict[str, Any] = {"format": 2, "cells": [], "blanks": {}, "handout": False, "digest": ""}
_FORMAT_1 = json.loads(Path(__file__).with_name("format_1.json").read_bytes())


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def text_ids(notebook: NotebookNode) -> list[str]:
    """An id for each cell, made from its text, so that it survives editors that make up ids."""
    texts = [cell.source for cell in notebook.cells]
    return [_hash(f"{texts[: end + 1].count(text)} {text}") for end, text in enumerate(texts)]


def compute_digest(notebook: NotebookNode) -> str:
    """Hash all the cells, with their ids, metadata and outputs."""
    return _hash(json.dumps(notebook.cells, sort_keys=True))


def origin_of(notebook: NotebookNode, name: str) -> NotebookNode:
    """The record of the notebook in the file `name`. It lists no cells if this is no lesson."""
    origin = NotebookNode(_UNKNOWN)
    present = {*text_ids(notebook), *(cell.id for cell in notebook.cells)}
    if (first := _FORMAT_1.get(name)) and not present.isdisjoint(first["cells"]):
        origin.update(blanks=first["blanks"], digest=first["digest"])
        origin.handout = present.isdisjoint(first["withheld"])
        origin.cells = [
            c for c in first["cells"] if not (origin.handout and c in first["withheld"])
        ]
    record = notebook.metadata.get(RECORD, {})
    _validate_record(record, name)
    return NotebookNode(origin | record)


def _validate_record(record: object, file_name: str) -> None:
    damaged = f"{file_name} has a damaged record in its metadata"
    if not isinstance(record, dict):
        raise ValueError(f"{damaged}: {RECORD} must be an object")
    fields = _UNKNOWN | record
    if fields["format"] != _UNKNOWN["format"]:
        raise ValueError(
            f"{file_name} has format {fields['format']!r}, and this version of the course reads "
            f"formats up to {_UNKNOWN['format']}; upgrade the course"
        )
    for key, default in _UNKNOWN.items():
        if not isinstance(fields[key], type(default)):
            raise ValueError(f"{damaged}: {RECORD}.{key} must be a {type(default).__name__}")
    if not all(isinstance(text, str) for text in (*fields["cells"], *fields["blanks"].values())):
        raise ValueError(f"{damaged}: {RECORD}.cells and {RECORD}.blanks must hold strings")


def stamp(notebook: NotebookNode, name: str, *, new_blanks: bool = True) -> None:
    """Record the notebook as the course's own. Without `new_blanks`, an edited exercise that still
    has a gap counts as half answered. An answer is never recorded as a blank."""
    earlier, blanks, ids = origin_of(notebook, name).blanks, {}, text_ids(notebook)
    for cell, key in zip(notebook.cells, ids, strict=True):
        if cell.cell_type == "code" and "exercise" in tags(cell):
            is_blank = GAP.search(cell.source) and (new_blanks or cell.id == key)
            blanks[key] = cell.source if is_blank else earlier.get(cell.id) or emptied(cell.source)
        cell.id = key
    digest = compute_digest(notebook)
    notebook.metadata[RECORD] = _UNKNOWN | {"cells": ids, "blanks": blanks, "digest": digest}
