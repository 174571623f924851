"""The installed IPython and Pygments format a traceback that a learner can read."""

import re

import pytest

from tests.support.kernel import start_kernel

ANSI_COLOR_CODE = re.compile(r"\x1b\[[\d;]*m")


def test_a_traceback_shows_the_failing_line_verbatim():
    with start_kernel() as kernel, pytest.raises(RuntimeError, match="IndexError") as raised:
        kernel.run("x = [1]\nprint(x[5])")
    displayed_text = ANSI_COLOR_CODE.sub("", str(raised.value))
    assert "print(x[5])" in displayed_text
