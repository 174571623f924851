"""Bring a learner's directory of lessons up to date, keeping their work."""

from itertools import count
from pathlib import Path

from nbformat import NotebookNode

from tdlib_server import lessons
from tdlib_server.editions.handout import as_handout
from tdlib_server.editions.merge import Work, exercises_in, merge
from tdlib_server.editions.origin import RECORD, stamp


def update(directory: Path, *, untouched_only: bool = False) -> None:
    """Add the missing lessons, renew the untouched, and carry work into the rest.

    Parameters
    ----------
    directory : Path
        The learner's copy. A notebook there that cannot be read is reported and skipped.
    untouched_only : bool
        Only report an outdated lesson that the learner has edited, and add none to a handout.
    """
    course_directory = lessons.lessons_folder()
    if directory.resolve() == course_directory:
        raise ValueError(f"{directory} holds the course's own lessons; name your copy of them")
    works = _read_works(directory)
    editions = _read_editions(directory, works, untouched_only)
    outdated = {
        name: works[name]
        for name, edition in editions.items()
        if name in works and _is_outdated(works[name], edition)
    }
    lesson_by_exercise = {
        exercise: name
        for name, edition in editions.items()
        for exercise in exercises_in(edition.metadata[RECORD])
    }
    donors: dict[str, list[Work]] = {name: [] for name in editions}
    for name, work in outdated.items():
        for destination in {lesson_by_exercise.get(exercise, name) for exercise in work.answers}:
            if destination != name:
                donors[destination].append(work)
    for asset, content in lessons.files_in(course_directory).items():
        if asset.suffix != ".ipynb" and not (directory / asset).exists():
            lessons.write_file(directory / asset, content)
    # An answer that moves is written to its new lesson before it leaves the old one.
    for name in sorted(editions, key=lambda name: not donors[name]):
        if name in outdated or donors[name] or name not in works:
            merge(editions[name], works.get(name), donors[name], lesson_by_exercise)
            _write_lesson(directory / name, editions[name], works.get(name), donors[name])


def _read_works(directory: Path) -> dict[str, Work]:
    works = {}
    for path in sorted(directory.glob("*.ipynb")):
        try:
            works[path.name] = Work(path)
        except ValueError as error:
            print(f"{error}. It is left as it is.")
    return works


def _is_outdated(work: Work, edition: NotebookNode) -> bool:
    return bool(work.origin.digest != edition.metadata[RECORD].digest)


def _read_editions(
    directory: Path, works: dict[str, Work], untouched_only: bool
) -> dict[str, NotebookNode]:
    """Read the current edition of each lesson that may be written to `directory`."""
    handout_flags = [work.origin.handout for work in works.values() if work.origin.cells]
    is_handout_directory = any(handout_flags) and 2 * sum(handout_flags) >= len(handout_flags)
    editions = {}
    for path in lessons.notebooks_in(lessons.lessons_folder()):
        edition = lessons.read_notebook(path)
        stamp(edition, path.name)
        work = works.get(path.name)
        if work is None:
            destination = directory / path.name
            is_unreadable = destination.exists() or destination.is_symlink()
            if is_unreadable or (is_handout_directory and untouched_only):
                continue
        elif untouched_only and work.changed and _is_outdated(work, edition):
            print(f"{path.name}: out of date. The command `update` renews it and keeps your work.")
            continue
        is_handout = work.origin.handout if work else is_handout_directory
        editions[path.name] = as_handout(path) if is_handout else edition
    return editions


def _write_lesson(path: Path, merged: NotebookNode, work: Work | None, donors: list[Work]) -> None:
    content = lessons.notebook_bytes(merged)
    if work is None:
        # A lesson that is created with an answer in it is as private as that answer was.
        lessons.write_file(path, content, permissions_from=donors[0].path if donors else None)
        note = "added"
    else:
        backup = _write_backup(work)
        lessons.write_file(path, content, work.content)
        note = "renewed"
        if work.changed:
            note += f" with your work; the old file is {backup.name}"
    if donors:
        note += "; an answer from another lesson moved here"
    print(f"{path.name}: {note}")


def _write_backup(work: Work) -> Path:
    # An untouched lesson is backed up too, hidden, in case someone has rewritten its record.
    directory = work.path.parent if work.changed else work.path.parent / ".ipynb_checkpoints"
    candidates = (directory / f"{work.path.stem}.old{number}.ipynb" for number in count(1))
    backup = next(path for path in candidates if not (path.exists() or path.is_symlink()))
    lessons.write_file(backup, work.content, permissions_from=work.path)
    return backup
