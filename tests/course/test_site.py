"""Building the web edition. tests/browser/test_site.py uses it."""

import base64
import gzip
import json
import re
from zipfile import ZipFile

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell

from tdlib.explorers import controls
from tdlib_server.cli import main
from tdlib_server.site import building, libraries
from tdlib_server.site.settings import asked_for, plan
from tdlib_server.site.static.running import respond

EXPLORER = """
from tdlib.explorers import Explorer, controls, panels, style

@style()
def square():
    figure, axes = panels()
    (line,) = axes.plot([0, 1], [0, 1])
    def draw(lam):
        line.set_ydata([0, lam])
        return {"<i>": lam**2}
    return Explorer(figure, draw, alt='A "line" <b>', lam=controls.lam())

square()
"""


@pytest.mark.parametrize(
    ("control", "prose", "values"),
    [
        (controls.lam(), "Drag the λ slider to 0 and then to 0.37.", [0, 0.37]),
        (controls.lam(), r"Try $\lambda = 0.93$, with γ = 0.2 and γλ = 0.4.", [0.93]),
        (controls.lam(), "Set λ to 1 to check your guess, and then to 0.9.", [1, 0.9]),
        (controls.slider("steps left", 1, 1, 9), "Set the steps to 5.", [5]),
        (controls.lam(), "λ = 7 is too large", []),
        (controls.n(), "Set $n$ to 7, in 3 ways", [7]),
        (controls.slider("episodes", 1, 1, 30), "after 12 episodes", [12]),
        (controls.trace(), "Choose **replacing**.", ["replacing"]),
        (controls.TextBox("visits", "A", example="B"), "Type `A A B` or `1 2`, `td.x`", ["A A B"]),
    ],
)
def test_settings_are_read_from_prose(control, prose, values):
    assert asked_for(control, prose) == values


def test_a_plan_has_what_the_prose_asks_for_even_when_coarse():
    dials = {"lam": controls.lam(), "gamma": controls.gamma(), "n": controls.n()}
    for frames in (1, 1000):
        settings = plan(dials, "Set λ to 0.37 and γ to 0.63.\n\nThen n = 17.", frames)
        assert settings[0] == {"lam": 0.5, "gamma": 0.9, "n": 3}
        assert {"lam": 0.37, "gamma": 0.63, "n": 3} in settings
        assert {"lam": 0.5, "gamma": 0.9, "n": 17} in settings
        assert frames / 2 < len(settings) < 1.25 * frames + 16


def test_a_cell_runs_after_only_the_statements_that_it_needs():
    earlier = ["import absent\nV = [0, 0]\nV[1] = 5", "def f(x): return x + V[1]", "x = 1 / 0"]
    sources = [*earlier, "while True: x = 2", "f(1)", "V = None"]
    assert json.loads(respond(json.dumps([sources, [4]]))) == {"text": "6\n", "html": ""}


def test_a_download_with_the_wrong_hash_is_refused(tmp_path, monkeypatch):
    name = f"pyodide-{libraries.NPM['pyodide'][0]}.tgz"
    (tmp_path / "registry/pyodide/-").mkdir(parents=True)
    (tmp_path / "registry/pyodide/-" / name).write_bytes(b"something else")
    (tmp_path / libraries.NUMPY).touch()
    monkeypatch.delenv("npm_config_registry", raising=False)
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", (tmp_path / "registry").as_uri())
    with pytest.raises(ValueError, match="wrong hash"):
        libraries.libraries(tmp_path)
    assert not (tmp_path / name).exists()


def test_without_npm_there_is_still_a_registry(monkeypatch):
    monkeypatch.setattr("os.environ", {"PATH": ""})
    assert libraries.npm_registry().startswith("https://")


@pytest.mark.slow
def test_a_site_is_built_renewed_and_then_replaced_by_its_handout(
    save, tmp_path, monkeypatch, capsys
):
    def build(source, *options):
        main(["html", str(site), "--lessons", str(source), "--frames", "4", *options])
        return BeautifulSoup((site / "00_one.html").read_bytes(), "html.parser")

    def recordings():
        return {path: path.stat().st_mtime_ns for path in building.CACHE.rglob("*.js")}

    def one(words):
        prose = f"# One\n[On](01_two.ipynb#Two), [docs](../docs/a.md), `a[0](b)`. {words}"
        return save(
            new_markdown_cell(prose + '<span class="notebook-only">Run All.</span>'),
            EXPLORER,
            new_code_cell("answer = ...", metadata={"tags": ["exercise"]}),
            new_markdown_cell("It is quokka.", metadata={"tags": ["solution"]}),
            "print(answer)",
            name="lessons/00_one.ipynb",
        ).parent

    monkeypatch.setattr(building, "CACHE", tmp_path / "cache")
    site, lessons = tmp_path / "my site", one("Set λ to 0.37.")
    save(new_markdown_cell("# Two\n![A map](map.png)"), name="lessons/01_two.ipynb")
    (lessons / "map.png").write_bytes(b"picture")
    page = build(lessons, "--repository", "git@github.com:OWNER/NAME.git")
    assert page.select_one("article.bd-article p").text == "On, docs, a[0](b). Set λ to 0.37."
    assert [a["href"] for a in page.select("article p a")] == ["01_two.html#two"]
    assert page.select_one(".explorer img")["alt"] == 'A "line" <b>'
    assert len(page.select(".needs-notebook")) == 1
    binder, colab = (a["href"] for a in page.select(".tools a"))
    assert binder.endswith("/gh/OWNER/NAME/HEAD?urlpath=lab/tree/notebooks/00_one.ipynb")
    assert colab.endswith("/github/OWNER/NAME/blob/colab/00_one.ipynb")
    packed = re.search('"(.*)"', next(site.glob("pictures/*.js")).read_text())[1]
    frames = json.loads(gzip.decompress(base64.b64decode(packed)))["frames"]
    assert [frame["numbers"] for frame in frames if frame["at"] == [0.37]] == [[["<i>", "0.137"]]]
    assert b"quokka" in (site / "searchindex.js").read_bytes()

    before = recordings()
    (site / "CNAME").write_text("mine")
    assert "Now set" in build(one("Now set λ to 0.37.")).text
    assert "01_two.ipynb: unchanged" in capsys.readouterr().out
    assert recordings() == before != {}

    main(["handout", str(tmp_path / "handout"), "--lessons", str(lessons)])
    (tmp_path / "handout/01_two.ipynb").unlink()
    assert not build(tmp_path / "handout").select(".tools a")
    assert not [p for p in site.rglob("*") if p.is_file() and b"quokka" in p.read_bytes()]
    assert not list(site.rglob("01_two.*"))
    assert all(name.endswith(".py") for name in ZipFile(site / "_static/tdlib.zip").namelist())
    assert (site / "CNAME").read_text() == "mine"

    pages = (site / "00_one.html").read_bytes()
    with pytest.raises(SystemExit, match=r"(?s)does not run.*ZeroDivisionError"):
        build(save("1 / 0", name="broken/00_one.ipynb").parent)
    assert (site / "00_one.html").read_bytes() == pages
