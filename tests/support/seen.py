"""What a reader can see in a picture."""

import gc
import io
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgb
from matplotlib.text import Text
from PIL import Image
from scipy import ndimage

from tdlib.explorers import Labels, Picture, style

# A picture's width in JupyterLab, 800 pixels wide with the file browser open. A browser test
# holds this to the truth.
NARROW_PICTURE = 432
LEGIBLE = 9  # pixels: 10 points pass in a figure of the usual width, and 9.5 do not


def patches_of(colour: str, png: bytes) -> int:
    """How many separate marks of this colour a picture has."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB")) / 255
    marks, _ = ndimage.label(np.abs(pixels - to_rgb(colour)).max(axis=2) < 0.1, np.ones((3, 3)))
    return int(np.sum(np.bincount(marks.ravel())[1:] >= 20))


def read_svg_texts(path: Path) -> list[str]:
    """Return the content of each text element in an SVG file."""
    elements = ElementTree.parse(path).iterfind(".//{*}text")
    return ["".join(element.itertext()) for element in elements]


def unreadable(picture: Picture) -> list[str]:
    """Each text that a narrow window makes too small, or that runs off the picture."""
    figure, sizes, faults = picture.figure, {}, []

    def note(text: Text, renderer: RendererAgg) -> None:
        if text.get_visible() and text.get_text().strip():
            sizes[text.get_size()] = text.get_text()
            box, page = Text.get_window_extent(text, renderer), figure.bbox.padded(2)
            if box.overlaps(page) and page.count_contains(box.corners()) < 4:
                faults.append(f"{text.get_text()!r} is cut off")

    picture.png()
    layout = figure.get_layout_engine()
    figure.set_layout_engine("none")
    with style(), mock.patch.object(Text, "draw", note):  # hidden ticks are never asked to draw
        figure.draw(RendererAgg(1, 1, figure.dpi))
    figure.set_layout_engine(layout)
    for labels in figure.findobj(Labels):
        if labels.get_visible() and any(labels.texts):
            em = labels.get_transform().get_matrix()[1, 1]
            sizes[em * 72 / figure.dpi] = max(labels.texts, key=len)
    scale = min(100, NARROW_PICTURE / figure.get_figwidth()) / 72
    return faults + [
        f"{text!r} is {points * scale:.1f} px high ({points:g} points), under {LEGIBLE}"
        for points, text in sizes.items()
        if points * scale < LEGIBLE
    ]


def illegible() -> str:
    """A line for each unreadable text in the pictures that this process holds."""
    pictures = [p for p in gc.get_objects() if issubclass(type(p), Picture) and not p.closed]
    return "".join(f"{fault}, in: {p.alt[:60]}\n" for p in pictures for fault in unreadable(p))
