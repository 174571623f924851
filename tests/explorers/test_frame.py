import base64
import gc
import io
import re
import weakref
from pathlib import Path
from types import SimpleNamespace

import matplotlib as mpl
import numba
import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances as open_widgets
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.offsetbox import AnchoredText
from matplotlib.transforms import Affine2D
from PIL import Image

from tdlib.explorers import (
    Band,
    Bars,
    Explorer,
    Labels,
    Picture,
    controls,
    fixed,
    panels,
    plain,
    show_source,
    style,
)
from tdlib.explorers.geometric_weights import weights
from tdlib.frame import cells, source
from tdlib.frame.readout import captioned


@style()
def scene(change=lambda parts, **values: None, study=False, **inputs):
    """An explorer with one of each common artist, which `change` may alter."""
    figure, (axes, grid) = panels(1, 2, height=1.6, width=4)
    axes.set(xlim=(0, 1), ylim=(0, 1), title="title")
    parts = SimpleNamespace(
        axes=axes,
        line=axes.plot([0, 1], [0, 1], label="line")[0],
        fixed=axes.plot([0, 1], [0.5, 0.5], linewidth=6, zorder=3)[0],
        dots=axes.scatter([0.2, 0.7], [0.5, 0.5], c=[0.0, 1.0], s=200),
        note=axes.annotate(
            "note", (0.5, 0.5), (0.1, 0.8), arrowprops={"arrowstyle": "->"}, bbox={}
        ),
        bars=Bars(axes, gid="bars"),
        band=Band(axes, gid="band"),
        labels=Labels(axes, gid="labels"),
        legend=axes.legend(),
        table=axes.table([["cell"]], loc="center"),
        arrows=axes.quiver([0.3], [0.3], [1], [1], scale=5),
        box=axes.add_artist(AnchoredText("box", "lower right")),
        inset=axes.inset_axes((0, 0, 0.3, 0.3)),
        shift=(shift := Affine2D()),
        shifted=axes.plot([0, 1], [0.9, 0.9], transform=shift + axes.transData)[0],
        image=grid.imshow([[0.0, 1.0]]),
    )
    figure.colorbar(parts.image)
    inputs = inputs or {"x": controls.slider("x", 0.1, 0, 1, 0.1)}

    def draw(**values):
        change(parts, **values)
        return values

    return Explorer(figure, draw, alt="A scene.", study=study, **inputs)


def page(widget):
    """All the HTML that a widget shows, style sheets apart."""
    own = widget.value if type(widget).__name__ == "HTML" and "<style>" not in widget.value else ""
    return own + "".join(map(page, getattr(widget, "children", ())))


CHANGES = {
    "line under a still line": lambda p, x: p.line.set_ydata([x, 1 - x]),
    "colours of a scatter": lambda p, x: p.dots.set_array([x, 1 - x]),
    "arrow": lambda p, x: setattr(p.note, "xy", (x, 0.2)),
    "arrow colour": lambda p, x: p.note.arrow_patch.set_color((x, 0, 0)),
    "text box": lambda p, x: p.note.get_bbox_patch().set_color((x, 0, 0)),
    "image": lambda p, x: p.image.set_data([[x, 1]]),
    "colour limits": lambda p, x: p.image.set_clim(0, 1 + x),
    "bars": lambda p, x: p.bars.show([0.2, 0.6], [x, 1 - x], width=0.3),
    "band": lambda p, x: p.band.show([0, 1], 0, x),
    "labels": lambda p, x: p.labels.show(0.5, 0.2, [x]),
    "title": lambda p, x: p.axes.set_title(f"x = {x}"),
    "legend text": lambda p, x: p.legend.get_texts()[0].set_text(f"{x}"),
    "visibility": lambda p, x: p.fixed.set_visible(x < 0.5),
    "new artists": lambda p, x: p.axes.plot([x, x], [0, 1]),
    "removed artist": lambda p, x: x > 0.5 and p.fixed.remove(),
    "limits": lambda p, x: p.axes.set_ylim(0, 1 + x),
    "tick labels": lambda p, x: p.axes.set_xticks([0, 1], ["a", f"{x}"]),
    "tick colour": lambda p, x: p.axes.get_xticklabels()[0].set_color((x, 0, 0)),
    "axis label": lambda p, x: p.axes.set_xlabel(f"{x}"),
    "grid": lambda p, x: p.axes.grid(x > 0.5),
    "table text": lambda p, x: p.table[0, 0].get_text().set_text(f"{x}"),
    "table colour": lambda p, x: p.table[0, 0].set_facecolor((x, 0, 0)),
    "quiver": lambda p, x: p.arrows.set_UVC(x, 1 - x),
    "anchored text": lambda p, x: p.box.txt.set_text(f"{x}"),
    "inset limits": lambda p, x: p.inset.set_xlim(0, x),
    "transform": lambda p, x: p.shift.clear().translate(0, -x),
    "scale": lambda p, x: p.axes.set(ylim=(0.1, 1), yscale="log" if x > 0.5 else "linear"),
    "axis off": lambda p, x: p.axes.axis(x > 0.5),
    "hidden axis": lambda p, x: p.axes.xaxis.set_visible(x > 0.5),
    "hidden panel": lambda p, x: p.axes.set_visible(x > 0.5),
    "background": lambda p, x: p.axes.set_facecolor((x, x, 1)),
    "figure title": lambda p, x: p.axes.figure.suptitle(f"{x}"),
    "cleared axes": lambda p, x: (p.axes.clear(), p.axes.plot([0, 1, 2], [0, x, 1])),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CHANGES)
def test_any_change_reaches_the_pixels(name, wrong_pixels):
    explorer = scene(CHANGES[name]).set(x=0.3)
    before = bytes(explorer.figure.canvas.buffer_rgba())
    assert explorer.set(x=0.9).error is None
    assert bytes(explorer.figure.canvas.buffer_rgba()) != before
    assert wrong_pixels(explorer) == 0


def test_still_artists_are_not_drawn_again(monkeypatch):
    def change(parts, x):
        parts.line.set_ydata([x, x])
        parts.axes.set(xlim=(0, 1), xticks=[0, 1])

    explorer = scene(change).set(x=0.2)
    drawn = []
    monkeypatch.setattr(mpl.text.Text, "draw", lambda text, _: drawn.append(text.get_text()))
    assert explorer.set(x=0.3).error is None
    assert set(drawn) == {"note", "cell", "box"}  # of kinds that may change without saying so


def test_marks_edited_in_place_and_shown_again_are_drawn_again():
    with style():
        _, axes = panels()
    bars, labels = Bars(axes), Labels(axes)
    bars.show([0], [0.5])
    bars.heights[0] = 0.9
    bars.show(bars.x, bars.heights)
    assert bars.get_paths()[0].get_extents().ymax == 0.9
    labels.show(0, 0, ["1"])
    narrow = labels.get_paths()[0].get_extents().width
    labels.texts[0] = "1111"
    labels.show(0, 0, labels.texts)
    assert labels.get_paths()[0].get_extents().width > 3 * narrow


@pytest.mark.slow
@style()
def test_a_picture_is_whole_jpeg_blocks_and_near_the_size_asked_for():
    for hundredths in range(100, 500, 7):
        figure, _ = panels(height=hundredths / 100, width=hundredths / 50)
        size = np.array(FigureCanvasAgg(figure).get_renderer().buffer_rgba().shape[:2])
        assert not (size % 16).any()
        assert np.abs(size - [2 * hundredths, 4 * hundredths]).max() <= 8


def test_limits_left_unset_follow_the_data():
    with style():
        figure, axes = panels()
        bars = Bars(axes)
    explorer = Explorer(figure, lambda n: bars.show(0, n), alt="A bar.", n=controls.n(1))
    explorer.set(n=20)
    assert 20 <= axes.get_ylim()[1] < 25


def test_arrows_leave_unset_limits_alone():
    with style():
        figure, axes = panels()
        arrows = axes.quiver(np.ones((3, 3)), np.ones((3, 3)))
    explorer = Explorer(figure, lambda n: arrows.set_UVC(n, 1), alt="Arrows.", n=controls.n(1))
    before = axes.get_xlim()
    assert explorer.set(n=2).error is None
    assert axes.get_xlim() == before


def test_one_output_has_the_widget_a_small_png_and_the_numbers():
    explorer = weights()
    data, metadata = explorer._repr_mimebundle_()
    assert data["application/vnd.jupyter.widget-view+json"]["model_id"] == explorer.widget.model_id
    assert Image.open(io.BytesIO(base64.b64decode(data["image/png"]))).size == (1280, 804)
    assert metadata["image/png"] == {"width": 640, "height": 402, "alt": explorer.alt}
    assert len(data["image/png"]) < 60_000
    assert "λ = 0.7, n = 4\nsum of the first n: 0.7599" in data["text/plain"]


def test_the_text_notices_a_drawn_number_but_not_rounding_noise():
    @style()
    def text(heights):
        figure, axes = panels()
        axes.plot(heights)
        return repr(Picture(figure, alt="A line."))

    assert text([0.125, 0, 3]) == text([0.125 + 1e-15, -1e-17, 3])
    for other in ([0.1251, 0, 3], [0, 0.125, 3], [0.125, np.nan, 3]):
        assert text([0.125, 0, 3]) != text(other)


def test_an_error_is_shown_as_text_and_then_cleared(defer_rendering):
    def change(parts, name):
        if "<" in name:
            raise ValueError(f"no state is called {name}")

    explorer = scene(change, name=controls.TextBox("name", "A", example="B"))
    explorer.controls["name"].widget.value = "<b>"
    assert isinstance(explorer.error, ValueError)
    assert "no state is called &lt;b&gt;" in page(explorer.widget)
    explorer.controls["name"].widget.value = "A&B"
    assert explorer.error is None
    assert page(explorer.widget) == (
        "<p>name = &#x27;A&amp;B&#x27;</p><dl><div><dt>name</dt><dd>A&amp;B</dd></div></dl>"
    )


def test_an_interrupt_is_shown_and_takes_the_old_numbers_away(defer_rendering):
    def change(parts, x):
        if x == 1:
            raise KeyboardInterrupt

    explorer = scene(change)
    explorer.controls["x"].widget.value = 1
    assert "Interrupted" in page(explorer.widget) and "0.100" not in page(explorer.widget)
    assert explorer.set(x=0.5).numbers == {"x": 0.5}
    with pytest.raises(KeyboardInterrupt):  # it stops the cell that it came in
        explorer.set(x=1)


@pytest.mark.parametrize(
    ("typed", "lam"),
    [("0.61", 0.61), (" ,61 ", 0.61), ("0.974", 0.975), ("1e0", 1), ("0.501", 0.5)]
    + [(refused, 0.5) for refused in ("", "61", "-1", "nan", "inf", "half")],
)
def test_the_number_beside_a_slider_is_the_one_drawn(typed, lam, defer_rendering):
    explorer = scene(lam=controls.lam(0.5))
    _, box = explorer.widget.children[0].children[0].children
    box.value = typed
    assert float(box.value) == explorer.numbers["lam"] == lam
    explorer.set(lam=0.2)
    assert box.value == "0.2"


def test_a_still_has_its_settings_and_numbers_in_its_pixels(tmp_path):
    def strips(lam, number):
        with style():
            figure, _ = panels(height=1.2)
        explorer = Explorer(figure, lambda lam: {"sum": number}, alt="Bare.", lam=controls.lam(lam))
        explorer.save(tmp_path / "still.png")
        pixels = np.asarray(Image.open(tmp_path / "still.png"))
        return [strip.tobytes() for strip in np.split(pixels, [42, -42])]

    def differences(*other):
        return [a != b for a, b in zip(strips(0.7, 1), strips(*other), strict=True)]

    assert differences(0.9, 1) == [True, False, False]
    assert differences(0.7, 2) == [False, False, True]


def test_a_long_caption_is_wrapped_and_not_cut_off():
    phrases = ["1234567890" * 30, *(f"number {k}: 0.123" for k in range(20))]
    ink = np.asarray(captioned(Image.new("RGB", (1280, 10), "white"), [], phrases)) < 128
    assert ink[-42:].any() and not ink[:, -8:].any()


def test_an_error_in_the_first_draw_is_raised_and_leaves_no_widgets():
    with pytest.raises(ZeroDivisionError):
        scene(lambda parts, x: 1 / 0)
    assert not open_widgets


def test_a_study_is_busy_only_while_it_draws(defer_rendering):
    def is_busy():
        return any("td-busy" in getattr(w, "_dom_classes", ()) for w in open_widgets.values())

    seen = []
    scene(lambda parts, x: seen.append(is_busy()), study=True).set(x=0.5)
    assert seen == [True, True]
    assert not is_busy()


def test_copies_are_independent_even_if_given_the_same_control(defer_rendering):
    lam = controls.lam(0.5)
    first, second = scene(lam=lam), scene(lam=lam)
    assert first.set(lam=0.975).numbers == {"lam": 0.975}
    assert second.numbers == second.values == {"lam": 0.5}


def test_the_scrubber_follows_the_length_of_the_episode(defer_rendering):
    explorer = scene(
        t=controls.Scrubber(last=lambda visits: len(visits)),
        visits=controls.TextBox("visits", "ABA", example="A"),
    )
    assert explorer.numbers["t"] == 3
    assert explorer.set(visits="ABABA").numbers["t"] == 5
    assert explorer.set(visits="ABABABAB", t=7).numbers["t"] == 7
    assert explorer.set(visits="ABABABABA").numbers["t"] == 7
    assert explorer.set(visits="AB").numbers["t"] == 2


@pytest.mark.slow
def test_running_a_cell_again_frees_only_what_that_cell_made(monkeypatch):
    def run(cell, number):
        request = {"metadata": {"cellId": cell}, "header": {"msg_id": number}}
        monkeypatch.setattr(cells, "get_ipython", lambda: SimpleNamespace(parent_header=request))
        return scene(t=controls.Scrubber(last=3), kind=controls.trace())

    monkeypatch.setattr(cells, "_cells", {})
    other, first, twin = run("other", 1), run("cell", 2), run("cell", 2)
    assert not first.closed
    figure, widgets_for_three = weakref.ref(first.figure), len(open_widgets)
    run("cell", 3)
    gc.collect()
    assert (other.closed, first.closed, twin.closed) == (False, True, True)
    assert figure() is None
    assert len(open_widgets) == widgets_for_three * 2 / 3
    assert "run the cell" in first._repr_mimebundle_()[0]["text/plain"]


def test_the_style_neither_changes_nor_reads_the_learners_settings():
    usual = weights().png()
    with mpl.rc_context({"font.size": 30, "figure.facecolor": "black"}):
        before = mpl.rcParams.copy()
        assert weights().png() == usual
        assert dict.items(mpl.rcParams) == dict.items(before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [r"$\oops$", "_hidden", "<b>", "状態", "حالة", r"\$ $", " "])
def test_typed_names_stay_text(name, plotted):
    def change(parts, x):
        parts.axes.set_title(plain(name))
        parts.line.set_label(plain(name))
        assert len(parts.axes.legend().get_texts()) == 1
        parts.labels.show(0.5, 0.5, [name])

    assert plotted(scene(change), "labels").texts == [name]


def test_marks_may_be_empty_or_not_finite(artist, plotted):
    def change(parts, x):
        parts.bars.show([], [])
        parts.labels.show([0, 0, 0], 0, [np.nan, -1e-9, -2] if x else ["", "", ""])
        parts.band.show(range(5), 0, [1, 1, np.inf if x else np.nan, 1, 1])

    explorer = scene(change)
    assert plotted(explorer, "labels").texts == ["nan", "0.00", "−2.00"]
    assert len(artist(explorer, "band").get_paths()) == 2
    assert plotted(explorer.set(x=0), "bars").heights.size == 0


def test_fixed_decimals():
    assert [fixed(x) for x in (-1e-9, 2, 1e300, -np.inf)] == [
        "0.000",
        "2.000",
        "1.000e+300",
        "-inf",
    ]
    assert fixed(0.0625) == fixed(0.0625 + 1e-15)


def test_slider_stops():
    assert {0, 0.975, 0.99, 1} <= set(controls.lam().stops)
    assert controls.slider("x", 0.3, 0, 0.35, 0.1).stops == [0, 0.1, 0.2, 0.3, 0.35]
    assert {type(stop) for stop in controls.n().stops} == {int}
    assert {type(stop) for stop in controls.gamma().stops} == {float}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: controls.lam(1.5), ValueError, "λ must be .* from 0 to 1.* got 1.5"),
        (lambda: controls.lam(np.nan), ValueError, "got nan"),
        (lambda: controls.n("3"), TypeError, "n must be a number"),
        (lambda: controls.trace("dutch"), ValueError, "accumulating.* got 'dutch'"),
        (lambda: controls.slider("x", 0, 0, 1, 1e-9), ValueError, "10,000 steps"),
        (lambda: scene().set(y=1), TypeError, r"\['x'\], got 'y'"),
        (lambda: scene(x=0.5), TypeError, "x must be a control"),
        (lambda: Picture(scene().figure, alt=" "), ValueError, "alt must be"),
        (panels, RuntimeError, "@style"),
    ],
)
def test_mistakes_are_named(call, error, message, defer_rendering):
    with pytest.raises(error, match=message):
        call()


def test_show_source_unwraps_numba(monkeypatch):
    @numba.njit
    def double(x):
        return 2 * x

    shown = {}
    monkeypatch.setattr(source, "publish_display_data", shown.update)
    show_source(double)
    assert shown["text/plain"] == "@numba.njit\ndef double(x):\n    return 2 * x\n"
    assert f"python\n{shown['text/plain']}" in shown["text/markdown"]


def test_the_example_in_the_manual(plotted):
    manual = (Path(__file__).parents[2] / "docs" / "explorers.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    explorer = names["fading"]().set(lam=0.5, gamma=1)
    assert plotted(explorer, "trace").heights[:3].tolist() == [1, 0.5, 0.25]


def test_play_starts_over_from_the_end_stops_there_and_stop_rewinds():
    scrubber = controls.Scrubber(last=2)
    scrubber.follow({})
    slider, play = scrubber.view().children
    play.playing, seen = True, []
    for _ in range(4):  # The last tick was already on its way.
        play.value += 1
        seen.append((slider.value, play.playing))
    assert seen == [(0, True), (1, True), (2, False), (2, False)]
    for _ in range(2):
        slider.value, play.value = 1, 0
        assert slider.value == 0


def test_the_frame_imports_nothing_that_builds_on_it():
    code = "".join(path.read_text("utf-8") for path in Path(cells.__file__).parent.glob("*.py"))
    imported = set(re.findall(r"(?:from|import) tdlib(?:\.| import )?(\w*)", code))
    assert {"frame"} <= imported <= {"frame", "arrays", "checks", "declarations", "declare"}
