"""Write a homework, answer it as a student would, and run it as the student's kernel would."""

import linecache
import re
from copy import deepcopy
from pathlib import Path
from uuid import uuid4

from nbformat.v4 import new_code_cell

from tdlib_server.cli import main
from tdlib_server.editions.cell_code import CHECK, exercise_name
from tdlib_server.homework.cells import find_answer_index, read_cells
from tdlib_server.lessons import lessons_folder, notebooks_in, read_notebook, tags

FORMAT_1_DIRECTORY = Path(__file__).parents[1] / "homework" / "format_1"
CORRECT_WEIGHTS = """def lambda_weights(lam, steps):
    return [(1 - lam) * lam**k for k in range(steps - 1)] + [lam ** (steps - 1)]"""
LAST_WEIGHT_LOST = """def lambda_weights(lam, steps):
    return [(1 - lam) * lam**k for k in range(steps)]"""
CUSTOM_QUESTIONS = """
from tdlib.exercises.checking import ByHandExercise, FunctionExercise, Mistake, NumberExercise
from tdlib_server.homework.questions import CodeQuestion, WrittenQuestion

print("A teacher's file may print.")


def secret_horizon(gamma):
    return 1 / (1 - gamma)


horizon = CodeQuestion(
    text="Write `horizon(gamma)`.",
    points=2,
    exercise=FunctionExercise(
        right=secret_horizon,
        inputs=lambda rng, size: {"gamma": float(rng.choice([0.2, 0.5, 0.9]))},
        mistakes={Mistake("one step short", "Count the first."): lambda gamma: gamma / (1 - gamma)},
    ),
)
constant = CodeQuestion(text="Give the constant.", exercise=NumberExercise(right=271.83))
product = CodeQuestion(
    exercise=ByHandExercise(
        question="Multiply {reward} by {gamma}.",
        given={"reward": 3, "gamma": 0.9},
        work=lambda reward, gamma: reward * gamma,
    ),
)
proof = WrittenQuestion(text="Prove that the weights sum to 1.", points=3)
unused = WrittenQuestion(text="A question for next week.")
"""


def issue_homework(directory, *selections, roster="Ada Lovelace\nBo", questions="", options=()):
    """Run the command `homework`, and return its output directory."""
    (directory / "roster.csv").write_text(roster, encoding="utf-8")
    options = [*options, "--students", directory / "roster.csv"]
    if questions:
        (directory / "own.py").write_text(questions, encoding="utf-8")
        options += ["--questions", directory / "own.py"]
    main(["homework", str(directory / "homework"), *selections, *map(str, options)])
    return directory / "homework"


def read_student_notebook(homework_directory, student_key="bo"):
    return read_notebook(homework_directory / "students" / f"{student_key}.ipynb")


def fill_answers(notebook, **sources):
    """Return a copy with these answers. A list puts further cells above the answer cell."""
    notebook = deepcopy(notebook)
    for name, source in sources.items():
        *extra_sources, answer = [source] if isinstance(source, str) else source
        index = find_answer_index(read_cells(notebook), name)
        notebook.cells[index].source = answer
        notebook.cells[index:index] = map(new_code_cell, extra_sources)
    return notebook


def read_displayed_numbers(notebook):
    """Return the numbers of the first by-hand question, as the student reads them."""
    output = next(cell.outputs[0] for cell in notebook.cells if cell.get("outputs"))
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", output.data["text/plain"])]


def solve_td0_update(notebook):
    """Return the source of the answer to `one_td0_update` with the notebook's numbers."""
    _, reward, _, _, value, next_value, _, gamma, alpha = read_displayed_numbers(notebook)[:9]
    return f"one_td0_update = {value + alpha * (reward + gamma * next_value - value)}"


def read_lesson_solutions():
    """Return, by exercise, the lesson's solution and the earlier ones, which it may call."""
    solutions = {}
    for path in notebooks_in(lessons_folder()):
        cells = read_notebook(path).cells
        blocks = []
        for index, cell in enumerate(cells):
            if "exercise" in tags(cell):
                name = exercise_name(cell.source)
                blocks += re.findall(r"```python\n(.*?)```", cells[index + 2].source, re.DOTALL)
                solutions[name] = "\n".join([*blocks, f"{name} = {CHECK.search(cell.source)[2]}"])
    return solutions


def run_notebook(notebook, capsys):
    """Run the code cells, and return what they display."""
    capsys.readouterr()
    namespace = {}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            filename = f"<cell {uuid4()}>"  # The checker reads a function's source.
            linecache.cache[filename] = 0, None, cell.source.splitlines(True), filename
            exec(compile(cell.source, filename, "exec"), namespace)
    return capsys.readouterr().out
