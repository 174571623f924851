"""Marking a class from a Canvas download: `python -m benchmarks.homework [--sizes 120 1200]`."""

import csv
import random
import re
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from benchmarks.timing import duration, print_table
from tdlib_server.homework.cells import find_answer_index, read_cells
from tdlib_server.homework.sandbox.runtime import prepare_runtime
from tdlib_server.lessons import notebook_bytes, read_notebook

DEFAULT_SIZES = (120, 1200)
DEFAULT_JOB_COUNT = 2
MISTAKE_PROBABILITY = 0.3
EXERCISES = ("two_traces", "lambda_weights", "td_lambda")
VARIABLE_NAMES = {
    "weights": ["weights", "w", "result", "out", "pieces"],
    "remainder": ["remainder", "left", "rest", "tail"],
    "V": ["V", "v", "estimates", "new_values"],
    "E": ["E", "z", "traces", "eligibility"],
    "delta": ["delta", "error", "td_error", "d"],
}
# A correct answer, and replacements of which each makes it wrong.
FUNCTIONS = {
    "lambda_weights": (
        """def lambda_weights(lam, steps):
    weights = []
    remainder = 1.0
    for _ in range(steps - 1):
        weights.append((1 - lam) * remainder)
        remainder *= lam
    return weights + [remainder]""",
        [("[remainder]", "[(1 - lam) * remainder]"), ("(1 - lam) * ", ""), ("steps - 1", "steps")],
    ),
    "td_lambda": (
        """def td_lambda(ep, values, alpha, lam, gamma):
    V = np.array(values, dtype=float)
    E = np.zeros(len(values))
    for state, reward, next_state, terminal in ep.steps():
        next_value = 0 if terminal else V[next_state]
        delta = reward + gamma * next_value - V[state]
        E *= gamma * lam
        E[state] += 1
        V += alpha * delta * E
    return V""",
        [
            ("gamma * lam", "lam"),
            ("E[state] += 1", "E[state] = 1"),
            ("0 if terminal else ", ""),
            ("gamma * next_value", "next_value"),
            ("alpha * delta", "delta"),
            ("    return V", ""),
        ],
    ),
}


def make_traces_answer(notebook: NotebookNode, is_correct: bool) -> str:
    """Work `two_traces` from the numbers that the student reads."""
    text = next(
        cell.outputs[0].data["text/plain"] for cell in notebook.cells if cell.get("outputs")
    )
    visits, gamma, lam = re.findall(r"are ([AB ]+),.*γ = ([\d.]+) and λ = (\d+(?:\.\d+)?)", text)[0]
    traces = {"A": 0.0, "B": 0.0}
    for visit in visits.split():
        traces = {state: float(gamma) * float(lam) * trace for state, trace in traces.items()}
        traces[visit] += 1 if is_correct else 2
    return f"two_traces = [{traces['A']:.4f}, {traces['B']:.4f}]"


def make_function_answer(name: str, is_correct: bool, rng: random.Random) -> str:
    """Write an answer with the student's own variable names."""
    source, mutations = FUNCTIONS[name]
    if not is_correct:
        source = source.replace(*rng.choice(mutations))
    for variable, choices in VARIABLE_NAMES.items():
        source = re.sub(rf"\b{variable}\b", rng.choice(choices), source)
    return source


def answer_notebook(notebook: NotebookNode, rng: random.Random) -> int:
    """Fill in the answers, add a scratch cell, and return the expected total."""
    total = 0
    for name in EXERCISES:
        is_correct = rng.random() >= MISTAKE_PROBABILITY
        if name in FUNCTIONS:
            source = make_function_answer(name, is_correct, rng)
        else:
            source = make_traces_answer(notebook, is_correct)
        notebook.cells[find_answer_index(read_cells(notebook), name)].source = source
        total += is_correct
    notebook.cells.insert(-2, new_code_cell(f"print(lambda_weights({rng.random():.6f}, 5))"))
    return total


def run_command(*arguments: object) -> float:
    """Run one of the course's commands in a new process, and return its duration in seconds."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "tdlib", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def measure_class(directory: Path, student_count: int, job_count: int) -> list[object]:
    """Issue, answer and mark one homework, and return a row of the table."""
    user_ids = [str(100_000 + index) for index in range(student_count)]
    roster_rows = [f'"Mock, N{user_id}",{user_id},RL\n' for user_id in user_ids]
    (directory / "roster.csv").write_text("".join(["Student,ID,Section\n", *roster_rows]))
    homework = directory / "week2"
    issue_seconds = run_command(
        "homework", homework, *EXERCISES, "--students", directory / "roster.csv"
    )
    expected_totals = {}
    with ZipFile(directory / "submissions.zip", "w", ZIP_DEFLATED) as archive:
        for user_id in user_ids:
            notebook = read_notebook(homework / "students" / f"{user_id}.ipynb")
            expected_totals[user_id] = answer_notebook(notebook, random.Random(user_id))
            archive.writestr(f"mockn{user_id}_{user_id}_7_homework.ipynb", notebook_bytes(notebook))
    arguments = [homework, directory / "submissions.zip", directory / "marks", "--jobs", job_count]
    mark_seconds = run_command("mark", *arguments)
    rerun_seconds = run_command("mark", *arguments)
    with (directory / "marks" / "canvas-grades.csv").open(encoding="utf-8", newline="") as file:
        totals = {row["ID"]: float(row["week2"]) for row in csv.DictReader(file)}
    correct_count = sum(totals.get(user_id) == expected_totals[user_id] for user_id in user_ids)
    times = [issue_seconds, mark_seconds, mark_seconds / student_count, rerun_seconds]
    return [f"{student_count:,}", *map(duration, times), f"{correct_count:,}"]


def main(sizes: Sequence[int] = DEFAULT_SIZES, job_count: int = DEFAULT_JOB_COUNT) -> None:
    """Print a row for each class size. The sandbox's one-time setup is not timed."""
    prepare_runtime()
    header = ["submissions", "`homework`", "`mark`", "each", "`mark` again", "totals as expected"]
    with TemporaryDirectory() as root:
        directories = [Path(root, str(index)) for index in range(len(sizes))]
        for directory in directories:
            directory.mkdir()
        pairs = zip(directories, sizes, strict=True)
        print_table(header, (measure_class(path, size, job_count) for path, size in pairs))


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m benchmarks.homework", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=DEFAULT_SIZES, help="class sizes")
    parser.add_argument("--jobs", type=int, default=DEFAULT_JOB_COUNT, help="passed to `mark`")
    options = parser.parse_args()
    main(options.sizes, options.jobs)
