"""What a homework's cells call in the student's kernel. It gives feedback, and never a mark."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace

from IPython.display import display

from tdlib.exercises import Status, Verdict, check, question
from tdlib.exercises.checking import ByHandExercise, FunctionExercise
from tdlib.exercises.checking.finding import find
from tdlib.exercises.checking.values import holds_placeholder
from tdlib.exercises.checking.verdict import Card, Section, not_started
from tdlib_server.homework.roster import normalize_key
from tdlib_server.homework.tdlib_calls import find_forbidden_call, make_forbidden_call_verdict

VARIANT_COUNT = 40
"""How many sets of numbers a teacher's own by-hand question has."""


def compute_checksum(student_key: str) -> str:
    """Return 20 bits of a key's hash: enough to notice a typing error, without listing the keys."""
    return hashlib.sha256(student_key.encode()).hexdigest()[:5]


def select_variant(name: str, student_key: str) -> int:
    """Return the seed of a student's numbers for the teacher's own by-hand question `name`."""
    digest = hashlib.sha256(f"{name} {student_key}".encode()).digest()
    return int.from_bytes(digest) % VARIANT_COUNT


def identify(typed_id: str, checksums: str) -> str:
    """Return the key of the student who typed `typed_id` into the class notebook.

    Parameters
    ----------
    typed_id : str
    checksums : str
        The result of `compute_checksum` for each student of the class, separated by spaces.

    Raises
    ------
    ValueError
        If no student has that ID. Its numbers would not be those that are marked.
    """
    key = normalize_key(str(typed_id))
    if not key:
        raise ValueError("Type your ID between the quotation marks, and run this cell again.")
    if compute_checksum(key) not in checksums.split():
        raise ValueError(
            f"{typed_id!r} is not on the class list. Type it as the course site shows it, "
            "or ask your teacher."
        )
    return key


def ask(name: str, student: str) -> Card:
    """Return a by-hand question with this student's numbers, without the offer to check steps."""
    return Card(question(name, seed=student).sections[:1])


def ask_variant(name: str, student: str, variants: Sequence[str]) -> Card:
    """Return this student's variant of a teacher's own by-hand question."""
    return Card((Section("Question.", variants[select_variant(name, student)]),))


def remove_steps_offer(exercise: object, verdict: Verdict) -> Verdict:
    """Return a number's verdict without its offer to check steps, which homework does not have."""
    return verdict if isinstance(exercise, FunctionExercise) else replace(verdict, more=())


def judge(name: str, answer: object, student: str, allowed: Sequence[str] = ()) -> None:
    """Display the verdict on an answer to a course exercise.

    Parameters
    ----------
    name : str
    answer : object
    student : str
        The student's key, which seeds a by-hand exercise.
    allowed : sequence of str
        The functions of tdlib that the answer may call.
    """
    if os.getenv("NBGRADER_EXECUTION") == "autograde":  # It would award every cell its points.
        raise RuntimeError("nbgrader cannot grade this homework; use the command `mark`")
    exercise = find(name)
    verdict: Verdict = check(
        name, answer, seed=student if isinstance(exercise, ByHandExercise) else None
    )
    if verdict and isinstance(exercise, FunctionExercise):
        forbidden_name = find_forbidden_call(answer, allowed)
        verdict = make_forbidden_call_verdict(forbidden_name) if forbidden_name else verdict
    display(remove_steps_offer(exercise, verdict))


def acknowledge(name: str, answer: object) -> None:
    """Display that an answer to a teacher's own question is in place. It cannot be checked here."""
    if holds_placeholder(answer):
        display(not_started())
    else:
        text = f"`{name}` is marked after you hand it in, as it stands at this cell."
        display(Card((Section("Not checked here.", text),), Status.NOT_STARTED))
