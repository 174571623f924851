"""Explorers as PDF and SVG files."""

from tdlib.explorers import Explorer, Labels, controls, panels, style
from tests.support.seen import read_svg_texts


@style()
def naming():
    figure, axes = panels()
    labels = Labels(axes)

    def draw(lam, name):
        labels.show([0.2, 0.8], 0.5, [lam, name])
        return {"twice": 2 * lam}

    name = controls.TextBox("name", "a", example="b")
    return Explorer(figure, draw, alt="Two labels.", lam=controls.lam(), name=name)


def test_the_settings_numbers_and_labels_are_text(tmp_path):
    explorer = naming().set(lam=0.37, name="$<b>$")
    before = explorer.png(), repr(explorer)
    explorer.save(tmp_path / "a.SVG")
    explorer.save(tmp_path / "a.pdf")
    wanted = {"0.37", "$<b>$", "λ = 0.37  ·  name = '$<b>$'", "twice: 0.740"}
    assert wanted <= set(read_svg_texts(tmp_path / "a.SVG"))
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf
    assert (explorer.png(), repr(explorer)) == before
