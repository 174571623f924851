"""Rosters, as the sites export them and as people save and type them."""

import csv
import io

import pytest

from tdlib_server.homework import tables
from tdlib_server.homework.matching import merge_rosters
from tdlib_server.homework.roster import (
    load_students,
    normalize_key,
    read_roster,
    serialize_roster,
)
from tdlib_server.lessons import write_edition
from tests.support.classroom import CANVAS_ROSTER, MOODLE_PARTICIPANTS, MOODLE_WORKSHEET


@pytest.fixture
def parse_roster(tmp_path):
    def parse_roster(text, encoding="utf-8"):
        (tmp_path / "roster.csv").write_bytes(text.encode(encoding))
        return read_roster(tmp_path / "roster.csv")

    return parse_roster


def change_delimiter(text, delimiter):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(csv.reader(text.splitlines()))
    return buffer.getvalue()


def test_canvas_export_gives_only_students(parse_roster):
    students = parse_roster(CANVAS_ROSTER)
    assert [(student.key, student.name, student.canvas_id) for student in students] == [
        ("20270001", "Mock, Ann", "4101"),
        ("20270002", "Sample, Zoë", "4102"),
        ("20270003", "Mock, Ann", "4103"),
    ]


@pytest.mark.parametrize(
    ("text", "expected_keys", "expected_type"),
    [
        (MOODLE_PARTICIPANTS, ["71", "72", "73"], "student number"),
        (
            MOODLE_WORKSHEET,
            ["ann-example-org", "zoe-example-org", "ann2-example-org"],
            "email address",
        ),
        (CANVAS_ROSTER.replace("20270002", "#N/A"), ["amock", "zsample", "amock2"], "login"),
        ("LastName,FirstName,ID,SIS Login ID\nMock,Ann,4101,\n", ["4101"], "Canvas user ID"),
        ("Name,ID,Section\nAnn Mock,4101,RL\n", ["4101"], "student number"),
        ("Name,ID\nAnn Mock,007\nAnn Mock,8\nTotal,15\n", ["007", "8"], "student number"),
        ("Student number\n1001\n1002\n", ["1001", "1002"], "student number"),
        (
            'Mock, Ann\n"Sample, Zoë"\n\nBo Dummy,,\n',
            ["mock-ann", "sample-zoë", "bo-dummy"],
            "name",
        ),
        ("RL, week 2\n\nNAME\nAnn Mock\nPoints Possible\n", ["ann-mock"], "name"),
        ("किरण\nकरण\nकरुण\n", ["किरण", "करण", "करुण"], "name"),
        ("../Con\nAnn/Mock\n", ["con_", "ann-mock"], "name"),
    ],
)
def test_keys(parse_roster, text, expected_keys, expected_type):
    students = parse_roster(text)
    assert [student.key for student in students] == expected_keys
    assert {student.key_type for student in students} == {expected_type}
    assert [normalize_key(key.upper()) for key in expected_keys] == expected_keys


@pytest.mark.parametrize("text", [CANVAS_ROSTER, MOODLE_PARTICIPANTS, MOODLE_WORKSHEET])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: change_delimiter(text, ";"),
        lambda text: "sep=;\n" + change_delimiter(text, ";"),
        lambda text: change_delimiter(text, "\t"),
        lambda text: "Students,,\n\n" + text.replace("\n", "\n,,\n"),
        lambda text: text.split("\n")[0].upper() + "\n" + text.split("\n", 1)[1],
        lambda text: text + text,
    ],
)
def test_resaved_export_gives_the_same_students(parse_roster, text, resave):
    assert parse_roster(resave(text)) == parse_roster(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "names no student"),
        ("Ann Mock\nann_mock\n", "lines 1 and 2: two students have the name"),
        ("?\n", "line 1: a name needs letters"),
        ("Ann Mock,1001,ann@example.org\n", "line 1: .* has several columns"),
        ("Vorname;Nachname\nAnn;Mock\n", "line 1: .* has several columns"),
        ("ID,Vollständiger Name\nTeilnehmer/in7,Ann Mock\n", "no column of names"),
        ("Class list\nAnn Mock\n", "line 1: 'Class list' may be a title"),
        ("RL 2027\nAnn Mock\nBo Dummy\n", "line 1: 'RL 2027' may be a title"),
        ("Matrikelnummer\n1001\n1002\n", "may be a title"),
        ("Name,ID\nAnn Mock,1\nBo Dummy,\n", "line 3: 'Bo Dummy' has no student number"),
        ("Name,ID\nMock, Ann,1\n", "line 2: 3 cells, but the header has 2"),
        ("Name,ID\nAnn Mock,2.027E+11\n", "line 2: a spreadsheet has reformatted"),
        (CANVAS_ROSTER.replace("4103", "4101"), "two students have the Canvas user ID"),
    ],
)
def test_ambiguous_roster_is_refused(parse_roster, text, message):
    with pytest.raises(ValueError, match=message):
        parse_roster(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encoding_is_refused(parse_roster, encoding):
    with pytest.raises(ValueError, match='save it as "CSV UTF-8"'):
        parse_roster(CANVAS_ROSTER, encoding)


def test_oversized_roster_is_refused(tmp_path):
    with (tmp_path / "roster.csv").open("wb") as file:
        file.truncate(tables.MAX_TABLE_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 50 MB"):
        read_roster(tmp_path / "roster.csv")


def test_stored_roster_loads_unchanged(parse_roster, tmp_path):
    students = parse_roster(CANVAS_ROSTER)
    write_edition(serialize_roster(students), tmp_path / "homework")
    assert load_students(tmp_path / "homework") == students


def test_format_1_keeps_its_keys(tmp_path):
    (tmp_path / "students.txt").write_text("Name\nMock, Ann\nकिरण\n007\nCon\n", encoding="utf-8")
    keys = [student.key for student in load_students(tmp_path)]
    assert keys == ["name", "mock-ann", "क-रण", "007", "con"]


def test_merge_adds_site_numbers_and_keeps_keys(parse_roster):
    merged = merge_rosters(parse_roster(MOODLE_PARTICIPANTS), parse_roster(MOODLE_WORKSHEET))
    pairs = [(student.key, student.participant) for student in merged]
    assert pairs == [("71", "72"), ("72", "73"), ("73", "71")]


def test_merge_adds_a_newly_enrolled_namesake(parse_roster):
    later_roster = CANVAS_ROSTER + '"Sample, Zoë",4104,20270004,zsample2,RL 1,,\n'
    merged = merge_rosters(parse_roster(CANVAS_ROSTER), parse_roster(later_roster))
    assert [student.canvas_id for student in merged] == ["4101", "4102", "4103", "4104"]
    assert merged[3].key == "20270004"


def test_merge_refuses_namesakes_without_a_shared_id(parse_roster):
    with pytest.raises(ValueError, match="cannot tell which row for 'Ann Mock'"):
        merge_rosters(parse_roster("Ann Mock\nZoë Sample\n"), parse_roster(MOODLE_WORKSHEET))
