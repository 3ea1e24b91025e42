"""Archives that declare more than they should, and Pythons that differ in what they unpack."""

import io
import os
import shutil
import subprocess
import tarfile
import tracemalloc
import zipfile

import pytest
from entrants import entrant
from paths import ROOT

import feint
from feint.submission.archive import open_submission


def refusal(path):
    with pytest.raises(feint.FeintError) as raised, open_submission(path):
        pass
    return str(raised.value)


def header(name, kind=tarfile.REGTYPE, size=0, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.linkname = kind, size, target
    return info


@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE])
def test_a_huge_tar_header_is_refused_unread(tmp_path, kind):
    (tmp_path / "a.tar").write_bytes(header("a", kind, 1 << 30).tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20))
    tracemalloc.start()
    try:
        assert "header for one file is over the limit" in refusal(tmp_path / "a.tar")
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_a_zip_cannot_take_unbounded_memory(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("zeros", bytes(1000))
    assert "stored or compressed with deflate" in refusal(tmp_path / "a.zip")
    monkeypatch.setattr("feint.submission.members.ZIP_INDEX_BYTES", 60)
    assert "index is over the limit" in refusal(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([header("d/" * 1500 + "f")], "folders deep"),
        ([header("f", size=3000), header("twin", tarfile.LNKTYPE, target="f")], "unpacks to over"),
        ([header("twin", tarfile.LNKTYPE, target="../f")], "outside its folder"),
        ([header("a", tarfile.SYMTYPE, target=".."), header("a/b", tarfile.SYMTYPE, target="c")], "File exists"),
        ([header(f"{number}/d/d/d/f") for number in range(5)], "unpacks to over"),
    ],
)
def test_depth_links_and_implied_folders_are_bounded(tmp_path, monkeypatch, members, cause):
    monkeypatch.setattr("feint.submission.archive.UNPACKED_BYTES", 4000)
    monkeypatch.setattr("feint.submission.archive.MOST_MEMBERS", 20)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for info in members:
            archive.addfile(info, io.BytesIO(bytes(info.size)))
    assert cause in refusal(tmp_path / "a.tar")


def test_a_folder_is_held_to_the_same_depth(tmp_path):
    (entrant(tmp_path / "s") / ("d/" * 101)).mkdir(parents=True)
    assert "over 100 folders deep" in refusal(tmp_path / "s")


def test_the_systems_python_unpacks_a_tar(tmp_path):
    """Debian 12's is 3.11.2, whose tarfile has no `filter`."""
    python = shutil.which("python3", path=os.defpath)
    if not python or subprocess.run([python, "-c", "import tomllib"], capture_output=True).returncode:
        pytest.skip("the system has no Python 3.11 or newer")
    code = """
import pathlib, sys
from feint.submission.archive import open_submission
with open_submission(pathlib.Path(sys.argv[1])) as submission:
    print(submission.track)
"""
    archive = shutil.make_archive(tmp_path / "a", "gztar", entrant(tmp_path / "s"))
    result = subprocess.run([python, "-Bc", code, archive], cwd=ROOT, capture_output=True, text=True)
    assert result.stdout == "attack\n", result.stderr
