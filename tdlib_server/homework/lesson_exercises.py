"""The exercises of a directory of lessons, each with its question and an unanswered cell."""

import re
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from tdlib_server import lessons
from tdlib_server.editions.blanking import read_blank_lesson
from tdlib_server.editions.cell_code import CHECK, exercise_name, find_read_names, statements

_WITHHELD_TAGS = frozenset({"hint", "solution", "spoiler"})
_HEADING = re.compile(r"^#{2,4} .*", re.MULTILINE)
_LESSON_LINK = re.compile(r"\[([^\]]*)\]\([\w./-]+\.(?:ipynb|md)[^)]*\)")


@dataclass(frozen=True)
class LessonExercise:
    """An exercise's cell, and the cells above it but for hints and solutions."""

    name: str
    lesson_name: str
    cell: NotebookNode
    preceding_cells: list[NotebookNode]

    def extract_text(self, *, include_algorithm: bool) -> str:
        """Return the text below the last heading, and optionally the last algorithm box."""
        markdown_cells = [cell for cell in self.preceding_cells if cell.cell_type == "markdown"]
        markdown = "\n\n".join(cell.source for cell in markdown_cells)
        text = _HEADING.split(markdown)[-1].strip()
        boxes = [cell.source for cell in markdown_cells if "algorithm" in lessons.tags(cell)]
        if include_algorithm and boxes and boxes[-1] not in text:
            text = f"{text}\n\nFor reference, from the lesson:\n\n{boxes[-1]}"
        return _LESSON_LINK.sub(r"\1", text)

    def extract_blank(self) -> str:
        """Return the unanswered code with its imports, and the answer's variable named `name`."""
        call = CHECK.search(self.cell.source)
        if not (call and call[2]):
            raise ValueError(
                f'the cell of {self.name} must end with check("{self.name}", A_VARIABLE)'
            )
        code = self.cell.source[: call.start()].strip()
        code = re.sub(rf"^(def )?{call[2]}\b", rf"\g<1>{self.name}", code, flags=re.MULTILINE)
        required_names = find_read_names(new_code_cell(code)) - {"np", "td"}
        imports = [
            statement.text
            for statement in statements(*self.preceding_cells)
            if statement.is_import and statement.binds & required_names
        ]
        return "\n".join([*imports, code])


def read_lesson_exercises(lessons_directory: Path) -> dict[str, LessonExercise]:
    """Return the exercises by name, in course order, without any answer saved in the lessons."""
    exercises = {}
    for path in lessons.notebooks_in(lessons_directory):
        cells = [
            cell
            for cell in read_blank_lesson(path).cells
            if not lessons.tags(cell) & _WITHHELD_TAGS
        ]
        for index, cell in enumerate(cells):
            name = exercise_name(cell.source)
            if name and "exercise" in lessons.tags(cell):
                exercises[name] = LessonExercise(name, path.name, cell, cells[:index])
    return exercises
