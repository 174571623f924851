"""The plain data that crosses the sandbox's boundary."""

import json
from fractions import Fraction

import numpy as np
import pytest

import tdlib as td
from tdlib_server.homework.sandbox.guest.codec import OpaqueValue, decode_value, encode_value


def transfer_value(value):
    return decode_value(json.loads(json.dumps(encode_value(value))))


@pytest.mark.parametrize(
    "value",
    [
        {"lam": 0.1 + 0.2, 3: [True, None, ..., ("λ", float("inf"))]},
        td.Episode([0, 1], [2], terminated=False, actions=[1], names="AB"),
    ],
)
def test_value_is_restored(value):
    assert repr(transfer_value(value)) == repr(value)


def test_array_retains_its_shape_type_and_flag():
    array = np.array([[True, False, True]])
    array.flags.writeable = False
    restored = transfer_value(array)
    np.testing.assert_array_equal(restored, array, strict=True)
    assert not restored.flags.writeable


def test_other_numbers_become_floats():
    assert transfer_value([Fraction(1, 4), np.float32(0.5)]) == [0.25, 0.5]


def test_unbounded_value_becomes_opaque():
    cycle = []
    cycle.append(cycle)
    for value in (cycle, range(10**9), np.zeros(10**6), 10**5000, object()):
        assert isinstance(transfer_value(value), OpaqueValue)


@pytest.mark.parametrize(
    "data",
    [
        ["pickle", "x"],
        {"a": 1},
        ["array", "O", [1], True, [1]],
        ["array", "f", [10**12, 0], True, []],
        ["array", "f", [2], True, [1]],
        ["episode", ["dict", [["states", ["list", [-1, 0]]], ["rewards", ["list", [1]]]]]],
    ],
)
def test_malformed_data_is_refused(data):
    with pytest.raises(ValueError):
        decode_value(data)
