"""What must hold for every explorer in the course."""

import numpy as np
import pytest

from tdlib.explorers import Labels
from tdlib.explorers.shared.catalogue import all_explorers
from tdlib.frame.controls import Scrubber, Slider
from tdlib.frame.plotted import digest
from tests.support.seen import read_svg_texts

EXPLORERS = all_explorers()


def limits(explorer):
    return [(axes.get_xlim(), axes.get_ylim()) for axes in explorer.figure.axes]


def test_explorers_are_found():
    assert "geometric_weights.weights" in EXPLORERS


def assert_svg_has_settings_and_labels(explorer, path):
    explorer.save(path)
    svg_text = "\n".join(read_svg_texts(path))
    assert all(f"{control.label} =" in svg_text for control in explorer.controls.values())
    for labels in explorer.figure.findobj(Labels):
        if labels.get_visible() and labels.axes.get_visible():
            assert all(text.strip() in svg_text for text in labels.texts)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPLORERS)
def test_every_control_at_both_ends_and_the_svg_export(name, wrong_pixels, tmp_path):
    explorer = EXPLORERS[name]()
    assert_svg_has_settings_and_labels(explorer, tmp_path / "explorer.svg")
    start, first_drawing, first_limits = explorer.values, digest(explorer.figure), limits(explorer)
    assert explorer.numbers, "an explorer shows its numbers"
    for key, control in explorer.controls.items():
        drawings = []
        for end in control.ends:
            explorer.set(**{key: end})
            assert explorer.error is None, f"{key}={end!r}"
            drawings.append(digest(explorer.figure))
            if isinstance(control, Slider | Scrubber):
                np.testing.assert_allclose(
                    limits(explorer), first_limits, err_msg=f"{key}={end} moves the axes"
                )
        assert any(d != first_drawing for d in drawings), f"{key} changes nothing that is plotted"
        explorer.set(**start)
        assert digest(explorer.figure) == first_drawing, f"moving {key} and back leaves a change"
    assert wrong_pixels(explorer) == 0
