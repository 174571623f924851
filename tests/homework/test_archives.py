"""Downloads and their limits."""

import io
from zipfile import ZIP_BZIP2, ZipFile

import pytest

from tdlib_server.homework import archives
from tdlib_server.homework.archives import MEGABYTE, Limits, collect_files
from tests.support.classroom import make_zip


@pytest.fixture
def store_directory(tmp_path):
    (tmp_path / "store").mkdir()
    return tmp_path / "store"


@pytest.fixture
def collect_zip(tmp_path, store_directory):
    def collect_zip(files):
        (tmp_path / "download.zip").write_bytes(make_zip(files))
        collected = collect_files(tmp_path / "download.zip", store_directory)
        return {file.path: file for file in collected}

    return collect_zip


def make_bzip2_archive():
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_BZIP2) as archive:
        archive.writestr("a.ipynb", b"{}")
    return buffer.getvalue()


def make_corrupt_archive():
    content = bytearray(make_zip({"a.ipynb": bytes(range(256))}))
    content[60] ^= 0xFF
    return bytes(content)


def test_nested_archives_are_opened_and_system_files_skipped(collect_zip, store_directory):
    inner = {"work\\a.ipynb": b"A", "__MACOSX/._a.ipynb": b"", ".ipynb_checkpoints/a.ipynb": b""}
    files = collect_zip({"ann.zip": make_zip({"b.ZIP": make_zip(inner)}), "bo.pdf": b"B"})
    assert list(files) == ["ann.zip/b.ZIP/work/a.ipynb", "bo.pdf"]
    assert (store_directory / files["ann.zip/b.ZIP/work/a.ipynb"].digest).read_bytes() == b"A"


@pytest.mark.parametrize(
    ("make_content", "expected_problem"),
    [
        (lambda: b"PK", "not a complete zip"),
        (make_corrupt_archive, "cannot be read"),
        (make_bzip2_archive, "other than Deflate"),
        (lambda: make_zip({"../../a.ipynb": b"{}"}), "leaves the archive"),
        (lambda: make_zip({"/a.ipynb": b"{}"}), "leaves the archive"),
        (lambda: make_zip({"a.ipynb": bytes(20 * MEGABYTE + 1)}), "limit of 20 MB"),
        (lambda: make_zip({f"{index}.txt": b"" for index in range(2001)}), "2,000 files"),
        (lambda: make_zip({"a.zip": make_zip({"b.zip": make_zip({})})}), "limit of 2 levels"),
    ],
)
def test_faulty_archive_affects_only_itself(
    collect_zip, store_directory, make_content, expected_problem
):
    faulty_file, valid_file = collect_zip({"ann.zip": make_content(), "bo.ipynb": b"B"}).values()
    assert expected_problem in faulty_file.problem
    assert [path.name for path in store_directory.iterdir()] == [valid_file.digest]


def test_nested_archives_share_one_size_limit(collect_zip, monkeypatch):
    monkeypatch.setattr(archives, "NESTED_LIMITS", Limits(10, MEGABYTE))
    part = make_zip({"a.ipynb": bytes(MEGABYTE // 2 + 1)})
    files = collect_zip({"ann.zip": make_zip({"1.zip": part, "2.zip": part}), "bo.zip": part})
    assert "unpacks to more than 1 MB" in files["ann.zip"].problem
    assert files["bo.zip/a.ipynb"].digest


def test_oversized_download_is_refused_unread(collect_zip, store_directory, monkeypatch):
    monkeypatch.setattr(archives, "DOWNLOAD_LIMITS", Limits(10, MEGABYTE))
    with pytest.raises(ValueError, match="unpacks to more than 1 MB"):
        collect_zip({"ann.ipynb": b"A", "bo.ipynb": bytes(MEGABYTE)})
    assert not list(store_directory.iterdir())


def test_symbolic_link_is_not_followed(tmp_path, store_directory):
    (tmp_path / "private.ipynb").write_text("{}")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/ann.ipynb").symlink_to(tmp_path / "private.ipynb")
    [file] = collect_files(tmp_path / "in", store_directory)
    assert (file.digest, file.problem) == ("", "is a symbolic link, which is not followed")


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "do not exist"), (b"{}", "nor a complete zip"), (make_zip({}), "found no files")],
)
def test_unusable_download_is_refused(tmp_path, store_directory, content, message):
    if content is not None:
        (tmp_path / "download.zip").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        collect_files(tmp_path / "download.zip", store_directory)
