"""Find the student that a file's path, or a row of a later roster, refers to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

from tdlib_server.homework.roster import KEY_TYPES, Student, normalize_key, split_words

# The sites write the start of these names, so a student's own file name cannot change the owner.
_CANVAS_FILE = re.compile(
    r"(?P<name>(?:(?!_\d+_)[^ ])*?)_(?P<late>LATE_|late_)?(?P<id>[1-9]\d*)_"
    r"(?:(?P<attachment>[1-9]\d*)_.*\.\w+|(?:text|link)\.html)",
    re.DOTALL,
)
_MOODLE_ENTRY = re.compile(r"(?P<name>[^_]*)_(?P<id>\d+)_assignsubmission_.*", re.DOTALL)
_EXTENSION = re.compile(r"(\.[A-Za-z]\w{0,4})?(\.ipynb)*$", re.IGNORECASE)
_COPY_SUFFIX = re.compile(r"(\s*\(\d+\)|[\s_-]+copy\s?\d*)+$", re.IGNORECASE)
_FILLER_WORD = re.compile(
    r"(homework|hw|assignment|week|exercises?|submission|solutions?|answers?|final|file|late|v|x)?"
    r"\d*"
)
_MIN_DISTINCTIVE_ID_LENGTH = 5  # A shorter number may be a week, a copy or a year.
_MAX_IDENTIFIER_WORDS = 12
_STABLE_ID_FIELDS = ("canvas_id", "id_number", "login", "email")


@dataclass(frozen=True)
class Match:
    """What a path says about its owner.

    Attributes
    ----------
    candidates : frozenset of str
        The keys of the students that the file may belong to.
    problem : str
        Why the owner is in doubt. If it is "", there is exactly one candidate.
    canvas_id, canvas_attachment, participant : str
        The numbers that the site wrote into the path, or "".
    is_late : bool
    """

    candidates: frozenset[str] = frozenset()
    problem: str = ""
    canvas_id: str = ""
    canvas_attachment: str = ""
    participant: str = ""
    is_late: bool = False

    @property
    def owner(self) -> str:
        """The owner's key, or "" if it is in doubt."""
        return "" if self.problem else min(self.candidates)


class StudentIndex:
    """The students of a class, by key, ID and name. A lookup takes constant time."""

    def __init__(self, students: Sequence[Student]) -> None:
        self.students = {student.key: student for student in students}
        self._by_field: dict[str, dict[str, set[str]]] = {field: {} for field in KEY_TYPES}
        self._by_id: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_joined_name: dict[str, set[str]] = defaultdict(set)
        for student in students:
            self._add(student)

    def _add(self, student: Student) -> None:
        for field, keys_by_value in self._by_field.items():
            if value := _normalize_id(getattr(student, field)):
                keys_by_value.setdefault(value, set()).add(student.key)
                if field != "participant":
                    self._by_id[value].add(student.key)
        words = split_words(student.name)
        if student.key_type != "name" or student.name.isdigit():
            self._by_id[_normalize_id(student.key)].add(student.key)
        else:
            self._by_name[student.key].add(student.key)
        if student.name.isdigit():
            return
        last_name, _, first_name = student.name.partition(",")
        for name in (student.name, f"{first_name} {last_name}"):
            self._by_name[normalize_key(name)].add(student.key)
        for start in range(len(words)):
            self._by_joined_name["".join(words[start:] + words[:start])].add(student.key)

    def find_exact(self, text: str) -> set[str]:
        """Return the keys of the students whose key, ID or whole name is `text`."""
        key = normalize_key(text)
        if key in self.students:
            return {key}
        return self._by_id.get(_normalize_id(text), set()) or self._find_name(text)

    def require_student(self, text: str, location: str) -> str:
        """Return the key of the one student that `text` names, or raise a ValueError."""
        keys = self.find_exact(text)
        if not keys:
            raise ValueError(f"{location}: {text!r} is no ID or exact name from the roster")
        if len(keys) > 1:
            raise ValueError(f"{location}: {text!r} may be {self.describe(keys)}; write the ID")
        return min(keys)

    def find_record(self, record: Student) -> set[str]:
        """Return the keys of the students that a row of another roster may describe."""
        keys = set[str]().union(
            *(self._find_field(field, getattr(record, field)) for field in _STABLE_ID_FIELDS)
        )
        if keys:
            return keys
        if record.key_type != "name":
            for field in _STABLE_ID_FIELDS:  # The homework's roster may be a plain list of IDs.
                keys |= {normalize_key(getattr(record, field))} & self.students.keys()
        keys = keys or self.find_exact(record.name)
        return {key for key in keys if not _has_other_id(self.students[key], record)}

    def match_path(self, path: str) -> Match:
        """Find the owner of a file. The outermost component that names a student decides."""
        components = path.split("/")
        if ".." in components:
            return Match(problem="its path names no single directory")
        mentioned: set[str] = set()
        for index, component in enumerate(components):
            if site_match := self._match_site_name(component):
                return site_match
            is_file = index == len(components) - 1 or component.lower().endswith(".zip")
            stem = _EXTENSION.sub("", component, count=1) if is_file else component
            keys = self._match_free_name(stem)
            if keys and stem.isdigit() and not _is_distinctive(stem):
                keys = keys | self.match_path("/".join(components[index + 1 :])).candidates
            if keys:
                return self._make_match(keys)
            for span in _list_spans(split_words(stem)):
                mentioned |= self._by_name.get("-".join(span), set())
        if mentioned:
            problem = f"its name has other words besides {self.describe(mentioned)}"
            return Match(frozenset(mentioned), problem)
        return self._make_match(set())

    def describe(self, keys: Iterable[str]) -> str:
        """Name up to three students, with the keys that tell them apart."""
        keys = sorted(keys)
        names = [f"{self.students[key].name} ({key})" for key in keys[:3]]
        if len(keys) > len(names):
            names.append(f"{len(keys) - len(names)} more")
        return " or ".join(names)

    def _find_field(self, field: str, value: str) -> set[str]:
        return self._by_field[field].get(_normalize_id(value), set())

    def _find_name(self, text: str) -> set[str]:
        keys = self._by_name.get(normalize_key(text), set())
        if keys or re.search(r"\d", text):  # Joining would turn "1 2" into "12".
            return keys
        return self._by_joined_name.get("".join(split_words(text)), set())

    def _make_match(self, keys: set[str]) -> Match:
        if not keys:
            return Match(problem="its name holds no ID or exact name from the roster")
        if len(keys) > 1:
            return Match(frozenset(keys), f"it may belong to {self.describe(keys)}")
        return Match(frozenset(keys))

    def _match_site_name(self, component: str) -> Match | None:
        if moodle := _MOODLE_ENTRY.fullmatch(component):
            match = self._match_site_id(
                "participant", moodle["id"], self._find_name(moodle["name"])
            )
            return replace(match, participant=moodle["id"])
        canvas = _CANVAS_FILE.fullmatch(component)
        if not canvas:
            return None
        named_keys = self._by_joined_name.get("".join(split_words(canvas["name"])), set())
        return replace(
            self._match_site_id("canvas_id", canvas["id"], named_keys),
            canvas_id=canvas["id"],
            canvas_attachment=canvas["attachment"] or "",
            is_late=bool(canvas["late"]),
        )

    def _match_site_id(self, field: str, site_id: str, named_keys: set[str]) -> Match:
        """Match by the site's number. Only a student with no such number is matched by name."""
        keys = self._find_field(field, site_id)
        if not keys and field == "canvas_id":  # A plain list may hold Canvas's own IDs.
            listed_keys = {site_id} & self.students.keys()
            keys = {key for key in listed_keys if self.students[key].name == site_id}
        if keys:
            is_contradicted = named_keys and not keys <= named_keys
            return self._make_match(keys | named_keys if is_contradicted else keys)
        keys = {key for key in named_keys if not getattr(self.students[key], field)}
        if keys:
            return self._make_match(keys)
        return Match(problem=f"no student on the roster has its {KEY_TYPES[field]} {site_id}")

    def _match_free_name(self, stem: str) -> set[str]:
        """Match a name that a person chose."""
        original_stem = _COPY_SUFFIX.sub("", stem)
        keys = self.find_exact(original_stem)
        if keys:  # "Ann (2)" is a second download of Ann's file, unless there is also an "Ann 2".
            return keys | self.find_exact(stem)
        words = split_words(original_stem)
        id_keys: set[str] = set()
        name_keys: set[str] = set()
        for span in _list_spans(words):
            text = "-".join(span)
            if _is_distinctive(text):
                id_keys |= self._by_id.get(_normalize_id(text), set())
            keys = self._find_name(text)
            if keys and all(self._is_filler(word, keys) for word in words if word not in span):
                name_keys |= keys
        if id_keys and id_keys <= name_keys:
            return id_keys
        return id_keys | name_keys

    def _is_filler(self, word: str, keys: set[str]) -> bool:
        """Check that `word` cannot make the name of `keys` into some other person's name."""
        return bool(_FILLER_WORD.fullmatch(word) or self._by_id.get(word, set()) & keys)


def merge_rosters(students: Sequence[Student], records: Sequence[Student]) -> list[Student]:
    """Add a later export's IDs and its new students to a homework's roster. No key changes.

    A new student is added only if the export has the type of ID that the class is keyed on.

    Raises
    ------
    ValueError
        If the rows and the students cannot be paired one to one.
    """
    index = StudentIndex(students)
    merged = dict(index.students)
    key_type = students[0].key_type
    key_field = next((field for field, label in KEY_TYPES.items() if label == key_type), "")
    paired_keys: set[str] = set()
    for record in records:
        keys = index.find_record(record)
        if len(keys) > 1 or keys & paired_keys:
            raise ValueError(
                f"--students: cannot tell which row for {record.name!r} is {index.describe(keys)}; "
                f"add a column with each student's {key_type}, or remove these rows"
            )
        paired_keys |= keys
        if keys:
            student = merged[min(keys)]
            details = {field: value for field, value in asdict(record).items() if value}
            details |= {"key": student.key, "key_type": key_type}
            merged[student.key] = replace(student, **details)
            continue
        new_key = normalize_key(getattr(record, key_field, ""))
        if record.key_type == key_type:
            new_key = record.key
        if new_key:
            merged.setdefault(new_key, replace(record, key=new_key, key_type=key_type))
    return list(merged.values())


def _has_other_id(student: Student, record: Student) -> bool:
    pairs = ((getattr(student, field), getattr(record, field)) for field in _STABLE_ID_FIELDS)
    return any(old and new and _normalize_id(old) != _normalize_id(new) for old, new in pairs)


def _normalize_id(text: str) -> str:
    """Normalize an ID, and drop the leading zeros that a spreadsheet drops from a number."""
    return re.sub(r"^0+(?=\d+$)", "", normalize_key(text))


def _is_distinctive(identifier: str) -> bool:
    """Check that an ID is unlikely to appear in a file name by chance."""
    return len(identifier) >= _MIN_DISTINCTIVE_ID_LENGTH and not identifier.isalpha()


def _list_spans(words: list[str]) -> list[list[str]]:
    """List the runs of consecutive words."""
    return [
        words[start:stop]
        for start in range(len(words))
        for stop in range(start + 1, min(start + _MAX_IDENTIFIER_WORDS, len(words)) + 1)
    ]
