"""Carry a learner's work from their copy of a lesson into its new edition."""

from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell

from tdlib_server.editions.cell_code import (
    Statement,
    exercise_name,
    find_bound_names,
    find_imported_names,
    statements,
)
from tdlib_server.editions.origin import RECORD, compute_digest, origin_of, text_ids
from tdlib_server.editions.outputs import clear_outputs, find_dependent_cells
from tdlib_server.lessons import parse_notebook, read_notebook_file

_NOTE = "> **Your version** of a cell that the course has since changed or removed:\n\n"
_ARCHIVED_CODE_PREFIX = f"{_NOTE}````python\n"  # Saved lessons of format 2 contain this text.
_GO_ON = "raises-exception"  # With this tag, an error in a cell does not stop Run All.


def exercises_in(record: NotebookNode) -> dict[str, str]:
    """The id of each exercise's cell, by the exercise's name."""
    return {exercise_name(blank): key for key, blank in record.blanks.items()}


def is_archived_code(cell: NotebookNode) -> bool:
    """Whether `merge` wrote this cell to quote a learner's code, which may be an answer."""
    return bool(cell.cell_type == "markdown" and cell.source.startswith(_ARCHIVED_CODE_PREFIX))


class Work:
    """A learner's copy of a lesson, and what they have done to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = read_notebook_file(path)
        self.notebook = parse_notebook(self.content, path)
        self.origin = origin = origin_of(self.notebook, path.name)
        self.cells: dict[str, NotebookNode] = {}  # by the id that each was issued with, if any
        self.own: set[str] = set()  # the cells that they wrote or edited
        names, ids = exercises_in(origin), {cell.id for cell in self.notebook.cells}
        for cell, text_id in zip(self.notebook.cells, text_ids(self.notebook), strict=True):
            lost = set(origin.cells) - ids - set(self.cells)  # Some editors make up new ids.
            guesses = (text_id, names.get(exercise_name(cell.source), ""))
            key = (
                cell.id
                if cell.id in origin.cells
                else next((k for k in guesses if k in lost), cell.id)
            )
            if text := cell.source.strip():
                self.cells[key], blank = cell, origin.blanks.get(key)
                if text != blank.strip() if blank else text_id != key or key not in origin.cells:
                    self.own.add(key)
        self.answers = {name: key for name, key in names.items() if key in self.own}
        self.changed = bool(self.own) or list(self.cells) != origin.cells
        # Otherwise the outputs are still the course's, and those of the new edition replace them.
        self.has_own_outputs = compute_digest(self.notebook) != origin.digest


def merge(new: NotebookNode, work: Work | None, others: list[Work], kept: Collection[str]) -> None:
    """Put `work` into `new`, with the answers of `others` to exercises that have moved here.
    The answers named in `kept` find their exercises, here or in another lesson."""
    slots, exercises = {cell.id: cell for cell in new.cells}, exercises_in(new.metadata[RECORD])
    below: dict[str, list[NotebookNode]] = {key: [] for key in slots}
    earlier: dict[str, list[Statement]] = {}  # the code that stood above each carried cell
    ids_with_own_outputs: set[str] = set()

    def carry(source: Work, key: str, place: str, *, replace: bool) -> None:
        cell = from_dict(source.cells[key] | {"id": place if replace else new_code_cell().id})
        earlier[cell.id] = statements(*list(source.cells.values())[: list(source.cells).index(key)])
        if replace:
            cell.metadata, slots[place] = cell.metadata | slots[place].metadata, cell
        else:
            below[place].append(cell)

    if work:
        new.metadata = new.metadata | work.notebook.metadata | {RECORD: new.metadata[RECORD]}
        words = {tuple(cell.source.split()): cell.id for cell in new.cells}
        # Their cells follow the last one that has a counterpart in the new lesson.
        place = new.cells[0].id
        for key, cell in work.cells.items():
            name = exercise_name(work.origin.blanks.get(key, ""))
            same = exercises.get(name, key if key in slots else "")
            like = get_close_matches(tuple(cell.source.split()), words, 1, 0.5)
            place = same or (words[tuple(like[0])] if like and key in work.origin.cells else place)
            if key in work.own and (same or key not in work.origin.cells):
                carry(work, key, place, replace=bool(same))
            elif key in work.own and name not in kept:
                below[place] += _set_aside(cell, statements(*new.cells))
            elif same:
                slots[same].metadata = cell.metadata | slots[same].metadata
                is_same_code = cell.cell_type == slots[same].cell_type == "code"
                if work.has_own_outputs and is_same_code and cell.source == slots[same].source:
                    slots[same].update(outputs=cell.outputs, execution_count=cell.execution_count)
                    ids_with_own_outputs.add(same)
        deleted = set(work.origin.cells) - set(work.cells)  # Code comes back, as others need it.
        slots = {
            k: cell for k, cell in slots.items() if k not in deleted or cell.cell_type == "code"
        }
    for other in others:
        for name in sorted(other.answers.keys() & exercises.keys()):
            key, place = other.answers[name], exercises[name]
            if all(c.source != other.cells[key].source for c in (slots[place], *below[place])):
                carry(other, key, place, replace=place not in earlier)
    cells = [cell for key in below for cell in (slots.get(key), *below[key]) if cell]
    new.cells = _runnable(
        cells, earlier, slots, set(slots) - set(work.origin.cells if work else ())
    )
    carried_cells = [cell for cell in new.cells if cell.id in earlier]
    _clear_stale_outputs(new, carried_cells, ids_with_own_outputs | set(earlier))


def _clear_stale_outputs(
    merged: NotebookNode, carried_cells: list[NotebookNode], ids_with_own_outputs: set[str]
) -> None:
    """Clear the course's outputs that the learner's code would change, such as "0 of 4 done"."""
    exercise_ids = merged.metadata[RECORD].blanks
    names = find_bound_names(*carried_cells) - find_imported_names(*merged.cells)
    if any(cell.id in exercise_ids for cell in carried_cells):
        names.add("progress")
    for cell in find_dependent_cells(merged.cells, names):
        if cell.id not in ids_with_own_outputs and cell.id not in exercise_ids:
            clear_outputs(cell)


def _restored(code: list[Statement]) -> list[NotebookNode]:
    lines = ["# From your earlier copy of the lesson.", *(part.text for part in code)]
    return [new_code_cell("\n".join(lines), metadata={"tags": [_GO_ON]})] if code else []


def _set_aside(cell: NotebookNode, lesson: list[Statement]) -> list[NotebookNode]:
    """An edit of a cell that has gone could upset the new lesson, so only its imports still run."""
    if cell.cell_type != "code":
        return [NotebookNode(cell, id=new_code_cell().id, source=_NOTE + cell.source)]
    bound = {name for part in lesson for name in part.binds}
    imports = [p for p in statements(cell) if p.text.startswith(("import ", "from "))]
    wanted = [part for part in imports if part.binds - bound and "tdlib" not in part.text]
    return [new_markdown_cell(f"{_ARCHIVED_CODE_PREFIX}{cell.source}\n````"), *_restored(wanted)]


def _runnable(
    cells: list[NotebookNode],
    earlier: dict[str, list[Statement]],
    lesson: Collection[str],
    new: set[str],
) -> list[NotebookNode]:
    """Give each carried cell the definitions that it has lost, where it upsets no `new` cell."""
    defined: set[str] = set()
    body, last = [], []
    for index, cell in enumerate(cells):
        code, restored = statements(cell), list[Statement]()
        missing = _needs(code) - defined
        for part in reversed(earlier.get(cell.id, [])):
            if part.binds & missing:
                restored.insert(0, part)
                missing = (missing - part.binds) | (part.reads - defined)
        binds = {name for part in restored + code for name in part.binds}
        added = cell.id not in lesson and cell.cell_type == "code"
        if cell.id in earlier and (added or any(" tdlib." in part.text for part in code)):
            cell.metadata.tags = list(dict.fromkeys([*cell.metadata.get("tags", []), _GO_ON]))
        if added and binds & defined & _needs(
            statements(*(c for c in cells[index:] if c.id in new))
        ):
            last += [*_restored(restored), cell]
            continue
        body += [*_restored(restored), cell]
        defined |= binds
    return body + last


def _needs(code: list[Statement]) -> set[str]:
    """The names that the code reads before it has given them a value."""
    names: set[str] = set()
    for part in reversed(code):
        names = (names - part.binds) | part.reads
    return names
