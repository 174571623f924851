"""Build the site: record the lessons that changed, run Sphinx, and renew the folder."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from nbformat import NotebookNode
from platformdirs import user_cache_path

from tdlib_server import lessons
from tdlib_server.commands.binder_link import binder_link
from tdlib_server.editions.colab import colab_folder
from tdlib_server.editions.contents import collect_contents, print_contents
from tdlib_server.site.libraries import libraries
from tdlib_server.site.pages import as_page, recorded
from tdlib_server.widget_views import strip_widget_views

HERE = Path(__file__).parent
CACHE = user_cache_path("td-lambda-course") / "site"
LISTING = ".site-files"  # what the last build wrote, and so what the next may replace


def write_site(source: Path, folder: Path, frames: int, repository: str = "") -> None:
    """`frames` is the size of an explorer's grid. `repository` is the address for launch links."""
    contents = collect_contents(source)
    # Only the notebooks beside the lessons become pages.
    contents.notebooks = {
        name: notebook for name, notebook in contents.notebooks.items() if name.parent == Path()
    }
    notebooks = {source / name: notebook for name, notebook in contents.notebooks.items()}
    paths = list(notebooks)
    listing = folder / LISTING
    if folder.exists() and not listing.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ValueError(f"{folder} already exists; name a new or empty folder, or an earlier site")
    if frames < 1:
        raise ValueError(f"--frames must be 1 or more, got {frames}")
    links = {path.stem: _launch_links(repository, path) for path in paths if repository}
    print("Collecting Pyodide, NumPy and KaTeX", flush=True)
    files = {"_static" / name: content for name, content in libraries(CACHE).items()}
    assets = contents.assets
    published = {*(path.name for path in paths), *(name.as_posix() for name in assets)}
    cache = CACHE / _hash(source.resolve(), frames)
    _record_all(notebooks, cache, frames, _hash(assets, version("numpy"), version("matplotlib")))
    inputs = assets | {Path("links.json"): json.dumps(links).encode()}
    for path in paths:
        page = as_page(lessons.read_notebook(cache / path.name), path, published)
        inputs[Path(path.name)] = lessons.notebook_bytes(page)
        strip_widget_views(notebooks[path])
        files[Path("notebooks", path.name)] = lessons.notebook_bytes(notebooks[path])
        for picture in (p for p in (cache / path.stem).iterdir() if p.suffix != ".json"):
            files[Path("pictures", picture.name)] = picture.read_bytes()
    print("Writing the pages", flush=True)
    _renew(folder, assets | _sphinx(inputs, paths) | files | {Path(".nojekyll"): b""})
    print_contents(contents, source)


def _hash(*inputs: object) -> str:
    return sha256(repr(inputs).encode()).hexdigest()[:16]


def _launch_links(repository: str, path: Path) -> dict[str, str]:
    binder = binder_link(repository).replace(lessons.FIRST_LESSON, quote(path.name))
    return {"Binder": binder, "Colab": colab_folder(repository) + quote(path.name)}


def _record_all(notebooks: dict[Path, NotebookNode], cache: Path, frames: int, salt: str) -> None:
    sources = sorted([*lessons.PACKAGE.rglob("*.py"), *HERE.glob("*.py")])
    code = _hash(salt, *map(Path.read_bytes, sources))

    def record(path: Path) -> str:
        stamp, pictures = cache / f"{path.stem}.stamp", cache / path.stem
        now = _hash(code, lessons.notebook_bytes(notebooks[path]))
        if stamp.exists() and stamp.read_text() == now:
            return f"{path.name}: unchanged"
        pictures.mkdir(parents=True, exist_ok=True)
        stamp.unlink(missing_ok=True)
        content = lessons.notebook_bytes(recorded(notebooks[path], path, pictures, frames, salt))
        (cache / path.name).write_bytes(content)
        used = set(re.findall(r"pictures/(\w{16})", content.decode()))
        for outdated in [file for file in pictures.iterdir() if file.name[:16] not in used]:
            outdated.unlink()
        stamp.write_text(now)
        return f"{path.name}: {len(used)} pictures"

    paths = list(notebooks)
    print(f"Recording {len(paths)} lessons. The first time, this takes minutes.", flush=True)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))  # Each thread only waits for a kernel.
    try:
        for count, job in enumerate(as_completed(pool.submit(record, p) for p in paths), start=1):
            print(f"  [{count}/{len(paths)}] {job.result()}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)


def _sphinx(inputs: dict[Path, bytes], paths: list[Path]) -> dict[Path, bytes]:
    """Always from nothing, so that no page or search term outlives its lesson."""
    contents = "\n".join(["```{toctree}", ":maxdepth: 1", *(path.name for path in paths), "```"])
    front = (HERE / "front.md").read_text(encoding="utf-8").replace("CONTENTS", contents)
    with TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "built")
        lessons.write_edition(inputs | {Path("index.md"): front.encode()}, source)
        sphinx = [sys.executable, "-m", "sphinx", "-q", "-c", str(HERE), str(source), str(built)]
        if subprocess.run(sphinx).returncode:
            raise ValueError("Sphinx could not write the pages; see above")
        shutil.rmtree(built / "_sources", ignore_errors=True)
        return {
            name: data for name, data in lessons.files_in(built).items() if name.suffix != ".map"
        }


def _renew(folder: Path, files: dict[Path, bytes]) -> None:
    """Replace the last build's files, and leave any others, such as a CNAME."""
    names = "\n".join(sorted(name.as_posix() for name in files)).encode()
    if not (listing := folder / LISTING).exists():
        return lessons.write_edition(files | {Path(LISTING): names}, folder)
    earlier = set(listing.read_text(encoding="utf-8").splitlines())
    for path in list(folder.rglob("*")):
        if (name := path.relative_to(folder)).as_posix() in earlier and name not in files:
            path.unlink()
    listing.write_bytes(names)
    for name, content in files.items():
        if not (path := folder / name).exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
