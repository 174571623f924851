"""A git merge driver that merges notebooks by cell, and resolves conflicts for the student.

hub/jupyterhub_config.py registers it for nbgitpuller, whose merge by lines ignores cell boundaries.
"""

from argparse import ArgumentParser
from copy import deepcopy
from pathlib import Path

from nbformat import NotebookNode

from tdlib_server import lessons
from tdlib_server.editions.cell_code import exercise_name
from tdlib_server.editions.origin import RECORD


def merge_notebooks(
    base: NotebookNode, student: NotebookNode, teacher: NotebookNode
) -> NotebookNode:
    """Merge two descendants of a notebook, matching their cells by id.

    Parameters
    ----------
    base, student, teacher : NotebookNode
        The common ancestor and the two versions. None is modified.

    Returns
    -------
    NotebookNode
        The teacher's cells in the teacher's order, with every cell that the student added or
        edited, and the student's outputs wherever the source is the student's. A cell that one
        side deleted is absent, unless the other side edited it.
    """
    base, merged = deepcopy(base), deepcopy(student)
    _match_reissued_exercises(base, merged, teacher)
    base_sources = {cell.id: cell.source for cell in base.cells}
    teacher_ids = {cell.id for cell in teacher.cells}
    student_cells = {cell.id: cell for cell in merged.cells}

    def is_edited(cell: NotebookNode) -> bool:
        return bool(cell.source != base_sources.get(cell.id))

    # A cell that only the student has follows the last cell that both have; None is the top.
    following: dict[str | None, list[NotebookNode]] = {}
    anchor_id = None
    for cell in merged.cells:
        if cell.id in teacher_ids:
            anchor_id = cell.id
        elif is_edited(cell):
            following.setdefault(anchor_id, []).append(cell)

    merged.cells = following.get(None, [])
    for cell in teacher.cells:
        student_cell = student_cells.get(cell.id)
        if student_cell and (is_edited(student_cell) or not is_edited(cell)):
            merged.cells.append(student_cell)
        elif is_edited(cell):
            merged.cells.append(deepcopy(cell))
        merged.cells += following.get(cell.id, [])
    if RECORD in teacher.metadata:
        merged.metadata[RECORD] = deepcopy(teacher.metadata[RECORD])
    return merged


def _match_reissued_exercises(
    base: NotebookNode, student: NotebookNode, teacher: NotebookNode
) -> None:
    """Give an exercise the teacher's id, which `refresh` changes along with the cell's text."""
    known_ids = {cell.id for cell in (*base.cells, *student.cells)}
    teacher_ids = {cell.id for cell in teacher.cells}
    new_ids = {name: id_ for name, id_ in _find_exercises(teacher).items() if id_ not in known_ids}
    replacements = {
        old_id: new_ids[name]
        for name, old_id in _find_exercises(base).items()
        if name in new_ids and old_id not in teacher_ids
    }
    for cell in (*base.cells, *student.cells):
        cell.id = replacements.get(cell.id, cell.id)


def _find_exercises(notebook: NotebookNode) -> dict[str, str]:
    """Find the cell id of each named exercise."""
    cells = [cell for cell in notebook.cells if "exercise" in lessons.tags(cell)]
    return {exercise_name(cell.source): cell.id for cell in cells if exercise_name(cell.source)}


def main() -> None:
    """Merge the three files that git names, into the student's."""
    parser = ArgumentParser(description=__doc__)
    for name in ("base", "student", "teacher"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    try:
        versions = map(lessons.read_notebook, (paths.base, paths.student, paths.teacher))
        content = lessons.notebook_bytes(merge_notebooks(*versions))
    except ValueError as error:
        # A nonzero exit status would fail the pull of every other lesson too.
        print(f"The student's notebook is left as it is, because {error}")
        return
    lessons.write_file(paths.student, content, paths.student.read_bytes())


if __name__ == "__main__":
    main()
