"""The cell metadata of a homework, and how it locates the answers in a submitted notebook."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from nbformat import NotebookNode

from tdlib.exercises import Status

METADATA_KEY = "td_lambda_homework"
WRITTEN_PLACEHOLDER = "*Double-click here, and replace this line with your answer.*"


class Role(StrEnum):
    """The purpose of a cell that the teacher issued."""

    SETUP = "setup"
    QUESTION = "question"
    ANSWER = "answer"
    CHECK = "check"


@dataclass(frozen=True)
class SubmittedCell:
    """What grading needs of a cell. `role` and `question` are "" for one that the student added."""

    is_code: bool
    source: str
    role: str
    question: str
    shows_pass: bool
    has_attachments: bool


def label_cell(cell: NotebookNode, role: Role, question: str = "") -> NotebookNode:
    """Record the cell's role and question in its metadata, and return the cell."""
    cell.metadata[METADATA_KEY] = {"role": role.value, "question": question}
    cell.metadata.deletable = False
    if role in (Role.QUESTION, Role.CHECK):
        cell.metadata.editable = False
    return cell


def read_cells(notebook: NotebookNode) -> list[SubmittedCell]:
    """Read a notebook of homework format 1 or 2, in which any field may be missing or invalid."""
    cells = []
    for cell in map(_as_mapping, _as_list(notebook.get("cells"))):
        role, question = _read_label(_as_mapping(cell.get("metadata")))
        output_texts = [
            _join_text(_as_mapping(_as_mapping(output).get("data")).get("text/plain"))
            for output in _as_list(cell.get("outputs"))
        ]
        cells.append(
            SubmittedCell(
                is_code=cell.get("cell_type") == "code",
                source=_join_text(cell.get("source")),
                role=role,
                question=question,
                shows_pass=any(text.startswith(Status.PASSED.value) for text in output_texts),
                has_attachments=bool(cell.get("attachments")),
            )
        )
    return cells


def find_answer_index(cells: list[SubmittedCell], question: str) -> int | None:
    """Return the index of the question's answer cell, or None if no cell is labelled so."""
    indices = [
        index
        for index, cell in enumerate(cells)
        if cell.role == Role.ANSWER and cell.question == question
    ]
    return indices[-1] if indices else None


def collect_written_cells(cells: list[SubmittedCell], question: str) -> list[SubmittedCell]:
    """Return the question's answer cells, and the cells that the student added below its text."""
    answer_cells = []
    current_question = ""
    for cell in cells:
        if cell.role:
            current_question = cell.question
        if current_question == question and cell.role != Role.QUESTION:
            answer_cells.append(cell)
    return answer_cells


def _read_label(metadata: Mapping[str, Any]) -> tuple[str, str]:
    if label := _as_mapping(metadata.get(METADATA_KEY)):
        return str(label.get("role", "")), str(label.get("question", ""))
    if nbgrader := _as_mapping(metadata.get("nbgrader")):  # format 1
        role = Role.ANSWER if nbgrader.get("solution") else Role.CHECK
        return role.value, str(nbgrader.get("grade_id", "")).removesuffix("-answer")
    return "", ""


def _as_mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _join_text(value: object) -> str:
    return value if isinstance(value, str) else "".join(map(str, _as_list(value)))
