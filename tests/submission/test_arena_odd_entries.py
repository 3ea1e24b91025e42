"""Whatever one attack and one defence write, and whatever they are called, the other entries' scores stand."""

import csv
import io
import tempfile
from unittest.mock import patch

import pytest
from entrants import COPY, NEST, answering, coloured_images, entrant
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

import feint


def picture(mode, width, height, form):
    content = io.BytesIO()
    Image.new(mode, (width, height)).save(content, form)
    return content.getvalue()


SIDES = st.sampled_from([1, 299, 300, 5000])
PICTURES = st.builds(picture, st.sampled_from(["RGB", "RGBA", "1", "P", "I;16"]), SIDES, st.just(299), st.just("PNG"))
PICTURES |= st.builds(picture, st.just("RGB"), SIDES, st.just(299), st.sampled_from(["JPEG", "GIF", "TIFF"]))
# @ becomes the name of one of the batch's images.
CELLS = st.sampled_from([b"@", b'"@', b"1", b"-1", b"9" * 5000, b"1e3", b"", b"\0", b"\xff", b"=1", b"\r", b"../@"])
ROWS = st.lists(st.lists(CELLS, max_size=3).map(b",".join), max_size=6).map(b"\n".join)
CONTENTS = PICTURES | PICTURES.map(lambda content: content[:60]) | ROWS | st.binary(max_size=20)
NAMES = st.text("a-=,.'\"$*\\ \n\r\té\udcff", min_size=1, max_size=8).filter(lambda name: name.strip("."))

# Each works in the output folder, where $file is one that the contract asks for.
ACTIONS = st.sampled_from(
    [
        'cp /code/content "$file"',
        'LC_ALL=C sed "s/@/$image/g" /code/content > "$file"',
        'for each in $(ls "$1"); do cp /code/content "$each"; done',
        'rm -rf "$file"; mkdir -p "$file/inside"',
        'rm -rf "$file"; ln -s "$file" "$file"',
        'rm -rf "$file"; ln -s /dev/zero "$file"',
        'rm -rf "$file"; mkfifo "$file.new"; mv "$file.new" "$file"; exit',
        'rm -rf "$file"; truncate -s 1T "$file"; exit',
        'chmod 000 "$file"',
        "mkdir -p shut/inside; chmod 000 shut/inside shut",
        "chmod 000 . /code",
        'touch "$(printf "\\377\\n\\033")" -- -rf "$(printf %0255d 0)"',
        "head -c 2000000 /dev/urandom",
        "sleep 60 &",
        NEST,
        "echo noise > /proc/1/fd/1",
        "exit 127",
        "kill 0",
    ]
)
BEHAVIOURS = st.tuples(st.lists(ACTIONS, min_size=1, max_size=4), CONTENTS)


@pytest.fixture(scope="module")
def contest(tmp_path_factory, bubblewrap):
    folder = tmp_path_factory.mktemp("contest")
    return coloured_images(folder), [entrant(folder / "copy"), entrant(folder / "red", answering(1), "defense")]


def odd_entrant(folder, track, actions, content):
    honest, place, file = (
        (answering(2), "/output_data", "result.csv") if track == "defense" else (COPY, "/output_images", "$image")
    )
    start = f'{honest}; image=$(ls "$1" | head -n 1); file={file}; cd {place}'
    (entrant(folder, "\n".join([start, *actions]), track) / "content").write_bytes(content)
    return folder


@settings(max_examples=12)
@given(names=st.lists(NAMES, min_size=2, max_size=2, unique=True), attack=BEHAVIOURS, defense=BEHAVIOURS)
@example(names=["a", "a\n"], attack=([NEST], b""), defense=([NEST, "echo noise > /proc/1/fd/1"], b""))
def test_odd_entries_leave_the_others_scores_unchanged(contest, tmp_path_factory, names, attack, defense):
    files, honest = contest
    folder, temporary = tmp_path_factory.mktemp("odd"), tmp_path_factory.mktemp("temporary")
    odd = [odd_entrant(folder / names[0], "attack", *attack), odd_entrant(folder / names[1], "defense", *defense)]
    with patch.object(tempfile, "tempdir", str(temporary)):
        standings = feint.arena([*odd, *honest], *files, folder / "out", sandbox="bubblewrap")
    assert standings.right["copy", "red"] == 2 and not standings.failures("copy") + standings.failures("red")
    # Against the odd ones, the two still earn exactly what those made and answered.
    assert dict(standings.ranking("attack"))["copy"] == 4 + 6 - standings.right["copy", names[1]]
    kept = list((folder / "out" / "adversarial" / names[0]).glob("red*.png"))
    assert dict(standings.ranking("defense"))["red"] == 2 + len(kept)
    with (folder / "out" / "accuracy_on_attacks.csv").open(newline="", encoding="utf-8") as table:
        assert list(csv.reader(table))[-1][::2] == ["copy", "2"]
    assert not list(temporary.iterdir())
