"""Fixtures for asserting on what an explorer has drawn."""

from types import SimpleNamespace

import ipywidgets
import numpy as np
import pytest

from tdlib.explorers import style
from tdlib.frame.painter import Painter
from tdlib.frame.plotted import data_of


class DeferredPainter(Painter):
    """Rasterizes only when a still image is requested, and not after each change of a control."""

    def paint(self):
        pass

    def image(self):
        super().paint()
        return super().image()

    def jpeg(self):
        return b""


@pytest.fixture
def defer_rendering(monkeypatch):
    """For tests that read the plotted data. test_every_explorer.py renders each explorer."""
    monkeypatch.setattr("tdlib.frame.explorer.Painter", DeferredPainter)


@pytest.fixture(autouse=True)
def close_widgets():
    """Open widgets would keep every test's figures alive."""
    yield
    ipywidgets.Widget.close_all()


@pytest.fixture
def artist():
    """`artist(explorer, name)` is the one artist whose `label=` or `gid=` is `name`."""

    def find(picture, name):
        panels = picture.figure.axes
        found = [
            a for p in panels for a in p.get_children() if name in (a.get_label(), a.get_gid())
        ]
        assert len(found) == 1, f"{len(found)} artists have the label or gid {name!r}"
        return found[0]

    return find


@pytest.fixture
def plotted(artist):
    """`plotted(explorer, name)` is a copy of that artist's data.

    Lines and scatters have .x and .y; Bars .x, .heights and .bottoms; a Band .x, .low and .high;
    Labels .x, .y and .texts; images and meshes .values; quivers .u and .v; text .texts.
    """

    def read(picture, name):
        assert getattr(picture, "error", None) is None
        return SimpleNamespace(**data_of(artist(picture, name)))

    return read


@pytest.fixture
def wrong_pixels():
    """`wrong_pixels(explorer)` counts the pixels that differ from matplotlib's own full drawing."""

    def count(explorer):
        figure = explorer.figure
        shown = np.array(figure.canvas.buffer_rgba(), dtype=int)
        layout = figure.get_layout_engine()
        figure.set_layout_engine("none")
        with style():
            figure.canvas.draw()
        figure.set_layout_engine(layout)
        # Blending a kept layer rounds a little differently from drawing in place.
        return np.sum(np.abs(shown - figure.canvas.buffer_rgba()).max(axis=2) > 8)

    return count
