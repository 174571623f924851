"""Give each submitted file to a student, with the teacher's decisions from owners.csv."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdlib_server.homework import tables
from tdlib_server.homework.archives import SubmittedFile
from tdlib_server.homework.matching import Match, StudentIndex
from tdlib_server.homework.roster import Student

OWNERS_FILE = Path("owners.csv")
IGNORE = "ignore"
_COLUMNS = ("file", "problem", "student")
SEVERAL_FILES = "one of several files of this student"


@dataclass(frozen=True)
class Submission:
    """A submitted file, and what its path says."""

    file: SubmittedFile
    match: Match


@dataclass
class Ownership:
    """The files of a class, by owner.

    Attributes
    ----------
    owned : dict
        For each student's key, the files that may hold their answers, without exact copies.
    attachments : dict
        For each student's key, the paths of their other files, such as a PDF beside a notebook.
    unowned : list of Submission
    """

    owned: dict[str, list[Submission]] = field(default_factory=dict)
    attachments: dict[str, list[str]] = field(default_factory=dict)
    unowned: list[Submission] = field(default_factory=list)


def read_owner_decisions(content: bytes, path: Path) -> dict[str, tables.Row]:
    """Parse the rows of owners.csv that the teacher has filled in, by file."""
    decisions: dict[str, tables.Row] = {}
    for row in tables.parse_form(content, path, _COLUMNS):
        if not row.cells["student"]:
            continue
        if row.cells["file"] in decisions:
            raise ValueError(f"{path}, line {row.line_number}: {row.cells['file']} is listed twice")
        decisions[row.cells["file"]] = row
    return decisions


def assign_owners(
    files: Sequence[SubmittedFile], index: StudentIndex, decisions: Mapping[str, tables.Row]
) -> Ownership:
    """Match each file to a student. A notebook that the teacher assigned displaces the others."""
    ownership = Ownership()
    matched: dict[str, list[Submission]] = defaultdict(list)
    for file in files:
        match = index.match_path(file.path)
        decision = decisions.get(file.path.strip())
        if not decision:
            destination = matched[match.owner] if match.owner else ownership.unowned
            destination.append(Submission(file, match))
        elif decision.cells["student"].casefold() != IGNORE:
            location = f"{OWNERS_FILE}, line {decision.line_number}"
            key = index.require_student(decision.cells["student"], location)
            if match.owner not in ("", key):
                match = Match()  # The site's numbers in the path are another student's.
            match = replace(match, candidates=frozenset([key]), problem="")
            matched[key].append(Submission(file, match))
    for key, submissions in matched.items():
        answers = [item for item in submissions if item.file.digest or item.file.problem]
        chosen = [item for item in answers if item.file.path.strip() in decisions]
        counted = chosen or answers or submissions[:1]
        distinct = {item.file.digest or item.file.path: item for item in counted}
        ownership.owned[key] = list(distinct.values())
        counted_paths = {item.file.path for item in counted}
        paths = [item.file.path for item in submissions]
        ownership.attachments[key] = [path for path in paths if path not in counted_paths]
    return ownership


def discard_other_worksheet(
    students: Sequence[Student], files: Sequence[SubmittedFile]
) -> list[Student]:
    """Drop the details of a Moodle worksheet that belongs to another assignment.

    Moodle numbers the participants of each assignment anew, and never uses a number twice.
    """
    index = StudentIndex(students)
    numbers = {index.match_path(file.path).participant for file in files} - {""}
    if not numbers or numbers & {student.participant for student in students}:
        return list(students)
    return [replace(student, participant="", status="", maximum_grade="") for student in students]


def serialize_owners(ownership: Ownership, decisions: Mapping[str, tables.Row]) -> bytes:
    """Format owners.csv: the files that await a decision, and then every decision made."""
    problems = {item.file.path: item.match.problem for item in ownership.unowned}
    for key, submissions in ownership.owned.items():
        if len(submissions) > 1:
            problem = f"{SEVERAL_FILES}: write {key} beside the one that counts"
            problems |= {item.file.path: problem for item in submissions}
    rows = [[path, problem, ""] for path, problem in problems.items() if path not in decisions]
    rows += [[row.cells[column] for column in _COLUMNS] for row in decisions.values()]
    return tables.serialize_table([_COLUMNS, *rows])
