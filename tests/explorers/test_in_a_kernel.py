"""What only a real kernel shows: when pictures appear, when they go, and pyplot beside them."""

import pytest

from tests.support.kernel import start_kernel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kernel():
    with start_kernel() as kernel:
        yield kernel


def pictures(kernel, code, cell="cell"):
    return sum("image/png" in out.get("data", {}) for out in kernel.outputs(code, cell))


def test_pyplot_still_works_if_its_first_use_was_in_the_courses_style():
    with start_kernel() as kernel:
        kernel.run("import matplotlib.pyplot as plt\nfrom tdlib.explorers import style")
        assert pictures(kernel, "with style():\n    plt.plot([1, 2])") == 1
        assert pictures(kernel, "plt.plot([1, 2]);") == 1


@pytest.mark.parametrize("ending", ["", "\nplt.show()", "\nprint('done')", ".show()"])
def test_a_sweeps_picture_appears_once_wherever_it_stands(kernel, ending):
    kernel.run(
        "import matplotlib.pyplot as plt, tdlib as td\n"
        "study = td.sweep(td.td_lambda, td.random_walk(5), lam=0, alpha=[0, 0.1], gamma=1, runs=2)"
    )
    assert pictures(kernel, "study.plot()" + ending) == 1
    assert pictures(kernel, "pass") == 0


def test_the_kernel_says_which_cell_is_being_run_again(kernel):
    kernel.run("from tdlib.explorers.geometric_weights import weights\nmade = []")
    for cell in "aba":
        kernel.run("made.append(weights())", cell)
    assert kernel.run("[picture.closed for picture in made]") == "[True, False, False]"
