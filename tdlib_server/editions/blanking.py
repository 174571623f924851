"""Remove the answers saved in a lesson, and the outputs that were computed from them."""

from pathlib import Path

from nbformat import NotebookNode

from tdlib_server import lessons
from tdlib_server.editions.cell_code import (
    GAP,
    emptied,
    exercise_name,
    find_bound_names,
    find_check_calls,
    find_imported_names,
    find_read_names,
)
from tdlib_server.editions.merge import is_archived_code
from tdlib_server.editions.origin import RECORD, compute_digest, origin_of, stamp, text_ids
from tdlib_server.editions.outputs import clear_outputs, find_dependent_cells

# Names that give access to a kernel's earlier verdicts, inputs or results, or to magics.
_KERNEL_STATE_NAMES = frozenset({"check", "progress", "In", "Out", "_", "__", "___", "get_ipython"})


def read_blank_lesson(path: Path) -> NotebookNode:
    """Read a lesson with its exercises unanswered, whatever was saved in the file.

    Hints, solutions and edits that are no part of an answer are retained.

    Parameters
    ----------
    path : Path
        A lesson of the course, a copy of one, or a teacher's own notebook. It is not modified.

    Returns
    -------
    NotebookNode
        The lesson without saved answers, the cells that only served them, the outputs that may
        depend on them, and widget state. Its metadata holds a format 2 record.

    Raises
    ------
    ValueError
        If `path` is not a readable notebook.
    """
    notebook = lessons.read_notebook(path)
    origin = origin_of(notebook, path.name)
    is_as_issued = origin.digest == compute_digest(notebook)
    if lessons.is_original(path) or not origin.cells:
        edited = _find_edited_cells(notebook, [cell.id for cell in notebook.cells])
        stamp(notebook, path.name, new_blanks=False)
        answers = _blank_answers(notebook, edited, {})
    else:
        # A copy retains its record, so that a student's `update` retains the teacher's edits.
        notebook.metadata[RECORD] = origin
        edited = _find_edited_cells(notebook, origin.cells)
        course_sources = _read_course_sources(path.name)
        answers = _remove_answer_helpers(notebook, edited, course_sources)
        answers += _blank_answers(notebook, edited, course_sources)
    notebook.cells = [cell for cell in notebook.cells if not is_archived_code(cell)]
    if answers or not is_as_issued:
        _clear_dependent_outputs(notebook, answers)
    notebook.metadata.pop("widgets", None)
    return notebook


def _find_edited_cells(notebook: NotebookNode, issued_ids: list[str]) -> list[NotebookNode]:
    """Find the code cells that were added or edited since the lesson was issued."""
    return [
        cell
        for cell, text_id in zip(notebook.cells, text_ids(notebook), strict=True)
        if cell.cell_type == "code" and text_id not in issued_ids
    ]


def _read_course_sources(file_name: str) -> dict[str, str]:
    """Read the source of each cell, by id, from the installed lesson of this name."""
    path = lessons.lessons_folder() / file_name
    if not path.is_file():
        return {}
    notebook = lessons.read_notebook(path)
    return dict(zip(text_ids(notebook), (cell.source for cell in notebook.cells), strict=True))


def _is_exercise(cell: NotebookNode) -> bool:
    return bool(cell.cell_type == "code" and "exercise" in lessons.tags(cell))


def _blank_answers(
    notebook: NotebookNode, edited: list[NotebookNode], course_sources: dict[str, str]
) -> list[NotebookNode]:
    """Blank the exercises, and edited cells that check an answer. Return the cells as saved."""
    blanks = notebook.metadata[RECORD].blanks
    blanks_by_name = {exercise_name(blank): blank for blank in blanks.values()}
    blanks_by_name.pop("", None)
    answers = []
    for cell in notebook.cells:
        if _is_exercise(cell) or (cell.id in blanks and cell.cell_type == "code"):
            name = exercise_name(cell.source)
            blank = blanks.get(cell.id) or blanks_by_name.get(name) or emptied(cell.source)
        elif cell in edited and _holds_answer(cell.source, course_sources.get(cell.id, "")):
            blank = course_sources.get(cell.id) or emptied(cell.source)
        elif cell.id in blanks:  # an exercise that was turned into a Markdown or raw cell
            cell.cell_type = "code"
            cell.pop("attachments", None)
            clear_outputs(cell)
            blank = blanks[cell.id]
        else:
            continue
        if cell.source != blank:
            answers.append(NotebookNode(cell))
            cell.source = blank
            clear_outputs(cell)
    return answers


def _holds_answer(source: str, course_source: str) -> bool:
    """Whether an edited cell fills in a gap of `course_source`, or checks something new."""
    if GAP.search(course_source):
        return True
    # `exercise_name` also finds the check in a cell that has a syntax error.
    if exercise_name(source) and not course_source:
        return True
    return not find_check_calls(source) <= find_check_calls(course_source)


def _remove_answer_helpers(
    notebook: NotebookNode, edited: list[NotebookNode], course_sources: dict[str, str]
) -> list[NotebookNode]:
    """Undo the edits that define what an answer reads, or that draft it. Return them as saved."""
    blanks = notebook.metadata[RECORD].blanks
    course_exercises = {exercise_name(blank) for blank in blanks.values()} - {""}
    answers = [
        cell
        for cell in edited
        if cell.id in blanks or exercise_name(cell.source) in course_exercises
    ]
    other_cells = [cell for cell in notebook.cells if cell not in answers]
    shared_imports = find_imported_names(*other_cells) & find_read_names(*other_cells)
    blank_cells = [NotebookNode(cell_type="code", source=blank) for blank in blanks.values()]
    answer_names = find_read_names(*answers) | find_bound_names(*blank_cells)
    unedited = [cell for cell in notebook.cells if cell not in edited]
    required_names = find_read_names(*unedited) - find_bound_names(*unedited, *blank_cells)
    candidates = [
        cell
        for cell in edited
        if not (cell in answers or _is_exercise(cell) or exercise_name(cell.source))
        # A cell that the lesson requires can be restored, but never removed.
        and (cell.id in course_sources or not find_bound_names(cell) & required_names)
    ]
    removed_names: set[str] = set()
    helpers: list[NotebookNode] = []

    def find_new_names(cell: NotebookNode) -> set[str]:
        course_cell = NotebookNode(cell, source=course_sources.get(cell.id, ""))
        return find_bound_names(cell) - find_bound_names(course_cell) - shared_imports

    def find_next_helper() -> NotebookNode | None:
        for cell in candidates:
            missing_names = find_read_names(cell) & removed_names - find_bound_names(cell)
            if find_new_names(cell) & answer_names or missing_names:
                return cell
        return None

    while (helper := find_next_helper()) is not None:
        candidates.remove(helper)
        helpers.append(NotebookNode(helper))
        new_names = find_new_names(helper)
        if new_names & answer_names:
            answer_names |= find_read_names(helper)
        if helper.id in course_sources:
            helper.source = course_sources[helper.id]
            clear_outputs(helper)
        else:
            notebook.cells.remove(helper)
        removed_names |= find_bound_names(helper) | new_names
        removed_names -= find_bound_names(*notebook.cells)
    return helpers


def _clear_dependent_outputs(notebook: NotebookNode, answers: list[NotebookNode]) -> None:
    """Clear each output that an answer may have affected, even an answer since deleted."""
    exercises = [cell for cell in notebook.cells if _is_exercise(cell)]
    answer_names = find_bound_names(*answers, *exercises) - find_imported_names(*notebook.cells)
    dependent_cells = find_dependent_cells(notebook.cells, answer_names | _KERNEL_STATE_NAMES)
    clear_outputs(*exercises, *dependent_cells)
