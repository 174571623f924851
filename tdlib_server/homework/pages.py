"""The feedback that a student gets: an HTML page, or the same text in a notebook."""

from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from nbformat.v4 import new_notebook, new_raw_cell

from tdlib_server import lessons
from tdlib_server.homework.assignment import Assignment
from tdlib_server.homework.records import Record
from tdlib_server.homework.review import TOTAL

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Section:
    """A heading, a score, and labelled blocks of plain text."""

    heading: str
    score: str
    style: str
    blocks: dict[str, str]


def render_page(record: Record, assignment: Assignment) -> bytes:
    """Render a self-contained page, on which all of a student's text is escaped."""
    summary, *sections = _build_sections(record, assignment)
    page = _TEMPLATES.get_template("feedback.html").render(summary=summary, sections=sections)
    return page.encode("utf-8", "backslashreplace")


def render_notebook(record: Record, assignment: Assignment) -> bytes:
    """Render a notebook of raw cells, which Jupyter neither runs nor formats."""
    cells = []
    for index, section in enumerate(_build_sections(record, assignment)):
        blocks = [f"{label}:\n{text}" for label, text in section.blocks.items()]
        source = "\n\n".join([f"{section.heading}: {section.score}", *blocks])
        cells.append(new_raw_cell(source, id=f"section-{index}"))
    return lessons.notebook_bytes(new_notebook(cells=cells))


def _build_sections(record: Record, assignment: Assignment) -> list[Section]:
    """Return the summary, and a section for each question. `record.notes` are never shown."""
    maximum = sum(question.points for question in assignment.questions)
    name = record.student.name if record.student else ""
    blocks = {
        "File": record.path,
        "Problem": record.problem,
        "Teacher's comment": record.comments.get(TOTAL, ""),
    }
    total = record.total if record.is_final else None
    sections = [_make_section(f"{assignment.directory.name}: {name}", total, maximum, blocks)]
    for number, question in enumerate(assignment.questions, 1):
        if grade := record.get_grade(question.name):
            blocks = {
                "Your answer": grade.answer,
                "Verdict": grade.feedback,
                "Teacher's comment": record.comments.get(question.name, ""),
            }
            heading = f"Question {number}, {question.name}"
            sections.append(_make_section(heading, grade.points, question.points, blocks))
    return sections


def _make_section(
    heading: str, points: float | None, maximum: float, blocks: dict[str, str]
) -> Section:
    blocks = {label: text for label, text in blocks.items() if text.strip()}
    if points is None:
        return Section(heading, "not marked yet", "open", blocks)
    style = "full" if round(points - maximum, 6) >= 0 else "partial"
    return Section(heading, f"{points:g} of {maximum:g}", style, blocks)
