"""A class on a real JupyterHub with nbgitpuller, configured by the files in hub/.

To see the memory that each student takes, run it with `--all -s`.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, output_from_msg
from platformdirs import user_cache_dir

from tdlib_server.editions.cell_code import exercise_name
from tdlib_server.editions.handout import write_handout
from tdlib_server.lessons import FIRST_LESSON, lessons_folder, read_notebook
from tests.support.hub import CONFIG_DIRECTORY, start_hub
from tests.support.kernel import start_kernel

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the dev extra has JupyterHub on Linux"),
]

STUDENT_COUNT = int(os.environ.get("TD_HUB_STUDENTS", "10"))
LESSON = "06_sarsa_lambda.ipynb"
LESSON_PATH = f"handout/{LESSON}"
EXERCISE = "shared_reward"
OUTPUT_TYPES = ("stream", "display_data", "execute_result", "error")


def commit_all(repository):
    git = ["git", "-c", "user.name=Teacher", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "add", "--all"], cwd=repository, check=True)
    subprocess.run([*git, "commit", "-qm", "Publish"], cwd=repository, check=True)


def find_exercise_index(notebook):
    names = [exercise_name(cell.source) for cell in notebook.cells]
    return names.index(EXERCISE)


@pytest.fixture
def repository(tmp_path):
    directory = tmp_path / "handout"
    write_handout(lessons_folder(), directory)
    shutil.copy(CONFIG_DIRECTORY / "handout.gitattributes", directory / ".gitattributes")
    subprocess.run(["git", "init", "-q", "--initial-branch=main"], cwd=directory, check=True)
    commit_all(directory)
    return directory


@pytest.fixture
def compile_cache():
    """The cache that the other tests use, with the lesson's rules in it."""
    directory = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("tdlib", appauthor=False)
    with start_kernel(NUMBA_CACHE_DIR=directory) as kernel:
        for cell in read_notebook(lessons_folder() / LESSON).cells:
            if cell.cell_type == "code":
                kernel.run(cell.source, cell.id)
        print(f"Kernel that filled the cache: peak RSS {kernel.megabytes(peak=True):.0f} MB")
    return Path(directory)


def read_solution():
    lesson = read_notebook(lessons_folder() / LESSON)
    following_cells = lesson.cells[find_exercise_index(lesson) :]
    solution = next(cell for cell in following_cells if "solution" in cell.metadata.get("tags", []))
    return re.search(r"```python\n(.*?)```", solution.source, re.DOTALL)[1]


def run_all_cells(kernel, notebook):
    """Store each cell's outputs as JupyterLab does, and return the states of the sliders by id."""
    sliders = {}
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code_cells, 1):
        messages = kernel.send("execute_request", {"code": cell.source, "silent": False})
        assert [m["content"] for m in messages if m["header"]["msg_type"] == "error"] == []
        cell.execution_count = count
        cell.outputs = [
            output_from_msg(m) for m in messages if m["header"]["msg_type"] in OUTPUT_TYPES
        ]
        for content in (m["content"] for m in messages if m["header"]["msg_type"] == "comm_open"):
            state = content["data"]["state"]
            if state["_model_name"] == "SelectionSliderModel":
                sliders[content["comm_id"]] = state
    return sliders


def attend_class(student, repository):
    """Pull, answer, run the lesson, move a slider and save. Return the file as it was saved."""
    student.pull(repository)
    notebook = student.open_notebook(LESSON_PATH)
    index = find_exercise_index(notebook)
    answer = f'# by {student.name}\n{read_solution()}\ncheck("{EXERCISE}", answer)'
    notebook.cells[index].source = answer
    notebook.cells.insert(index + 1, new_code_cell(f'print("a note by {student.name}")'))
    with student.connect_kernel(LESSON_PATH) as kernel:
        slider_id, slider = next(iter(run_all_cells(kernel, notebook).items()))
        new_index = 0 if slider["index"] else 1
        update = {"method": "update", "state": {"index": new_index}, "buffer_paths": []}
        replies = kernel.send("comm_msg", {"comm_id": slider_id, "data": update})
    images = [bytes(buffer) for reply in replies for buffer in reply.get("buffers", [])]
    assert any(image.startswith(b"data:image/") for image in images)
    assert "Passed" in str(notebook.cells[index].outputs)
    student.save_notebook(LESSON_PATH, notebook)
    return read_notebook(student.home / LESSON_PATH)


def revise_lessons(repository):
    """Change another lesson, and this one above, at and below the students' answer."""
    lesson = read_notebook(repository / LESSON)
    index = find_exercise_index(lesson)
    lesson.cells[0].source += "\n\nDue on Monday."
    lesson.cells[index].source = f"# Three numbers.\n{lesson.cells[index].source}"
    lesson.cells.insert(index + 1, new_markdown_cell("A remark by the teacher."))
    nbformat.write(lesson, repository / LESSON)
    first_lesson = read_notebook(repository / FIRST_LESSON)
    first_lesson.cells[0].source += "\n\nWelcome."
    nbformat.write(first_lesson, repository / FIRST_LESSON)
    commit_all(repository)


def find_listening_addresses(processes):
    addresses = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            connections = process.net_connections()
            addresses += [c.laddr for c in connections if c.status == psutil.CONN_LISTEN]
    return addresses


def print_resource_use(hub, students):
    """Print proportional set sizes, which count a shared library once over all its users."""
    processes = hub.list_processes()
    usage_by_home = {}
    for process in processes:
        usage_by_home.setdefault(process.environ()["HOME"], []).append(process.memory_full_info())
    names = {str(student.home): student.name for student in students}
    for home, usages in usage_by_home.items():
        proportional = sum(usage.pss for usage in usages) / 1e6
        resident = " + ".join(f"{usage.rss / 1e6:.0f}" for usage in usages)
        print(f"{names.get(home, 'hub and proxy')}: PSS {proportional:.0f} MB, RSS {resident} MB")
    print(f"CPU: {sum(sum(process.cpu_times()[:4]) for process in processes):.0f} s")


def test_a_class_keeps_its_answers_when_the_teacher_pushes(repository, compile_cache):
    names = [f"s{number}" for number in range(STUDENT_COUNT)]
    # The hub stops first, so that a failure leaves no thread waiting for it.
    with ThreadPoolExecutor(STUDENT_COUNT) as pool, start_hub(compile_cache) as hub:
        students = list(pool.map(hub.start_server, names))
        saved_notebooks = list(pool.map(lambda one: attend_class(one, repository), students))
        print_resource_use(hub, students)
        addresses = find_listening_addresses(hub.list_processes())
        assert len(addresses) >= STUDENT_COUNT + 3
        assert {address.ip for address in addresses} == {"127.0.0.1"}

        revise_lessons(repository)
        list(pool.map(lambda student: student.pull(repository), students))
        for student, saved in zip(students, saved_notebooks, strict=True):
            assert "Welcome." in student.open_notebook(f"handout/{FIRST_LESSON}").cells[0].source
            assert "Due on Monday." in student.open_notebook(LESSON_PATH).cells[0].source
            merged = read_notebook(student.home / LESSON_PATH)
            index = find_exercise_index(merged)
            assert merged.cells[index].source.startswith(f"# by {student.name}\n")
            assert merged.cells.pop(index + 2).source == "A remark by the teacher."
            assert merged.cells[1:] == saved.cells[1:]
        processes = hub.list_processes()
    survivors = [process for process in processes if process.is_running()]
    assert [process for process in survivors if process.status() != psutil.STATUS_ZOMBIE] == []
