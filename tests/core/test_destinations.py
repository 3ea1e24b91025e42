"""What the commands do to the files and folders that they are told to write."""

import csv
import os
import signal
import subprocess
import sys

import pytest
from pictures import contents, save

import feint
from feint.core.csv_text import write_rows

NAMES = ["a\r=1+1.png", "b\n=1+1.png", "c\r\n@x.png", '\r=d,".png']
KILLED_AS_IT_PACKS = """
import os, signal, sys, feint
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
feint.pack(sys.argv[1], generator="fast")
"""


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def test_a_line_break_in_a_name_starts_no_row_of_a_report(tmp_path):
    write_rows(tmp_path / "a.csv", [(name, -1) for name in NAMES])
    assert rows_of(tmp_path / "a.csv") == [[name, "-1"] for name in [*NAMES[:3], "'" + NAMES[3]]]


def test_a_line_break_in_a_name_starts_no_row_of_a_result(tmp_path, colour_model):
    for name in NAMES:
        save(tmp_path / "in" / name)
    for _ in range(2):  # the second time, it knows its own file
        feint.defend(tmp_path / "in", tmp_path / "a.csv", models=colour_model, defenses="none")
    assert [name for name, _ in rows_of(tmp_path / "a.csv")] == ["./" + NAMES[3], *NAMES[:3]]


@pytest.mark.parametrize("name", ["knot.zip", "knot.zip/a.zip", "file/a.zip", "a" * 300 + ".zip"], ids=lambda n: n[:14])
@pytest.mark.parametrize("command", ["attack", "score", "defend", "pack", "train"])
def test_a_destination_that_cannot_be_reached_gets_one_error(tmp_path, colours, colour_model, command, name):
    (tmp_path / "knot.zip").symlink_to("knot.zip")
    (tmp_path / "file").touch()
    before, path = contents(tmp_path), tmp_path / name
    calls = {
        "attack": lambda: feint.attack(colours, path),
        "score": lambda: feint.score(colours / "red", colours / "red", models=colour_model, json=path),
        "defend": lambda: feint.defend(colours, path, models=colour_model, defenses="none"),
        "pack": lambda: feint.pack(path),
        "train": lambda: feint.train("f-atn", colours, path, models=colour_model, settings="steps=1"),
    }
    with pytest.raises(feint.FeintError, match=f"cannot write .*{name}"):
        calls[command]()
    assert contents(tmp_path) == before


def test_the_next_pack_clears_what_a_killed_one_left(tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_AS_IT_PACKS, tmp_path / "a.zip"])
    assert killed.returncode == -signal.SIGKILL and len(list(tmp_path.glob(".*.part"))) == 1
    for name in (".feint-abandoned.part", ".feint-being-written.part"):
        (tmp_path / name).touch()
    os.utime(tmp_path / ".feint-abandoned.part", (0, 0))
    feint.pack(tmp_path / "a.zip", generator="fast")
    assert sorted(contents(tmp_path)) == [".feint-being-written.part", "a.zip"]
