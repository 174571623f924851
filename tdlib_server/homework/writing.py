"""Write a homework: a notebook for the whole class, one for each student, and what `mark` needs."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tdlib_server import lessons
from tdlib_server.homework import judging
from tdlib_server.homework.assignment import (
    CUSTOM_QUESTIONS_PATH,
    MANIFEST_PATH,
    QuestionType,
    serialize_manifest,
)
from tdlib_server.homework.cells import WRITTEN_PLACEHOLDER, Role, label_cell
from tdlib_server.homework.drafts import QuestionDraft, draft_questions
from tdlib_server.homework.roster import Student, read_roster, serialize_roster

CLASS_NOTEBOOK_PATH = Path("homework.ipynb")
STUDENTS_DIRECTORY = Path("students")
_INTRODUCTION = """# Homework

Run the cells in order, and put your answers in place of `...`. Each answer is marked as it stands
at the cell below it, which tells you whether it passes. You may add cells. Hand in this file.

A function must be your own work in Python and NumPy. It gets no mark if it calls tdlib, unless the
question offers that call. The numbers of a question by hand are your own."""
_IMPORTS = f"""import numpy as np

import tdlib as td
from {judging.__name__} import acknowledge, ask, ask_variant, identify, judge"""
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def write_homework(
    output_directory: Path,
    selections: Sequence[str],
    roster_path: Path,
    lessons_directory: Path,
    questions_path: Path | None = None,
) -> None:
    """Write all of a homework directory, or none of it.

    Parameters
    ----------
    output_directory : Path
        New or empty.
    selections : sequence of str
        The questions, each as `NAME` or `NAME=POINTS`.
    roster_path : Path
    lessons_directory : Path
        The source of the course exercises' text. Answers saved there are not copied.
    questions_path : Path, optional
        A teacher's own questions. The file is copied for `mark`, but into no notebook.
    """
    students = read_roster(roster_path)
    drafts = draft_questions(selections, lessons_directory, questions_path)
    files = serialize_roster(students)
    files[MANIFEST_PATH] = serialize_manifest([draft.question for draft in drafts])
    if questions_path:
        files[CUSTOM_QUESTIONS_PATH] = questions_path.read_bytes()
    needs_id = any(draft.is_by_hand for draft in drafts)
    id_cells = _build_id_cells(students) if needs_id else [_build_key_cell("")]
    files[CLASS_NOTEBOOK_PATH] = _serialize_notebook(id_cells, drafts, student_key=None)
    for student in students:
        content = _serialize_notebook([_build_key_cell(student.key)], drafts, student.key)
        files[STUDENTS_DIRECTORY / f"{student.key}.ipynb"] = content
    lessons.write_edition(files, output_directory)


def _serialize_notebook(
    id_cells: list[NotebookNode], drafts: list[QuestionDraft], student_key: str | None
) -> bytes:
    setup_cells = [new_markdown_cell(_INTRODUCTION), new_code_cell(_IMPORTS), *id_cells]
    cells = [label_cell(cell, Role.SETUP) for cell in setup_cells]
    for number, draft in enumerate(drafts, 1):
        cells += _build_question_cells(number, draft, student_key)
    for index, cell in enumerate(cells):
        cell.id = f"homework-{index}"
    return lessons.notebook_bytes(new_notebook(cells=cells, metadata={"kernelspec": _KERNEL}))


def _build_key_cell(student_key: str) -> NotebookNode:
    cell: NotebookNode = new_code_cell(f'student = "{student_key}"')
    return cell


def _build_id_cells(students: Sequence[Student]) -> list[NotebookNode]:
    checksums = " ".join(sorted({judging.compute_checksum(student.key) for student in students}))
    source = (
        "# Run this cell: it lets the next one notice a mistyped ID.\n"
        f'CHECKSUMS = """\n{textwrap.fill(checksums, 96)}\n"""'
    )
    prompt = f"# Type your {students[0].key_type} between the quotation marks."
    return [
        new_code_cell(source, metadata={"jupyter": {"source_hidden": True}}),
        new_code_cell(f'{prompt}\nstudent = identify("", CHECKSUMS)'),
    ]


def _build_question_cells(
    number: int, draft: QuestionDraft, student_key: str | None
) -> list[NotebookNode]:
    question = draft.question
    name = question.name
    unit = "point" if question.points == 1 else "points"
    text = f"## Question {number} ({question.points:g} {unit})\n\n{draft.text}".strip()
    if question.allowed_calls:
        calls = ", ".join(f"`td.{call}`" for call in question.allowed_calls)
        text += f"\n\nAllowed from tdlib: {calls}."
    cells = [label_cell(new_markdown_cell(text), Role.QUESTION, name)]
    if question.type is QuestionType.WRITTEN:
        return [*cells, label_cell(new_markdown_cell(WRITTEN_PLACEHOLDER), Role.ANSWER, name)]
    if draft.is_by_hand:
        cells.append(label_cell(_build_numbers_cell(draft, student_key), Role.QUESTION, name))
    if question.type is QuestionType.CUSTOM:
        check_source = f'acknowledge("{name}", {name})'
    elif question.allowed_calls:
        check_source = f'judge("{name}", {name}, student, allowed={list(question.allowed_calls)})'
    else:
        check_source = f'judge("{name}", {name}, student)'
    cells.append(label_cell(new_code_cell(draft.blank), Role.ANSWER, name))
    cells.append(label_cell(new_code_cell(check_source), Role.CHECK, name))
    return cells


def _build_numbers_cell(draft: QuestionDraft, student_key: str | None) -> NotebookNode:
    """Return the cell that shows a student's numbers, already run if the student is known."""
    name = draft.question.name
    cell: NotebookNode = new_code_cell(f'ask("{name}", student)')
    if draft.variants:
        variants = "".join(f"    {variant!r},\n" for variant in draft.variants)
        cell.source = (
            "# Run this cell to see the question with your numbers.\n"
            f'ask_variant("{name}", student, [\n{variants}])'
        )
        cell.metadata.jupyter = {"source_hidden": True}
    if student_key is not None:
        if draft.variants:
            card = judging.ask_variant(name, student_key, draft.variants)
        else:
            card = judging.ask(name, student_key)
        data = {"text/plain": repr(card), "text/html": card._repr_html_()}
        cell.outputs = [new_output("display_data", data)]
    return cell
