import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from tdlib_server.cli import main
from tdlib_server.commands.hygiene import problems
from tdlib_server.lessons import read_notebook

EXPLORER = "from tdlib.explorers.geometric_weights import weights\nweights()"


@pytest.mark.slow
def test_refresh_gives_the_same_bytes_whatever_the_editor_left(save, capsys):
    def draft(**editor_state):
        return save(
            new_markdown_cell("# λ", metadata={"tags": ["hint"]}),
            new_code_cell("print(1, flush=True)\nprint(2)", metadata=editor_state),
            "print('before')\ndisplay(3)\nprint('after')",
            EXPLORER,
            "pass",
            "pass",
            **({"jupytext": {}} if editor_state else {}),
        )

    path = draft()
    main(["refresh", str(path)])
    first = path.read_bytes()
    assert list(problems(path)) == []
    prose, printed, mixed, explorer, *twins = read_notebook(path).cells
    assert prose.metadata.tags == ["hint"]
    assert [output.text for output in printed.outputs] == ["1\n2\n"]
    assert [output.get("text") for output in mixed.outputs] == ["before\n", None, "after\n"]
    assert set(explorer.outputs[0].data) == {"image/png", "text/plain"}
    assert twins[0].id != twins[1].id

    main(["refresh", str(draft(scrolled=True)), str(path)])
    assert path.read_bytes() == first
    assert capsys.readouterr().out.split()[1::2] == ["updated", "updated", "unchanged"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "message"),
    [("1 / 0", "ZeroDivisionError"), ("import warnings; warnings.warn('careful')", "careful")],
)
def test_failure_leaves_the_file_untouched(save, source, message):
    path = save("print(1)", source)
    before = path.read_bytes()
    with pytest.raises(SystemExit, match=message):
        main(["refresh", str(path)])
    assert path.read_bytes() == before


@pytest.mark.slow
def test_refresh_keeps_the_authors(save):
    path = save("1", authors=[{"name": "A teacher"}])
    main(["refresh", str(path)])
    assert read_notebook(path).metadata.authors == [{"name": "A teacher"}]


@pytest.mark.slow
def test_a_save_made_while_the_lesson_runs_is_kept(save):
    path = save("_ = open('lesson.ipynb', 'wb', buffering=0).write(b'saved')")
    with pytest.raises(SystemExit, match="saved meanwhile"):
        main(["refresh", str(path)])
    assert path.read_text() == "saved"


@pytest.mark.parametrize("content", [b"print(1)", b"[]", b"{}", b"\xff\xfe"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(SystemExit, match="other is not a Jupyter notebook"):
        main(["refresh", str(tmp_path / "other")])


@pytest.mark.slow
def test_nbval_catches_a_changed_number_printed_or_drawn(save, nbval):
    # Only a bar's height changes: the explorer's readout and alt text stay the same.
    drawn = "e = weights()\ne.figure.axes[0].collections[0].show([1, 2], [0.5, 0.25])\ne"
    path = save("print(0.25)", EXPLORER, "print(0.25)", drawn)
    main(["refresh", str(path)])
    notebook = read_notebook(path)
    for cell in notebook.cells[2:]:
        cell.source = cell.source.replace("0.25", "0.26")
    nbformat.write(notebook, path)

    run = nbval(path)
    verdicts = [line.split()[2] for line in run.stdout.splitlines() if line.endswith("%]")]
    assert verdicts == ["PASSED", "PASSED", "FAILED", "FAILED"], run.stdout
    assert all(f"Cell {cell}: Cell outputs differ" in run.stdout for cell in (2, 3))
    assert run.returncode == 1
