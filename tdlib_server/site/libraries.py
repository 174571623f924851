"""What the pages load besides the lessons: Python, NumPy, tdlib, KaTeX and the pictures' font."""

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
from fnmatch import fnmatch
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from fontTools import subset
from jupyterlab.commands import YARN_DEFAULT_REGISTRY
from matplotlib import get_data_path

from tdlib_server.lessons import PACKAGE, write_file

# For each npm package: its version, its SHA-512 as npm prints it, and the files that are used.
NPM = {
    "pyodide": (
        "314.0.8",
        "74Wq1kXOC+CCEzAfxuRAO701nAcCMLjf8NrwvWpu8S41dVMXwXmLQ05dYB+F4e46AdnGo0oq7YHSVUpHsoarLQ==",
        ["pyodide.mjs", "pyodide.asm.*", "python_stdlib.zip", "*.json", "README.md"],
    ),
    "katex": (
        "0.19.9",
        "/AcbAURTmz/OL8JuwnwiinEIfUmOPcqsouXQU+dEhy47GG9a3nZCDNK7Zr+FWhvoKu7KDGjmlkbZhrZFsoHQ9Q==",
        ["dist/katex.min.*", "dist/contrib/auto-render.min.js", "dist/fonts/*.woff2", "LICENSE"],
    ),
}
NUMPY = "numpy-2.6.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl"  # built for that Pyodide
NUMPY_SHA256 = "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc"
_NOT_FOR_CHECKS = {"notebooks", "explorers", "frame"}
_LETTERS = "20-17f,300-3ff,1d62-1d6a,2010-209f,2190-22c5,25a0-25cf,2605,2713-2717"


def libraries(cache: Path) -> dict[Path, bytes]:
    """The files, by their place among the site's static files. Each download is made once."""
    files = fetch_python_runtime(cache) | _fetch_npm_files("katex", cache)
    files[Path("tdlib.zip")] = _tdlib()
    fonts = Path(get_data_path(), "fonts", "ttf")
    files[Path("fonts/LICENSE")] = (fonts / "LICENSE_DEJAVU").read_bytes()
    for name in ("DejaVuSans", "DejaVuSans-Bold"):
        options = subset.Options(flavor="woff", hinting=False, drop_tables=["FFTM", "MATH"])
        font, cutter = subset.load_font(fonts / f"{name}.ttf", options), subset.Subsetter(options)
        cutter.populate(unicodes=subset.parse_unicodes(_LETTERS))
        cutter.subset(font)
        subset.save_font(font, woff := BytesIO(), options)
        files[Path(f"fonts/{name}.woff")] = woff.getvalue()
    return files


def fetch_python_runtime(cache: Path) -> dict[Path, bytes]:
    """Return `numpy.zip` and the files of `pyodide/`, downloading them to `cache` once."""
    return {Path("numpy.zip"): _numpy(cache / NUMPY), **_fetch_npm_files("pyodide", cache)}


def _fetch_npm_files(name: str, cache: Path) -> dict[Path, bytes]:
    version, _, patterns = NPM[name]
    files = {}
    with tarfile.open(fileobj=BytesIO(_npm(name, cache / f"{name}-{version}.tgz"))) as archive:
        for member in archive:
            path = member.name.removeprefix("package/")
            if any(fnmatch(path, p) for p in patterns) and (file := archive.extractfile(member)):
                files[Path(name, path)] = file.read()
    return files


def npm_registry() -> str:
    """The one that npm is set to use. Without npm, the one that JupyterLab's own builds use."""
    named = {name.lower(): value for name, value in os.environ.items()}.get("npm_config_registry")
    if not named and (npm := shutil.which("npm")):
        named = subprocess.run(
            [npm, "config", "get", "registry"], capture_output=True
        ).stdout.decode()
    return ((named or "").strip() or YARN_DEFAULT_REGISTRY).rstrip("/")


def _npm(name: str, path: Path) -> bytes:
    if not path.exists():
        try:
            with urlopen(f"{npm_registry()}/{name}/-/{path.name}", timeout=60) as response:
                content = response.read()
        except OSError as error:
            raise OSError(f"cannot fetch {path.name} from the npm registry: {error}") from error
        _keep(path, content, hashlib.sha512(content).digest() == base64.b64decode(NPM[name][1]))
    return path.read_bytes()


def _numpy(path: Path) -> bytes:
    if not path.exists():
        name, version, python, _, platform = path.stem.split("-")
        wheel = f"{name}=={version} --no-deps --platform {platform} --python-version {python[2:]}"
        with TemporaryDirectory() as folder:
            pip = [sys.executable, "-m", "pip", "download", "-q", "-d", folder, *wheel.split()]
            if subprocess.run(pip).returncode:
                raise OSError(f"pip cannot fetch {path.name}; see above")
            content = Path(folder, path.name).read_bytes()
        _keep(path, content, hashlib.sha256(content).hexdigest() == NUMPY_SHA256)
    return path.read_bytes()


def _keep(path: Path, content: bytes, is_genuine: bool) -> None:
    if not is_genuine:
        raise ValueError(f"the download of {path.name} has the wrong hash, so it is not used")
    write_file(path, content)


def _tdlib() -> bytes:
    with ZipFile(file := BytesIO(), "w") as archive:
        for path in sorted(PACKAGE.rglob("*.py")):
            if (name := path.relative_to(PACKAGE.parent)).parts[1] not in _NOT_FOR_CHECKS:
                archive.writestr(ZipInfo(name.as_posix()), path.read_bytes(), ZIP_DEFLATED)
    return file.getvalue()
