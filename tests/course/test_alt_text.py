"""Lessons opened, saved and exported through a real server, under a prefix as on Binder."""

import nbformat
import pytest
import requests
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_notebook

from tests.support.jupyterlab import serve

pytestmark = pytest.mark.slow

ALT = 'Bars of λ, "quoted" & <b>not bold</b>'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def ask(folder):
    """`ask(method, path, **body)` is the server's answer, which must be a success."""
    with serve(folder, {}, ["--ServerApp.base_url=/user/a.b/"]) as (url, token):

        def ask(method, path, /, **body):
            headers = {"Authorization": f"token {token}"}
            answer = requests.request(method, url + path, json=body or None, headers=headers)
            answer.raise_for_status()
            return answer

        ask.url = url
        yield ask


@pytest.fixture
def stored(folder, request):
    """`stored(output)` writes a notebook of one cell, and gives its file and its address."""

    def write(output, source="import tdlib"):
        path = folder / f"my {request.node.name}.ipynb"
        nbformat.write(new_notebook(cells=[new_code_cell(source, outputs=[output])]), path)
        return path, f"api/contents/{path.name}"

    return write


def first_cell(model):
    return model["content"]["cells"][0]


def test_an_open_lesson_has_alt_text_and_its_file_never_changes(ask, stored, shown):
    picture = shown(picture=True, alt=ALT)
    picture.metadata["image/png"] |= {"width": 720, "height": 304}
    path, address = stored(picture)
    before = path.read_bytes()
    opened = ask("GET", address).json()
    html = first_cell(opened)["outputs"][0]["data"]["text/html"]
    (image,) = BeautifulSoup(html, "html.parser").find_all()
    source = "data:image/png;base64," + picture.data["image/png"]
    assert image.attrs == {"alt": ALT, "width": "720", "height": "304", "src": source}
    ask("PUT", address, **opened)
    assert path.read_bytes() == before
    assert ask("GET", f"{address}?content=0").json()["content"] is None
    assert ask("GET", f"{address}?type=file").json()["content"] == before.decode()
    assert ask("GET", f"{address}/checkpoints").json()[0]["id"]


def test_a_lesson_still_needs_the_token(ask, stored, shown):
    _, address = stored(shown(picture=True, alt=ALT))
    assert requests.get(ask.url + address).status_code == 403


def test_an_export_shows_the_picture_itself(ask, stored, shown):
    path, _ = stored(shown(picture=True, alt=ALT))
    page = ask("GET", f"nbconvert/html/{path.name}?sanitize_html=true").text
    assert len(BeautifulSoup(page, "html.parser").select(".jp-OutputArea img")) == 1
    assert "text/html" not in ask("GET", f"nbconvert/notebook/{path.name}").text


def test_a_lesson_is_trusted_once_the_learner_says_so(ask, stored, shown):
    _, address = stored(shown(picture=True, alt=ALT))
    opened = ask("GET", address).json()
    assert not first_cell(opened)["metadata"]["trusted"]
    first_cell(opened)["metadata"]["trusted"] = True
    ask("PUT", address, **opened)
    assert first_cell(ask("GET", address).json())["metadata"]["trusted"]


def test_a_picture_pasted_into_another_notebook_is_saved_once(ask, stored, shown):
    path, address = stored(shown(picture=True, alt=ALT))
    opened = ask("GET", address).json()
    first_cell(opened)["source"] = "other()"
    ask("PUT", "api/contents/other.ipynb", **opened)
    assert "text/html" not in path.with_name("other.ipynb").read_text(encoding="utf-8")


@pytest.mark.parametrize("case", ["not a lesson", "no alt", "own HTML", "odd metadata"])
def test_other_outputs_open_and_save_as_they_are(ask, stored, shown, case):
    output = shown(picture=True, alt=None if case == "no alt" else ALT)
    if case == "own HTML":
        output.data["text/html"] = "<img alt='mine'>"
    if case == "odd metadata":
        output.metadata["image/png"] = "alt"
    path, address = stored(output, "import numpy" if case == "not a lesson" else "import tdlib")
    before = path.read_bytes()
    opened = ask("GET", address).json()
    assert first_cell(opened)["outputs"] == [output]
    ask("PUT", address, **opened)
    assert path.read_bytes() == before
