"""The command line: `python -m tdlib`, also installed as `td-course`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

from tdlib_server.commands.binder_link import badge, binder_link, current_commit, remote_address
from tdlib_server.commands.hygiene import problems
from tdlib_server.commands.lab import open_lab
from tdlib_server.commands.refresh import refresh
from tdlib_server.commands.update import update
from tdlib_server.editions.colab import write_colab
from tdlib_server.editions.handout import write_handout
from tdlib_server.lessons import PACKAGE, lessons_folder, notebooks_in

_IN_CLONE = lessons_folder().parent != PACKAGE
DEFAULT_FOLDER = (PACKAGE.parent if _IN_CLONE else Path()) / "td-lambda-lessons"


def main(arguments: Sequence[str] | None = None) -> None:
    own = list(sys.argv[1:] if arguments is None else arguments)
    jupyter_options: list[str] = []
    if own[:1] == ["lab"]:  # Left to argparse, the 9000 of `--port 9000` would become FOLDER.
        count = len(list(takewhile(lambda word: word[:1] != "-", own)))
        flags = [word for word in own if word in ("-h", "--help", "--in-place")]
        own, jupyter_options = own[:count] + flags, [w for w in own[count:] if w not in flags]
    options = _parser().parse_args(own, Namespace(jupyter_options=jupyter_options))
    try:
        options.run(options)
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")


def _path(text: str) -> Path:
    return Path(text).expanduser()  # Windows shells and quotes leave ~ unexpanded.


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="td-course", description="Open, refresh and publish the lessons.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, **defaults: object) -> ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(**defaults)
        return subparser

    lab = command("lab", "Open lesson 00. Options after FOLDER go to JupyterLab.", run=_lab)
    lab.add_argument("--in-place", action="store_true", help="edit the clone's own lessons")
    for copy in (lab, command("update", "Renew your lessons, keeping your work.", run=_update)):
        where = f"your copy of the lessons (default: {DEFAULT_FOLDER})"
        copy.add_argument("folder", metavar="FOLDER", nargs="?", type=_path, help=where)
    command("refresh", "Rerun notebooks and clean them for a commit.", run=_refresh).add_argument(
        "notebooks", metavar="NOTEBOOK", nargs="*", type=_path, help="default: every lesson"
    )
    html = command("html", "Write the lessons as a website that needs no kernel.", run=_html)
    html.add_argument("folder", metavar="FOLDER", type=_path, help="new, empty or an earlier site")
    html.add_argument("--lessons", type=_path, default=lessons_folder(), help="your own lessons")
    html.add_argument("--frames", type=int, default=1000, help="an explorer's grid (default: 1000)")
    html.add_argument("--repository", default="", help="its address, for Binder and Colab links")
    handout = command("handout", "Write the lessons without hints and solutions.", run=_handout)
    handout.add_argument("folder", metavar="FOLDER", type=_path, help="a new or empty folder")
    handout.add_argument("--lessons", type=_path, default=lessons_folder(), help="your own lessons")
    binder = command("binder-link", "Print this repository's Binder link and badge.", run=_binder)
    binder.add_argument("--remote", default="origin", help="default: origin")
    binder.add_argument("--ref", default="HEAD", help="a branch, tag or commit (default: HEAD)")
    colab = command("colab", "Write the lessons for Google Colab.", run=_colab)
    colab.add_argument("folder", metavar="FOLDER", type=_path, help="a new or empty folder")
    colab.add_argument("--lessons", type=_path, default=lessons_folder(), help="your own lessons")
    colab.add_argument("--remote", default="origin", help="default: origin")
    colab.add_argument("--ref", help="the course that they install (default: this commit)")
    colab.add_argument("--at", default="colab", help="their BRANCH[/FOLDER] (default: colab)")
    homework = command("homework", "Write homework with each student's numbers.", run=_homework)
    homework.add_argument("folder", metavar="FOLDER", type=_path, help="a new or empty folder")
    homework.add_argument("exercises", metavar="EXERCISE", nargs="+", help="NAME or NAME=POINTS")
    homework.add_argument(
        "--students", type=_path, required=True, help="a Canvas or Moodle export, or a list"
    )
    exercises = command("exercises", "List the exercises that homework can hold.", run=_exercises)
    for subparser in (homework, exercises):
        subparser.add_argument(
            "--lessons", type=_path, default=lessons_folder(), help="your lessons"
        )
        subparser.add_argument(
            "--questions", type=_path, help="a Python file of your own questions"
        )
    mark = command("mark", "Mark submissions in a sandbox, and write feedback.", run=_mark)
    mark.add_argument("homework", metavar="HOMEWORK", type=_path, help="what `homework` wrote")
    mark.add_argument("submissions", metavar="SUBMISSIONS", type=_path, help="a zip or directory")
    mark.add_argument("folder", metavar="FOLDER", type=_path, help="new, empty or an earlier run's")
    mark.add_argument("--students", type=_path, help="a later export, such as Moodle's worksheet")
    mark.add_argument("--seconds", type=int, default=30, help="for one cell (default: 30)")
    mark.add_argument("--jobs", type=int, default=2, help="submissions at once (default: 2)")
    return parser


def _lab(options: Namespace) -> None:
    if options.in_place and (options.folder or not _IN_CLONE):
        raise ValueError("--in-place edits the lessons of a clone, and takes no FOLDER")
    open_lab(
        None if options.in_place else options.folder or DEFAULT_FOLDER, options.jupyter_options
    )


def _update(options: Namespace) -> None:
    notebooks_in(folder := options.folder or DEFAULT_FOLDER)  # A mistyped name makes no folder.
    update(folder)
    print(f"Updated {folder}. If a lesson is open, choose File > Reload Notebook from Disk.")


def _refresh(options: Namespace) -> None:
    for path in options.notebooks or notebooks_in(lessons_folder()):
        print(f"{path.name}: {'updated' if refresh(path) else 'unchanged'}", flush=True)
        for problem in problems(path):
            print(f"  to mend: {problem}")


def _handout(options: Namespace) -> None:
    write_handout(options.lessons, options.folder)
    print(f"Wrote {options.folder.resolve()}")


def _html(options: Namespace) -> None:
    if not find_spec("myst_nb"):
        raise ValueError("html needs the extra `web`: install the course with [web] after its name")
    from tdlib_server.site.building import write_site  # slow, and no other command needs it

    write_site(options.lessons, options.folder, options.frames, options.repository)
    print(f"Wrote {options.folder.resolve()}. To see it, run `python -m http.server` there.")


def _binder(options: Namespace) -> None:
    link = binder_link(remote_address(options.remote), options.ref)
    print(link, badge(link), sep="\n\n")


def _colab(options: Namespace) -> None:
    address, ref = remote_address(options.remote), options.ref or current_commit()
    write_colab(options.lessons, options.folder, address, ref, options.at)
    print(f"Wrote {options.folder.resolve()}. Push {ref}, and publish this folder at {options.at}.")


def _homework(options: Namespace) -> None:
    from tdlib_server.homework import writing  # It imports tdlib, which the server must not.

    writing.write_homework(
        options.folder, options.exercises, options.students, options.lessons, options.questions
    )
    directory = options.folder.resolve()
    print(f"Give the whole class {directory / writing.CLASS_NOTEBOOK_PATH},")
    print(f"or each student their own file from {directory / writing.STUDENTS_DIRECTORY}.")
    print("The other files are for `mark`: do not hand them out.")


def _exercises(options: Namespace) -> None:
    from tdlib_server.homework.listing import format_exercise_table

    print(format_exercise_table(options.lessons, options.questions))


def _mark(options: Namespace) -> None:
    if not find_spec("deno"):
        raise ValueError("mark needs Deno: install the course with [homework] after its name")
    from tdlib_server.homework.grading import Grader  # It imports tdlib, which the server must not.
    from tdlib_server.homework.marking import MarkingOptions, mark_class

    marking_options = MarkingOptions(options.seconds, options.jobs, options.students)
    try:
        mark_class(options.homework, options.submissions, options.folder, marking_options, Grader)
    except KeyboardInterrupt:
        sys.exit("Interrupted. The finished results are saved: run the same command to continue.")


if __name__ == "__main__":  # as run.py starts it, so that the server does not import tdlib
    main()
