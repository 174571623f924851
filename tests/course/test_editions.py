import subprocess
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tdlib_server.cli import main
from tdlib_server.commands.update import update
from tdlib_server.editions.references import find_referenced_files
from tdlib_server.lessons import files_in, read_notebook

SECRET = "31415926"
ALT = 'A "dot" <b>'
TEXT = f"{ALT}\nn = 4\n<i>: 0.5\npanel 1: 8 numbers, checksum 1.5"


@pytest.fixture
def lessons(save, shown):
    def folded(tag, text):
        source = f"<details><summary>{tag}</summary>\n\n{text}\n\n</details>"
        return new_markdown_cell(source, metadata={"tags": [tag]})

    first = save(
        new_markdown_cell("# One `<b>`\n[On](01_two.ipynb#Two), [docs](../docs/a.md), $a_1 * b_2$"),
        new_code_cell("draw()", outputs=[shown(TEXT, picture=True, alt=ALT, view=True)]),
        new_code_cell("answer = ...", metadata={"tags": ["exercise"]}),
        folded("hint", "Think of six sevens."),
        folded("solution", "It is **forty-two**."),
        name="lessons/00_one.ipynb",
    )
    save(new_markdown_cell("# Two\n![A map](map.png)"), name="lessons/01_two.ipynb")
    save(folded("solution", "forty-two"), name="lessons/.ipynb_checkpoints/00_one.ipynb")
    (first.parent / "map.png").write_bytes(b"picture")
    return first.parent


def test_handout_drops_hints_and_solutions_only(lessons, tmp_path):
    folder = tmp_path / "for class" / "week 1"
    main(["handout", str(folder), "--lessons", str(lessons)])
    assert {path.name for path in folder.iterdir()} == {"00_one.ipynb", "01_two.ipynb", "map.png"}
    kept = read_notebook(folder / "00_one.ipynb").cells
    whole = read_notebook(lessons / "00_one.ipynb").cells
    assert [cell.source for cell in kept] == [cell.source for cell in whole[:3]]
    assert kept[1].outputs == whole[1].outputs
    assert all(b"forty-two" not in path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize(
    ("answer", "blank"),
    [
        ('answer = [42, ...]\ncheck("q", answer)', 'answer = ...\n\ncheck("q", answer)'),
        ("check('q', 42)", 'answer = ...\n\ncheck("q", answer)'),
        (
            'def g(): return 42\ndef f(\n  x=(1,),\n): return x[..., 42]\ncheck("q", f)',
            'def f(\n  x=(1,),\n):\n    ...\n\n\ncheck("q", f)',
        ),
    ],
)
@pytest.mark.parametrize("tags", [["exercise"], []], ids=["exercise", "scratch cell"])
def test_a_teachers_own_answers_stay_out_of_a_handout(save, shown, tmp_path, answer, blank, tags):
    cells = [
        new_code_cell(answer, metadata={"tags": tags}, outputs=[shown("Correct: 42")]),
        new_code_cell("mine = answer, f" if "=" in answer else "mine = 0"),
        new_code_cell("print(mine)", outputs=[shown("42")] if "=" in answer else []),
    ]
    for name in ("one", "one.old1", "one-Copy1", "Untitled"):
        save(*cells, name=f"own/{name}.ipynb")
    main(["handout", str(tmp_path / "out"), "--lessons", str(tmp_path / "own")])
    (path,) = (tmp_path / "out").iterdir()
    kept = read_notebook(path).cells
    assert kept[0].source == blank
    assert [cell.outputs for cell in kept] == [[], [], []]


@pytest.fixture
def teacher_copy(tmp_path, save, monkeypatch):
    """A copy of a one-lesson course that was answered, updated, and used for other files."""

    def publish(setup):
        blank = 'answer = ...\ncheck("q", answer)'
        cells = [new_markdown_cell("# One"), "def check(*_): pass\ndef progress(): pass", setup]
        cells += [new_code_cell(blank, metadata={"tags": ["exercise"]}), "print(answer)"]
        save(*cells, "progress()", name="notebooks/00_one.ipynb")

    monkeypatch.setattr("tdlib_server.lessons.PACKAGE", tmp_path / "tdlib")
    directory = tmp_path / "copy"
    publish("size = 1")
    update(directory)
    notebook = read_notebook(directory / "00_one.ipynb")
    heading, _, setup, exercise, *reports = notebook.cells
    heading.source += (
        "\n![A map](<images/a map.png>), [more](extra.ipynb), [old](00_one.old1.ipynb)"
    )
    setup.source = f"size = {SECRET}"
    exercise.source = 'import answers\nanswer = twice(answers.value)\ncheck("q", answer)'
    for cell in (exercise, *reports):
        cell.outputs = [new_output("stream", text=SECRET)]
    notebook.cells.insert(3, new_code_cell(f"def twice(x): return {SECRET}"))
    notebook.metadata.widgets = {"state": SECRET}
    nbformat.write(notebook, directory / "00_one.ipynb")
    publish("count = 1")
    update(directory)

    own_answer = f'answer = {SECRET}\ncheck("r", answer)'
    save(
        new_markdown_cell("# New"),
        "def check(*_): pass",
        new_code_cell(own_answer, metadata={"tags": ["exercise"]}),
        name="copy/01_new.ipynb",
    )
    save(new_markdown_cell("# Extra"), name="copy/extra.ipynb")
    save(f"print({SECRET})", name="copy/marks.ipynb")
    (directory / "00_one renamed.ipynb").write_bytes((directory / "00_one.ipynb").read_bytes())
    (directory / "images").mkdir()
    (directory / "images/a map.png").write_bytes(b"picture")
    for name in ("marks.csv", "answers.py", "images/exam.png", "damaged.ipynb"):
        (directory / name).write_text(f"value = {SECRET}")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    remote = ["git", "remote", "add", "origin", "git@github.com:OWNER/NAME"]
    subprocess.run(remote, cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path)
    return directory


@pytest.mark.parametrize(
    "command",
    [
        ["handout"],
        ["colab", "--ref", "main"],
        pytest.param(["html", "--frames", "1"], marks=pytest.mark.slow),
    ],
    ids=lambda command: command[0],
)
def test_an_edition_publishes_only_blank_lessons_and_their_files(
    teacher_copy, tmp_path, monkeypatch, capsys, command
):
    if command[0] == "html":
        monkeypatch.setattr("tdlib_server.site.building.CACHE", tmp_path / "cache")
        monkeypatch.setattr("tdlib_server.site.building.libraries", lambda cache: {})
    before = files_in(teacher_copy)
    assert SECRET.encode() in before[Path("00_one.old1.ipynb")]
    capsys.readouterr()
    main([*command, "out", "--lessons", str(teacher_copy)])

    files = files_in(tmp_path / "out")
    assert [name for name, content in files.items() if SECRET.encode() in content] == []
    expected = {"00_one.ipynb", "01_new.ipynb", "extra.ipynb", "a map.png"}
    assert {name.name for name in files} & {name.name for name in before} == expected
    assert files_in(teacher_copy) == before
    included, excluded = capsys.readouterr().out.split("Included")[1].split("Excluded")
    assert included.splitlines()[1:] == [
        "  00_one.ipynb; your edits are published: cell 1; your edits are withheld: cell 3, 4, 6",
        "  01_new.ipynb",
        "  extra.ipynb",
        "  images/a map.png",
    ]
    assert {"marks.csv", "marks.ipynb", "answers.py", "damaged.ipynb"} <= set(excluded.split())


def test_a_file_that_only_a_solution_refers_to_stays_out_of_a_handout(save, tmp_path):
    solution = new_markdown_cell("![Proof](proof.png)", metadata={"tags": ["solution"]})
    directory = save(new_markdown_cell("# One"), solution, name="own/one.ipynb").parent
    (directory / "proof.png").touch()
    main(["handout", str(tmp_path / "out"), "--lessons", str(directory)])
    assert list(files_in(tmp_path / "out")) == [Path("one.ipynb")]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (new_markdown_cell('<img src="./data/a%20b.csv?x#y">'), {"data/a b.csv"}),
        (new_markdown_cell("[a][1]\n\n[1]: marks.csv"), {"marks.csv"}),
        (new_markdown_cell("marks.csv, `[a](marks.csv)`, [a](data), [a](x:marks.csv)"), set()),
        (new_markdown_cell("[a](../outside.csv), [a](data/../../outside.csv), [a](.env)"), set()),
        (new_code_cell('%time np.loadtxt("data/a b.csv")  # marks.csv'), {"data/a b.csv"}),
        (new_code_cell(f'"{"x" * 5000}", "\\0", "", "data", "/"'), set()),
        (new_code_cell("import helper"), {"helper.py", "marks.csv"}),
        (new_code_cell("from pack import a"), {"pack/__init__.py", "pack/a.py", "pack/b.py"}),
    ],
)
def test_references_are_links_literals_and_imports(tmp_path, cell, expected):
    contents = dict.fromkeys(["data/a b.csv", "marks.csv", ".env", "../outside.csv"], "")
    contents |= dict.fromkeys(["pack/__init__.py", "pack/b.py", "pack/unused.py"], "")
    contents |= {"helper.py": "import helper\nopen('marks.csv')", "pack/a.py": "from . import b"}
    directory = tmp_path / "lessons"
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)
    found = find_referenced_files(new_notebook(cells=[cell]), directory)
    assert {path.as_posix() for path in found} == expected


def test_a_failed_edition_leaves_nothing(lessons, tmp_path, monkeypatch):
    def write_bytes(path, content, write=Path.write_bytes):
        if path.stem == "01_two":
            raise OSError("No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    with pytest.raises(SystemExit, match="No space"):
        main(["handout", str(tmp_path / "out"), "--lessons", str(lessons)])
    assert list(tmp_path.iterdir()) == [lessons]


@pytest.mark.parametrize("command", ["handout", "html"])
@pytest.mark.parametrize("target", ["", "map.png"])
def test_editions_refuse_to_overwrite(lessons, command, target):
    before = {path: path.read_bytes() for path in lessons.rglob("*") if path.is_file()}
    with pytest.raises(SystemExit, match="already exists"):
        main([command, str(lessons / target), "--lessons", str(lessons)])
    assert {path: path.read_bytes() for path in lessons.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("command", ["handout", "html"])
def test_editions_need_lessons(tmp_path, command):
    with pytest.raises(SystemExit, match="found no notebooks"):
        main([command, str(tmp_path / "out"), "--lessons", str(tmp_path)])
    assert not (tmp_path / "out").exists()
