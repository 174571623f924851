"""`update` and `lab` on a small course that is rewritten, and on lessons of formats 1 and 2."""

import json
import os
import random
import re
import shutil
import stat
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tdlib_server import lessons
from tdlib_server.cli import main
from tdlib_server.commands import lab
from tdlib_server.commands import update as updating
from tdlib_server.commands.update import update
from tdlib_server.editions import origin
from tdlib_server.editions.cell_code import exercise_name
from tdlib_server.editions.handout import WITHHELD_TAGS
from tdlib_server.editions.origin import RECORD, text_ids
from tdlib_server.lessons import files_in, read_notebook, tags

WORKED = Path(__file__).parent / "format_1" / "03_lambda_return.ipynb"
WORKED_FORMAT_2 = Path(__file__).parent / "format_2" / "01_geometric_weights.ipynb"
CHECK = "def check(name, answer): seen[name] = answer\nseen = {}"


def text(source, *tags):
    return new_markdown_cell(source, metadata={"tags": list(tags)})


def exercise(name):
    source = f'answer = ...\ncheck("{name}", answer)'
    return new_code_cell(source, metadata={"tags": ["exercise"]})


def first_edition():
    start = [text("# One"), f"import os\n{CHECK}", "size = 3", "table = [0] * size"]
    return {
        "a": [*start, exercise("stays"), text("Six", "solution"), exercise("moves"), text("End")],
        "b": [text("# Two"), CHECK, text("Seven", "hint")],
    }


def second_edition():
    start = [text("# First"), CHECK, "count = 3", "table = [0] * count", exercise("stays")]
    return {
        "a": [*start, text("Six", "solution"), "assert len(table) == count", text("End")],
        "b": [text("# Second"), CHECK, exercise("moves"), text("Seven", "hint")],
        "c": [text("# Third"), text("Eight", "solution")],
    }


@pytest.fixture
def publish(tmp_path, monkeypatch, save):
    monkeypatch.setattr(lessons, "PACKAGE", tmp_path / "tdlib")

    def publish(edition):
        for name, cells in edition.items():
            save(*cells, name=f"notebooks/{name}.ipynb")

    publish(first_edition())
    return publish


@pytest.fixture
def mine(tmp_path, publish):
    update(tmp_path / "mine")
    return tmp_path / "mine"


def edit(path, change):
    notebook = read_notebook(path)
    change(notebook.cells)
    nbformat.write(notebook, path)


def rewrite(path, containing, old, new):
    def change(cells):
        (cell,) = (cell for cell in cells if containing in cell.source)
        cell.source = cell.source.replace(old, new)

    edit(path, change)


def sources(path):
    return [cell.source for cell in read_notebook(path).cells]


def run(path):
    """The names after running every cell, none of which may raise."""
    names = {}
    for cell in read_notebook(path).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    return names


def names_in(folder):
    return {str(name) for name in files_in(folder)}


def only_run(cells):
    for cell in cells:
        cell.metadata["collapsed"] = True
        if cell.cell_type == "code":
            cell.update(execution_count=7, outputs=[new_output("stream", text="ran")])
    cells.append(new_code_cell(""))  # what Shift+Enter leaves at the end


def lose_ids(cells):
    for cell in cells:
        cell.id = new_code_cell().id


@pytest.mark.parametrize("untouched_only", [False, True])
@pytest.mark.parametrize("use", [only_run, lose_ids])
def test_running_and_saving_is_no_change(mine, publish, use, untouched_only):
    edit(mine / "a.ipynb", use)
    before = files_in(mine)
    update(mine, untouched_only=untouched_only)
    assert files_in(mine) == before
    publish(second_edition())
    update(mine, untouched_only=untouched_only)
    assert names_in(mine) == {"a.ipynb", "b.ipynb", "c.ipynb"}
    assert sources(mine / "a.ipynb") == sources(mine.parent / "notebooks/a.ipynb")


@pytest.mark.parametrize(
    "change",
    [
        lambda cells: cells.pop(),
        lambda cells: cells.reverse(),
        lambda cells: cells.append(new_code_cell(cells[2].source)),
        lambda cells: cells[0].update(source="# Mine"),
        lambda cells: cells[4].update(source="answer = 6"),
    ],
    ids=["deleted", "moved", "copied", "edited", "answered"],
)
def test_lab_leaves_a_changed_lesson_and_update_keeps_its_file(mine, publish, change, capsys):
    edit(mine / "a.ipynb", change)
    before = (mine / "a.ipynb").read_bytes()
    publish(second_edition())
    update(mine, untouched_only=True)
    assert (mine / "a.ipynb").read_bytes() == before
    assert "a.ipynb: out of date" in capsys.readouterr().out
    main(["update", str(mine)])
    assert (mine / "a.old1.ipynb").read_bytes() == before
    assert "# First" in sources(mine / "a.ipynb")
    after = files_in(mine)
    main(["update", str(mine)])
    assert files_in(mine) == after


@pytest.mark.parametrize("editor", [lambda cells: None, lose_ids])
def test_answers_find_their_exercises_with_what_they_need(mine, publish, editor):
    path = mine / "a.ipynb"
    rewrite(path, '"stays"', "...", "size + 3")
    rewrite(path, '"moves"', "...", "twice(size)")
    edit(path, lambda cells: cells.insert(6, new_code_cell("def twice(x): return 2 * x")))
    edit(path, editor)
    publish(second_edition())
    update(mine, untouched_only=True)  # so lesson b is new before the answer comes
    update(mine)
    assert run(path)["seen"] == {"stays": 6}
    assert run(mine / "b.ipynb")["seen"] == {"moves": 6}


def test_a_moved_answer_joins_one_that_is_there(mine, publish):
    rewrite(mine / "a.ipynb", '"moves"', "...", "1")
    publish(second_edition())
    update(mine, untouched_only=True)
    rewrite(mine / "b.ipynb", '"moves"', "...", "2")
    update(mine)
    assert [source[:10] for source in sources(mine / "b.ipynb")[2:4]] == [
        "answer = 2",
        "answer = 1",
    ]


def test_an_answer_with_nowhere_to_go_stays_in_sight(mine, publish, capsys):
    rewrite(mine / "a.ipynb", '"moves"', "...", "41")
    (mine / "b.ipynb").write_text("<<<<<<< Updated upstream")
    publish(second_edition())
    update(mine)
    assert "b.ipynb is not a Jupyter notebook" in capsys.readouterr().out
    assert (mine / "b.ipynb").read_text() == "<<<<<<< Updated upstream"
    assert any("answer = 41" in source for source in sources(mine / "a.ipynb"))
    assert run(mine / "a.ipynb")["seen"] == {"stays": ...}


def test_edits_and_added_cells_are_kept_and_upset_nothing(mine, publish):
    path = mine / "a.ipynb"
    rewrite(path, "import os", "import os", "import os\nimport math")
    rewrite(path, "size = 3", "3", "size_of_mine = 4")
    rewrite(path, "End", "End", "My end")
    edit(path, lambda cells: cells.insert(4, new_code_cell("table = [size]")))
    edit(path, lambda cells: cells.insert(6, text("My note")))
    edit(path, lambda cells: cells.pop(7))
    publish(second_edition())
    update(mine)
    names, now = run(path), sources(path)
    assert names["math"].pi > 3
    assert (names["table"], names["count"]) == ([4], 3)
    assert now[now.index("My note") - 1].endswith('check("stays", answer)')
    assert "My end" in now
    assert not {"End", "Six"} & set(now)


@pytest.mark.slow
def test_code_that_needs_a_dropped_module_stops_nothing(mine, publish):
    gone = "from tdlib.prediction_loops import td_lambda_loop\n"
    rewrite(mine / "a.ipynb", '"stays"', "answer = ...", f"{gone}answer = 6")
    edit(mine / "a.ipynb", lambda cells: cells.insert(2, new_code_cell(gone)))
    publish(second_edition())
    update(mine)
    cells = NotebookClient(read_notebook(mine / "a.ipynb")).execute().cells
    assert [out.ename for c in cells for out in c.get("outputs", [])] == ["ModuleNotFoundError"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_nothing_typed_is_lost_over_several_releases(mine, publish, seed):
    rng, typed = random.Random(seed), []
    for edition in (second_edition, first_edition, second_edition):
        for name in rng.choices(["a.ipynb", "b.ipynb"], k=4):

            def change(cells):
                typed.append(mark := f"# typed {len(typed)}.")
                if rng.random() < 0.5:
                    rng.choice(cells).source += f"\n{mark}"
                else:
                    cells.insert(rng.randrange(len(cells)), rng.choice([text, new_code_cell])(mark))

            edit(mine / name, change)
        publish(edition())
        update(mine)
        everything = "".join(sources(mine / "a.ipynb") + sources(mine / "b.ipynb"))
        assert [everything.count(mark) for mark in typed] == [1] * len(typed)
        for name in ("a.ipynb", "b.ipynb"):
            nbformat.validate(read_notebook(mine / name))
            run(mine / name)


def test_a_handout_stays_one_and_keeps_its_teachers_changes(mine, publish, tmp_path):
    rewrite(mine / "a.ipynb", "End", "End", "Due on Monday")
    rewrite(mine / "a.ipynb", '"stays"', "...", "6")
    main(["handout", str(class_ := tmp_path / "class"), "--lessons", str(mine)])
    publish(second_edition())
    update(class_, untouched_only=True)
    assert names_in(class_) == {"a.ipynb", "b.ipynb"}
    update(class_)
    assert "Due on Monday" in sources(class_ / "a.ipynb")
    assert sources(class_ / "c.ipynb") == ["# Third"]
    assert run(class_ / "a.ipynb")["seen"] == {"stays": ...}
    assert not {"Six", "Seven"} & {*sources(class_ / "a.ipynb"), *sources(class_ / "b.ipynb")}


def test_a_failed_write_leaves_no_half_file(mine, publish, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    before = files_in(mine)
    publish(second_edition())
    monkeypatch.setattr(os, "fsync", disk_full)
    for folder in (mine, mine / "fresh"):
        with pytest.raises(OSError, match="No space"):
            update(folder)
    assert files_in(mine) == before


def test_a_save_made_during_an_update_is_kept(mine, publish, monkeypatch):
    publish(second_edition())
    monkeypatch.setattr(updating, "merge", lambda *_: rewrite(mine / "a.ipynb", "End", "End", "Hi"))
    with pytest.raises(SystemExit, match="saved meanwhile"):
        main(["update", str(mine)])
    assert "Hi" in sources(mine / "a.ipynb")


@pytest.mark.slow
def test_refreshing_a_copy_does_not_make_its_work_the_courses(mine, publish):
    rewrite(mine / "a.ipynb", "End", "End", "My end")
    main(["refresh", str(mine / "a.ipynb")])
    publish(second_edition())
    update(mine)
    assert sources(mine / "a.ipynb")[-1] == "My end"


@pytest.mark.parametrize(
    ("name", "cause"), [("notebooks", "own lessons"), ("typo", "no notebooks")]
)
def test_other_folders_are_refused(publish, tmp_path, name, cause):
    with pytest.raises(SystemExit, match=cause):
        main(["update", str(tmp_path / name)])


def get_outputs(path):
    """The text that each code cell shows, by its source."""
    cells = [cell for cell in read_notebook(path).cells if cell.cell_type == "code"]
    return {cell.source: "".join(output.text for output in cell.outputs) for cell in cells}


def make_printing_cell(source, output):
    return new_code_cell(source, outputs=[new_output("stream", text=output)], execution_count=1)


def make_edition_with_outputs(version, report="print(answer)"):
    cells = [make_printing_cell(code, version) for code in ("draw()", report, "progress()")]
    return {"a": [text(f"# {version}"), exercise("stays"), *cells]}


@pytest.mark.parametrize("untouched_only", [False, True])
def test_saved_outputs_of_unchanged_cells_are_kept(mine, publish, untouched_only):
    edit(mine / "a.ipynb", only_run)
    publish(second_edition())
    update(mine, untouched_only=untouched_only)
    cells = {cell.source: cell for cell in read_notebook(mine / "a.ipynb").cells}
    assert cells[exercise("stays").source].outputs[0].text == "ran"
    assert cells[exercise("stays").source].execution_count == 7
    assert cells["count = 3"].outputs == []


def test_a_lesson_that_was_never_run_gets_the_new_outputs(tmp_path, publish):
    for version in ("old", "new"):
        publish(make_edition_with_outputs(version))
        update(tmp_path / "mine")
    assert get_outputs(tmp_path / "mine/a.ipynb")["draw()"] == "new"


def test_a_new_cell_shows_no_output_that_contradicts_an_answer(tmp_path, publish):
    path = tmp_path / "mine/a.ipynb"
    publish(make_edition_with_outputs("old"))
    update(path.parent)
    rewrite(path, '"stays"', "...", "6")
    edit(path, only_run)
    edition = make_edition_with_outputs("not written yet", report="print(answer + 1)")
    edition["a"] += [make_printing_cell(code, "new") for code in ("plot()", "progress(2)")]
    publish(edition)
    update(path.parent)
    assert get_outputs(path) == {
        'answer = 6\ncheck("stays", answer)': "ran",
        "draw()": "ran",
        "print(answer + 1)": "",
        "progress()": "ran",
        "plot()": "new",
        "progress(2)": "",
    }


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444], ids=oct)
def test_lessons_and_backups_keep_their_mode_and_owner(mine, publish, mode):
    rewrite(mine / "a.ipynb", '"stays"', "...", "6")
    owner = (12345, 23456) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for name in ("a.ipynb", "b.ipynb"):
        os.chown(mine / name, *owner)
        (mine / name).chmod(mode)
    publish(second_edition())
    update(mine)
    for name in ("a.ipynb", "a.old1.ipynb", "b.ipynb", ".ipynb_checkpoints/b.old1.ipynb"):
        status = (mine / name).stat()
        assert (get_mode(mine / name), status.st_uid, status.st_gid) == (mode, *owner)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
def test_a_private_answer_stays_private_in_a_new_lesson(mine, publish):
    rewrite(mine / "a.ipynb", '"moves"', "...", "6")
    (mine / "a.ipynb").chmod(0o600)
    (mine / "b.ipynb").unlink()
    publish(second_edition())
    update(mine)
    assert run(mine / "b.ipynb")["seen"] == {"moves": 6}
    assert get_mode(mine / "b.ipynb") == 0o600


def serialize(cell=(), **fields):
    valid_cell = {"cell_type": "code", "source": "", "metadata": {}, "outputs": []}
    valid = {"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [valid_cell | dict(cell)]}
    return json.dumps(valid | fields).encode()


DAMAGED_CONTENTS = {
    "empty": b"",
    "binary": bytes(range(256)),
    "truncated": serialize()[:40],
    "array": b"[]",
    "object": b"{}",
    "deeply nested": b"[" * 100_000,
    "unknown version": serialize(nbformat=99),
    "cells is a number": serialize(cells=5),
    "cells is an object": serialize(cells={}),
    "cell is null": serialize(cells=[None]),
    "cell has no source": serialize(cells=[{"cell_type": "markdown", "metadata": {}}]),
    "metadata is null": serialize(metadata=None),
    "source is null": serialize({"source": None}),
    "tags are numbers": serialize({"metadata": {"tags": [1]}}),
    "output has no type": serialize({"outputs": [{}]}),
    "output has no text": serialize({"outputs": [{"output_type": "stream"}]}),
    "record is a list": serialize(metadata={RECORD: [1]}),
    "record has no cells": serialize(metadata={RECORD: {"cells": None}}),
    "record has a bad blank": serialize(metadata={RECORD: {"blanks": {"a": 1}}}),
    "record is of a later format": serialize(metadata={RECORD: {"format": 3}}),
}


@pytest.mark.parametrize("damage", DAMAGED_CONTENTS)
def test_a_damaged_notebook_is_named_and_stops_nothing(mine, publish, capsys, damage):
    for name in ("0 stray.ipynb", "b.ipynb"):
        (mine / name).write_bytes(DAMAGED_CONTENTS[damage])
    publish(second_edition())
    main(["update", str(mine)])
    reports = [line for line in capsys.readouterr().out.splitlines() if "left as it is" in line]
    assert sources(mine / "a.ipynb")[0] == "# First"
    for name, report in zip(("0 stray.ipynb", "b.ipynb"), reports, strict=True):
        assert name in report
        assert (mine / name).read_bytes() == DAMAGED_CONTENTS[damage]


def test_lab_lands_on_a_notebook_that_opens(mine, monkeypatch):
    (mine / "0 damaged.ipynb").write_bytes(DAMAGED_CONTENTS["cells is a number"])
    (mine / "1 directory.ipynb").mkdir()
    (mine / "b.ipynb").unlink()
    (mine / "b.ipynb").symlink_to(mine / "absent")
    launches = []
    monkeypatch.setenv(lab.SWITCH, "")
    monkeypatch.setattr(lab.LabApp, "launch_instance", launches.append)
    main(["lab", str(mine)])
    assert "--LabApp.default_url=/lab/tree/a.ipynb" in launches[0]
    assert not (mine / "absent").exists()


def test_cells_that_share_an_id_are_both_kept(mine, publish):
    notebook = json.loads((mine / "a.ipynb").read_bytes())
    notebook["cells"] += [text(note) | {"id": "same"} for note in ("One note", "Another")]
    (mine / "a.ipynb").write_text(json.dumps(notebook))
    publish(second_edition())
    update(mine)
    assert sources(mine / "a.ipynb")[-2:] == ["One note", "Another"]


@pytest.fixture(
    scope="module", params=[(WORKED, 7), (WORKED_FORMAT_2, 6)], ids=["format 1", "format 2"]
)
def updated_lesson(request, tmp_path_factory):
    """A saved lesson, its number of typed cells, and the result of `update` on it.

    Format 1 was saved by JupyterLab at commit 483c287. Format 2 was written by `update` of release
    0.1.0, answered and executed there. Only their large outputs are cut.
    """
    saved_path, typed_count = request.param
    directory = tmp_path_factory.mktemp("worked")
    saved = read_notebook(saved_path)
    shutil.copy(saved_path, directory)
    # The course differs from the saved lesson, even where this release has not changed it.
    package = tmp_path_factory.mktemp("course") / "tdlib"
    shutil.copytree(lessons.lessons_folder(), package / "notebooks")
    edit(package / "notebooks" / saved_path.name, lambda cells: cells.append(text("New")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lessons, "PACKAGE", package)
        update(directory)
    assert (directory / f"{saved_path.stem}.old1.ipynb").read_bytes() == saved_path.read_bytes()
    return saved, typed_count, directory / saved_path.name


def test_a_saved_lesson_opens_with_all_its_work(updated_lesson):
    saved, typed_count, path = updated_lesson
    paths = lessons.notebooks_in(path.parent)
    cells = [cell for lesson in paths for cell in read_notebook(lesson).cells]
    cells_with_ids = zip(saved.cells, text_ids(saved), strict=True)
    typed = [cell for cell, text_id in cells_with_ids if cell.id != text_id and cell.source]
    assert len(typed) == typed_count
    for cell in typed:
        (kept,) = (new for new in cells if cell.source in new.source)
        assert tags(cell) <= tags(kept)

    notebook = read_notebook(path)
    nbformat.validate(notebook)
    assert "New" in sources(path)
    saved_outputs = {cell.source: cell.outputs for cell in saved.cells if cell.get("outputs")}
    unchanged = [cell for cell in notebook.cells if cell.source in saved_outputs]
    assert len(unchanged) >= 4
    assert [cell.outputs for cell in unchanged] == [saved_outputs[c.source] for c in unchanged]
    assert not re.search(r"\b0 of \d+ done", str(notebook))


@pytest.mark.slow
def test_a_saved_lesson_runs_after_an_update(updated_lesson):
    notebook = read_notebook(updated_lesson[2])
    NotebookClient(notebook, timeout=600, store_widget_state=False).execute()
    functions = [cell for cell in notebook.cells if cell.source.startswith("def lambda_")]
    assert "Passed" in str(next(cell.outputs for cell in functions if exercise_name(cell.source)))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output.output_type == "error"] == []


@pytest.mark.parametrize("handout", [False, True])
@pytest.mark.parametrize("deleted", [False, True])
def test_format_1_is_told_untouched_from_changed(tmp_path, monkeypatch, handout, deleted):
    # The worked file's unedited cells stand for a whole lesson of that release.
    old, path = read_notebook(WORKED), tmp_path / WORKED.name
    cells = [cell for cell, key in zip(old.cells, text_ids(old), strict=True) if cell.id == key]
    record = origin._FORMAT_1[WORKED.name] | {"cells": [cell.id for cell in cells], "blanks": {}}
    monkeypatch.setitem(origin._FORMAT_1, WORKED.name, record)
    cells = [cell for cell in cells[deleted:] if not (handout and tags(cell) & WITHHELD_TAGS)]
    nbformat.write(new_notebook(cells=cells), path)
    before = path.read_bytes()
    update(tmp_path, untouched_only=True)
    assert (path.read_bytes() == before) == deleted
    update(tmp_path)
    assert (tmp_path / "03_lambda_return.old1.ipynb").exists() == deleted
    for lesson in lessons.notebooks_in(tmp_path)[:5]:
        assert any("solution" in tags(cell) for cell in read_notebook(lesson).cells) != handout
