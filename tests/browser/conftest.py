"""Real JupyterLab in the Chromium on PATH, and ways to work an explorer on its page."""

import os
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tdlib_server.lessons import read_notebook
from tests.support.jupyterlab import jupyterlab

expect.set_options(timeout=60_000)  # only a failure waits this long


@pytest.fixture(scope="module")
def start_lab(tmp_path_factory):
    """Start a server and a browser. Each module has its own: Playwright's event loop, left
    running, would get in the way of the other tests' kernels."""

    @contextmanager
    def start(**options):
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("TQDM_DISABLE", raising=False)
            if os.environ.get("CI"):  # There, installing alone must switch on the save hook.
                patch.setenv("JUPYTER_CONFIG_PATH", "")
            with jupyterlab(tmp_path_factory.mktemp("lab"), density=1, **options) as lab:
                yield lab

    return start


@pytest.fixture
def lab(module_lab):
    """The module's JupyterLab. The test must leave a notebook open, and no script may fail."""
    failures = []

    def note(error):
        failures.append(error.stack)

    module_lab.page.on("pageerror", note)
    yield module_lab
    module_lab.page.remove_listener("pageerror", note)
    module_lab.close_notebook()
    assert failures == []


@pytest.fixture
def saved_alts():
    """`saved_alts(path)` is the alt text of each picture in a notebook's file."""

    def read(path):
        outputs = (out for cell in read_notebook(path).cells for out in cell.get("outputs", []))
        pictures = (out for out in outputs if "image/png" in out.get("data", {}))
        return [picture.metadata["image/png"]["alt"] for picture in pictures]

    return read


@pytest.fixture
def picture(lab):
    """`picture(explorer)` is a hash of the pixels shown, once the kernel has caught up."""
    script = """async explorer => {
        const image = explorer.querySelector('.td-picture');
        await image.decode();
        const [width, height] = [image.naturalWidth, image.naturalHeight];
        const canvas = new OffscreenCanvas(width, height).getContext('2d');
        canvas.drawImage(image, 0, 0);
        const pixels = new Int32Array(canvas.getImageData(0, 0, width, height).data.buffer);
        let hash = 0;
        for (let i = 0; i < pixels.length; i++) hash = (Math.imul(hash, 31) + pixels[i]) | 0;
        return hash;
    }"""

    def read(explorer):
        lab.settle()
        return explorer.evaluate(script)

    return read
