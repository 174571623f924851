"""The students of a class: their keys, and how a roster is read and stored."""

import csv
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tdlib_server.homework import tables

ROSTER_FILE = Path("students.json")
MAX_KEY_BYTES = 200
_FORMAT_1_FILE = Path("students.txt")

_HEADINGS = {
    "name": "name, names, full name, student, students, student name, first name / last name",
    "first_name": "first name, given name, forename",
    "last_name": "last name, surname, family name",
    "id_number": "SIS user ID, SIS ID, ID number, student ID, student number, student no",
    "login": "SIS login ID, login ID, login, username",
    "email": "email, email address",
    "site_id": "ID, user ID",
    "participant": "identifier",
    "section": "section",
    "status": "status",
    "maximum_grade": "maximum grade",
}
_FIELD_BY_HEADING = {
    tables.normalize_heading(heading): field
    for field, headings in _HEADINGS.items()
    for heading in headings.split(",")
}
_CANVAS_HEADINGS = ({"id", "sisuserid"}, {"id", "sisloginid"}, {"student", "id", "section"})
# In order of preference: students know their number and login, but seldom a site's internal ID.
KEY_TYPES = {
    "id_number": "student number",
    "login": "login",
    "email": "email address",
    "canvas_id": "Canvas user ID",
    "participant": "Moodle participant number",
}
_TITLE = re.compile(r"^#|:|\b(class|course|list|roster|students|participants|names)\b", re.I)
_TABLE_ROW = re.compile(r"[;\t|]|,\S|,.*[\d@]|(\d|\w@).*,")
_MISSING_VALUE = re.compile(r"-+|n/?a|nan|null|none|#[A-Z/0]+[!?]?", re.IGNORECASE)
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


@dataclass(frozen=True)
class Student:
    """One student. A field that the roster lacks is "".

    Attributes
    ----------
    key : str
        The seed of the student's numbers. It is unique in the class, and safe as a file name.
    name : str
    key_type : str
        What `key` was made from, such as "student number" or "email address". It is the same for
        the whole class, and is what the class notebook must ask a student to type.
    id_number, login, email : str
    canvas_id, section : str
        From a Canvas gradebook.
    participant, status, maximum_grade : str
        From a Moodle grading worksheet. They hold for one assignment only.
    """

    key: str
    name: str
    key_type: str = "name"
    id_number: str = ""
    login: str = ""
    email: str = ""
    canvas_id: str = ""
    section: str = ""
    participant: str = ""
    status: str = ""
    maximum_grade: str = ""


def split_words(text: str) -> list[str]:
    """Split text into case-folded runs of letters, digits and combining marks."""
    characters = (
        character if unicodedata.category(character)[0] in "LMN" else " "
        for character in unicodedata.normalize("NFKC", text).casefold()
        if unicodedata.category(character) != "Cf"  # invisible, such as a zero-width joiner
    )
    return "".join(characters).split()


def normalize_key(text: str) -> str:
    """Convert an ID or a name to a key, whatever its letter case and separators."""
    key = "-".join(split_words(text))
    return f"{key}_" if _WINDOWS_DEVICE.fullmatch(key) else key


def read_roster(path: Path) -> list[Student]:
    """Read a Canvas or Moodle export, another table with a header, or one name or ID a line.

    Raises
    ------
    ValueError
        If the file is ambiguous. The message names the line and the cause.
    """
    lines = tables.decode_lines(tables.read_table_file(path), path)
    header = tables.find_header(lines, _FIELD_BY_HEADING)
    if header and len(header.fields) > 1:
        students = _parse_table(path, lines, header)
    else:
        students = _parse_list(path, lines, header)
    if not students:
        raise ValueError(f"{path} names no student; write one name on each line")
    for line_number, student in students.items():
        _validate_student(student, f"{path}, line {line_number}")
    return _assign_keys(path, students)


def serialize_roster(students: Sequence[Student]) -> dict[Path, bytes]:
    """Return the files that store `students`, by their paths in the homework directory."""
    records = [
        {field: value for field, value in asdict(student).items() if value} for student in students
    ]
    return {ROSTER_FILE: f"{json.dumps(records, ensure_ascii=False, indent=1)}\n".encode()}


def load_students(homework_directory: Path) -> list[Student]:
    """Load the students of a homework directory of any format."""
    path = homework_directory / ROSTER_FILE
    if path.is_file():
        try:
            return [Student(**record) for record in json.loads(path.read_bytes())]
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
    if not (homework_directory / _FORMAT_1_FILE).is_file():
        raise ValueError(f"{homework_directory} is not a directory that `homework` wrote")
    names = (homework_directory / _FORMAT_1_FILE).read_text("utf-8-sig").splitlines()
    return [Student(make_format_1_key(name), name.strip()) for name in names if name.strip()]


def make_format_1_key(name: str) -> str:
    """Return the key that seeded a student's numbers in format 1. It drops combining marks."""
    return "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def _parse_table(path: Path, lines: Sequence[str], header: tables.Header) -> dict[int, Student]:
    """Return the students by line number, without keys."""
    fields = set(header.fields)
    if "" in fields and not fields & {"name", "first_name", "last_name"}:
        raise ValueError(
            f"{path}, line {header.line_number}: no column of names; expected the English heading "
            '"Student", "Name" or "Full name", or "First name" and "Last name"'
        )
    is_canvas = any(columns <= set(header.headings) for columns in _CANVAS_HEADINGS)
    students: dict[int, Student] = {}
    for row in tables.parse_rows(path, lines, header):
        cells = {field: " ".join(value.split()) for field, value in row.cells.items()}
        if all(_get_field(value) == field for field, value in cells.items()):
            continue  # a repeated header
        for field in cells.keys() & {"id_number", "site_id", "email"}:
            if _MISSING_VALUE.fullmatch(cells[field]):
                cells[field] = ""
        name_parts = f"{cells.pop('first_name', '')} {cells.pop('last_name', '')}".strip()
        cells["name"] = cells.get("name") or name_parts
        site_id = cells.pop("site_id", "")
        identifier = cells.pop("participant", "")
        participant = re.fullmatch(r"participant ?(\d+)", identifier, re.IGNORECASE)
        if is_canvas:
            cells["canvas_id"] = site_id
        elif participant:
            cells["participant"] = participant[1]
        else:
            cells.setdefault("id_number", site_id or identifier)
        student = Student(key="", **cells)
        if not _is_placeholder(student):
            identifiers = (getattr(student, field) for field in KEY_TYPES)
            name = student.name or next(filter(None, identifiers), "")
            students[row.line_number] = replace(student, name=name)
    return students


def _parse_list(
    path: Path, lines: Sequence[str], header: tables.Header | None
) -> dict[int, Student]:
    """Return the students by line number, without keys."""
    names: dict[int, str] = {}
    for line_number, line in enumerate(lines, 1):
        text = line.strip().strip(tables.DELIMITERS).strip()
        if not text or _get_field(text):
            continue
        if header and line_number < header.line_number:
            continue
        if _TABLE_ROW.search(text):
            raise ValueError(
                f"{path}, line {line_number}: {text[:80]!r} has several columns, but the file has "
                'no known header; add a first row such as "Name,ID,Email"'
            )
        if re.fullmatch(r'"([^"]|"")*"', text):
            text = next(csv.reader([text]))[0]
        names[line_number] = " ".join(tables.clean_cell(text).split())
    if not header and _starts_with_title(names):
        line_number = min(names)
        raise ValueError(
            f"{path}, line {line_number}: {names[line_number]!r} may be a title, not a student; "
            'put the heading "Name" on a line of its own above the first student'
        )
    students = {line_number: Student("", name) for line_number, name in names.items()}
    return {
        line_number: student
        for line_number, student in students.items()
        if not _is_placeholder(student)
    }


def _get_field(heading: str) -> str:
    return _FIELD_BY_HEADING.get(tables.normalize_heading(heading), "")


def _starts_with_title(names: dict[int, str]) -> bool:
    """Check whether the first entry reads like a title, or differs in form from all the others."""
    if not names:
        return False
    first_line, *other_lines = names
    if _TITLE.search(names[first_line]):
        return True
    if len(other_lines) < 2:
        return False
    has_digits = {number: bool(re.search(r"\d", name)) for number, name in names.items()}
    return all(has_digits[number] != has_digits[first_line] for number in other_lines)


def _is_placeholder(student: Student) -> bool:
    """Check for a summary row, and for the account behind Canvas's Student View."""
    words = split_words(student.name)
    if sorted(words) == ["student", "test"]:
        return bool(student.canvas_id) and not student.id_number
    return " ".join(words) in ("points possible", "total", "average", "overall average")


def _validate_student(student: Student, location: str) -> None:
    if not 0 < len(normalize_key(student.name).encode()) <= MAX_KEY_BYTES:
        raise ValueError(
            f"{location}: a name needs letters or digits, at most {MAX_KEY_BYTES} bytes of them, "
            f"got {student.name[:80]!r}"
        )
    if any(unicodedata.category(character) == "Cc" for character in student.name):
        raise ValueError(f"{location}: {student.name!r} has control characters; save it as UTF-8")
    for identifier in (student.name, student.id_number, student.canvas_id):
        if re.fullmatch(r"\d+([.,]\d+(E\+\d+)?|E\+\d+)|\d{1,3}([., ]\d{3})+", identifier, re.I):
            raise ValueError(
                f"{location}: a spreadsheet has reformatted the ID {identifier!r} as a number; "
                "use the original export, or format the column as text"
            )


def _assign_keys(path: Path, students: dict[int, Student]) -> list[Student]:
    """Key the class on the first type of ID that every student has, and that no two share."""
    fields = [
        field
        for field in KEY_TYPES
        if any(getattr(student, field) for student in students.values())
    ]
    if fields:  # A student in two sections may be listed twice.
        distinct = {replace(student, section=""): line for line, student in students.items()}
        students = {line: students[line] for line in distinct.values()}
    problems = {field: _find_key_problem(students, field) for field in fields or ["name"]}
    site_problem = problems.get("canvas_id") or problems.get("participant")
    usable_fields = [field for field, problem in problems.items() if not problem]
    if site_problem or not usable_fields:
        raise ValueError(f"{path}, {site_problem or next(iter(problems.values()))}")
    field = usable_fields[0]
    key_type = KEY_TYPES.get(field, "name")
    if field == "name" and all(student.name.isdigit() for student in students.values()):
        key_type = KEY_TYPES["id_number"]
    if field == "name" and all("@" in student.name for student in students.values()):
        key_type = KEY_TYPES["email"]
    return [
        replace(student, key=normalize_key(getattr(student, field)), key_type=key_type)
        for student in students.values()
    ]


def _find_key_problem(students: dict[int, Student], field: str) -> str:
    """Explain why `field` cannot be the key, or return ""."""
    label = KEY_TYPES.get(field, "name")
    line_by_key: dict[str, int] = {}
    for line_number, student in students.items():
        value = getattr(student, field)
        key = normalize_key(value)
        if not key:
            return f"line {line_number}: {student.name!r} has no {label}"
        if len(key.encode()) > MAX_KEY_BYTES:
            return f"line {line_number}: the {label} is longer than {MAX_KEY_BYTES} bytes"
        if key in line_by_key:
            return (
                f"lines {line_by_key[key]} and {line_number}: two students have the {label} "
                f'{value!r}; give each their own ID, in a table with the header "Name,ID"'
            )
        line_by_key[key] = line_number
    return ""
