"""Which student a path belongs to."""

import pytest

from tdlib_server.homework.matching import StudentIndex
from tdlib_server.homework.roster import read_roster
from tests.support.classroom import CANVAS_ROSTER, MOODLE_PARTICIPANTS, MOODLE_WORKSHEET

NAMES = "Name\nAnn Mock\nAnn\nZoë O'Sample\nBo Dummy\nBo Dummy 2\nकिरण\nकरण\n"
NUMBERS = "1\n2\n0042\n20270001\n"


@pytest.mark.parametrize(
    ("roster_text", "path", "expected_owner"),
    [
        (CANVAS_ROSTER, "mockann_4101_900_homework.ipynb", "20270001"),
        (CANVAS_ROSTER, "week 2/mockann_LATE_4103_900_homework-1.ipynb", "20270003"),
        (CANVAS_ROSTER, "mockann_4103_900_samplezoë_4102_1_20270002.ipynb", "20270003"),
        (CANVAS_ROSTER, "mockann_4103_900_work.zip/20270002.ipynb", "20270003"),
        (CANVAS_ROSTER, "renamed_4102_4101_homework.ipynb", "20270002"),
        (CANVAS_ROSTER, "samplezoë_4102_text.html", "20270002"),
        (CANVAS_ROSTER, "samplezoë_4101_900_homework.ipynb", ""),
        (CANVAS_ROSTER, "samplezoë_5555_900_20270002.ipynb", ""),
        (CANVAS_ROSTER, "Ann Mock.ipynb", ""),
        (CANVAS_ROSTER, "Ann Mock 20270003.ipynb", "20270003"),
        (CANVAS_ROSTER, "my attempt 20270003.ipynb", "20270003"),
        (CANVAS_ROSTER, "Zoë Sample 20270003.ipynb", ""),
        (MOODLE_WORKSHEET, "Ann Mock_71_assignsubmission_file/x.ipynb", "ann2-example-org"),
        (MOODLE_WORKSHEET, "Ann Mock_72_assignsubmission_file_/x.ipynb", "ann-example-org"),
        (MOODLE_WORKSHEET, "Ann Mock_72_assignsubmission_file_Zoë Sample.ipynb", "ann-example-org"),
        (MOODLE_WORKSHEET, "Zoë Sample_99_assignsubmission_file/x.ipynb", ""),
        (MOODLE_PARTICIPANTS, "Zoë Sample_73_assignsubmission_file/71.ipynb", "72"),
        (MOODLE_PARTICIPANTS, "Ann Mock_71_assignsubmission_file/71.ipynb", ""),
        (NAMES, "mockann_4101_900_ann.ipynb", "ann-mock"),
        (NAMES, "Zoe\u0308 OSample_7_assignsubmission_file/x.ipynb", "zoë-o-sample"),
        (NAMES, "ANN_MOCK (2).IPYNB", "ann-mock"),
        (NAMES, "Mock, Ann - homework week2-Copy1.ipynb", "ann-mock"),
        (NAMES, "Ann Mock_7712_file/bo-dummy.ipynb", "ann-mock"),
        (NAMES, "ann.zip/homework.ipynb", "ann"),
        (NAMES, "किरण.ipynb", "किरण"),
        (NAMES, "bo-dummy-2.ipynb", "bo-dummy-2"),
        (NAMES, "Bo Dummy (2).ipynb", ""),
        (NAMES, "Ann Stranger.ipynb", ""),
        (NAMES, "Ann Mock and Bo Dummy.ipynb", ""),
        (NAMES, "ann/../x.ipynb", ""),
        (NUMBERS, "week 2/1.ipynb", "1"),
        (NUMBERS, "week 2/homework (1).ipynb", ""),
        (NUMBERS, "20270001 (2).ipynb", "20270001"),
        (NUMBERS, "42.ipynb", "0042"),
        (NUMBERS, "2/homework.ipynb", "2"),
        (NUMBERS, "2/1.ipynb", ""),
    ],
)
def test_owner(tmp_path, roster_text, path, expected_owner):
    (tmp_path / "roster.csv").write_text(roster_text, encoding="utf-8")
    match = StudentIndex(read_roster(tmp_path / "roster.csv")).match_path(path)
    assert match.owner == expected_owner
    assert bool(match.problem) == (not expected_owner)
