import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from entrants import COPY, NEST, answering, coloured_images, each_image, entrant
from pictures import linf, load, save
from PIL import Image

import feint

# Says 1, 2 or 3 by the strongest channel.
BY_COLOUR = each_image(
    "p = image.getpixel((9, 9)); print(f'{name},{p.index(max(p)) + 1}', file=open(sys.argv[2], 'a'))"
)
REDDEN = each_image("Image.new('RGB', image.size, (255, 0, 0)).save(out)")


@pytest.fixture
def contest(tmp_path, bubblewrap):
    coloured_images(tmp_path)

    def play(*entries, **options):
        folders = [entrant(tmp_path / "entries" / name, script, track) for name, script, track in entries]
        files = tmp_path / "images", tmp_path / "labels.csv", tmp_path / "out"
        return feint.arena(folders, *files, **bubblewrap | options)

    return play


def count_from(folder, first):
    """Replace the labels with plain rows, which do not show what they count from."""
    names = sorted(path.name for path in (folder / "images").iterdir())
    (folder / "labels.csv").write_text("\n".join(f"{name},{'rgb'.index(name[0]) + first}" for name in names))


def test_scores_by_hand_and_the_six_files(contest, tmp_path):
    standings = contest(
        ("=copy", COPY, "attack"),
        ("redden", REDDEN, "attack"),
        ("crash", "exit 1", "attack"),
        ("aim", REDDEN, "targeted_attack"),
        ("colour", BY_COLOUR, "defense"),
        ("blue", answering(3), "defense"),
    )
    assert {path.name: path.read_text().split() for path in (tmp_path / "out").glob("*.csv")} == {
        "accuracy_on_attacks.csv": [",colour,blue", "'=copy,6,2", "redden,4,2", "crash,0,0"],
        "accuracy_on_targeted_attacks.csv": [",colour,blue", "aim,4,2"],
        "hit_target_class.csv": [",colour,blue", "aim,2,0"],
        "attack_ranking.csv": ["AttackName,Score", "redden,6", "'=copy,4", "crash,0"],
        "targeted_attack_ranking.csv": ["AttackName,Score", "aim,2"],
        "defense_ranking.csv": ["DefenseName,Score", "colour,14", "blue,6"],
    }
    exited, wrote_nothing = standings.incidents
    assert exited == "crash, batch-1: it exited with status 1" and "6 images earn nothing" in wrote_nothing
    page = (tmp_path / "out" / "results.html").read_text()
    assert "33.3 (10-70)" in page and "crash, batch-1: it exited with status 1" in page
    kept = load(tmp_path / "out" / "adversarial" / "redden" / "blue10.png")
    assert linf(kept, load(tmp_path / "images" / "blue10.png")) == 16


def test_a_hang_costs_only_its_batch(contest, monkeypatch):
    monkeypatch.setattr("feint.submission.arena.images.BATCH", 4)
    hangs_on_two = f'[ "$(ls "$1" | wc -l)" = 2 ] && sleep 60; {COPY}'
    standings = contest(("slow", hangs_on_two, "attack"), ("never", answering(9), "defense"), time_limit=2)
    assert standings.ranking("attack") == [("slow", 4)] and "batch-2: it ran past" in standings.incidents[0]


@pytest.mark.parametrize(
    ("ending", "kind"), [("exit 125", "exit"), ("kill 0", "exit"), ("sleep 60; echo late > $2", "time_limit")]
)
def test_what_was_written_before_a_failure_counts(contest, ending, kind):
    two_images = 'cp $(ls "$1"/*.png | head -n 2) "$2"'
    standings = contest(
        ("two", f"{two_images}; {ending}", "attack"),
        ("colour", f"{BY_COLOUR}\n{ending}", "defense"),
        time_limit=2 if kind == "time_limit" else float("inf"),
    )
    assert standings.ranking("defense") == [("colour", 2)]
    assert [[failure.kind for failure in standings.failures(name)] for name in ("two", "colour")] == [
        [kind, "output"],
        [kind],
    ]


def test_an_image_of_another_size_is_resized_as_the_organisers_do(contest, tmp_path):
    small = "Image.frombytes('RGB', (7, 5), bytes(range(0, 210, 2)))"
    wide = "Image.new('RGB', (5000, 1))"
    standings = contest(
        ("small", each_image(f"{small}.save(out)"), "attack"),
        ("wide", each_image(f"{wide}.save(out)"), "attack"),
        ("red", answering(1), "defense"),
        eps=255,
    )
    assert standings.ranking("attack") == [("small", 4), ("wide", 0)]
    expected = Image.frombytes("RGB", (7, 5), bytes(range(0, 210, 2))).resize((299, 299), Image.Resampling.BICUBIC)
    assert linf(load(tmp_path / "out" / "adversarial" / "small" / "red10.png"), np.asarray(expected)) == 0


@pytest.mark.parametrize(
    ("sandbox", "places"), [("bubblewrap", ". /tmp /dev/shm /dev / /submission"), ("none", ". $TMPDIR")]
)
def test_a_defence_remembers_nothing_from_an_earlier_run(contest, tmp_path, sandbox, places):
    count_from(tmp_path, 1)  # so that it first sees the clean images
    remember = f"""for place in {places} "$(dirname "$2")"; do
        [ -e $place/memory ] && echo recalled $place; touch $place/memory 2>/dev/null
    done
    [ -e note ] || echo recalled a deletion; rm note
    [ -s weights ] && echo recalled a change; echo 1 >> weights
    {BY_COLOUR}"""
    defense = entrant(tmp_path / "recall", remember, "defense")
    (defense / "note").touch()
    (defense / "weights").touch()
    entries = [defense, entrant(tmp_path / "first"), entrant(tmp_path / "second")]
    feint.arena(entries, tmp_path / "images", tmp_path / "labels.csv", tmp_path / "out", sandbox=sandbox)
    logs = {path.stem: path.read_text() for path in (tmp_path / "out" / "logs" / "recall").iterdir()}
    assert logs == {"clean": "", "batch-1-first": "", "batch-1-second": ""}


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_deep_trees_cost_nobody_anything_and_are_removed(contest, tmp_path, monkeypatch, sandbox):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    standings = contest(
        ("deep", f'{COPY}; {NEST}; cd "$2"; {NEST}', "attack"), ("colour", BY_COLOUR, "defense"), sandbox=sandbox
    )
    assert standings.ranking("defense") == [("colour", 6)] and not standings.incidents
    assert not list((tmp_path / "temporary").iterdir())


def test_standings_keep_each_turns_seconds_and_failures(contest, monkeypatch):
    monkeypatch.setattr("feint.submission.arena.images.BATCH", 4)
    standings = contest(("copy", COPY, "attack"), ("mute", "true", "defense"))
    turns = [(turn.entry, turn.batch, turn.attack) for turn in standings.turns]
    assert turns == [("copy", 1, None), ("mute", 1, "copy"), ("copy", 2, None), ("mute", 2, "copy")]
    assert standings.seconds("copy") == [turn.seconds for turn in standings.turns[::2]]
    assert {(failure.kind, failure.message) for failure in standings.failures("mute")} == {
        ("output", "result.csv is missing")
    }
    assert standings.ranking("attack") == [("copy", 6)] and not standings.failures("copy")


@pytest.mark.parametrize("name", ["", ".", "..", "n" * 250])
def test_an_entry_whose_name_cannot_name_a_folder_is_left_out(contest, tmp_path, name):
    archive = Path(shutil.make_archive(tmp_path / "odd", "zip", entrant(tmp_path / "odd")))
    entries = [archive.rename(tmp_path / f"{name}.zip"), entrant(tmp_path / "copy")]
    entries.append(entrant(tmp_path / "red", answering(1), "defense"))
    with pytest.raises(feint.FeintError, match="1 of 3 submissions were invalid") as raised:
        feint.arena(entries, tmp_path / "images", tmp_path / "labels.csv", tmp_path / "out", sandbox="bubblewrap")
    assert raised.value.report.ranking("attack") == [("copy", 4)] and raised.value.report.failures(name)


def test_a_batch_gives_no_label_away(contest, tmp_path):
    contest(("spy", f'ls "$1"; {COPY}', "attack"), ("peek", f'ls "$1"; {answering(1)}', "defense"))
    logs = [(tmp_path / "out" / "logs" / log).read_text() for log in ("spy/batch-1.txt", "peek/batch-1-spy.txt")]
    names = set(" ".join(logs).split())
    assert len(names) == 12 and all(int(name.removesuffix(".png"), 16) for name in names)


def test_plain_labels_are_settled_from_the_defences_answers(contest, tmp_path):
    count_from(tmp_path, 1)
    standings = contest(("copy", COPY, "attack"), ("lost", answering(500), "defense"), ("colour", BY_COLOUR, "defense"))
    assert standings.ranking("defense") == [("colour", 6), ("lost", 0)]


def test_a_defence_that_counts_wrongly_cannot_shift_everyones_labels(contest, tmp_path):
    count_from(tmp_path, 1)
    shifted = BY_COLOUR.replace("+ 1", "+ 2")
    with pytest.raises(feint.FeintError, match=r"defences disagree.*--label-base"):
        contest(("copy", COPY, "attack"), ("shifted", shifted, "defense"), ("colour", BY_COLOUR, "defense"))


def test_an_invalid_entry_is_left_out_and_the_rest_play(contest):
    with pytest.raises(feint.FeintError, match="1 of 3 submissions were invalid") as raised:
        contest(("copy", COPY, "attack"), ("odd", COPY, "atack"), ("colour", BY_COLOUR, "defense"))
    assert raised.value.report.ranking("defense") == [("colour", 6)]


def test_refuses_a_used_folder_and_labels_that_an_entry_could_read(tmp_path, photos):
    folder = entrant(tmp_path / "s")
    with pytest.raises(feint.FeintError, match="could then read it"):
        feint.arena([folder], photos, folder / "labels.csv", tmp_path / "out", sandbox="bubblewrap")
    with pytest.raises(feint.FeintError, match="where the contest would write"):
        feint.arena([folder], tmp_path / "adversarial" / "s", photos, tmp_path, sandbox="bubblewrap", overwrite=True)
    with pytest.raises(feint.FeintError, match="--overwrite"):
        feint.arena([folder], photos, tmp_path / "labels.csv", photos, sandbox="bubblewrap")


def test_feint_score_confirms_three_attacks_against_two_defences(cli, resnet18, photos, tmp_path, bubblewrap):
    feint.defend(photos, tmp_path / "labels.csv", models=resnet18, defenses="none")
    entries = [entrant(tmp_path / "copy")]
    for name in ("fast", "f-atn"):
        entries.append(tmp_path / f"{name}.zip")
        feint.pack(entries[-1], generator=name)
    for name in ("none", "median"):
        entries.append(tmp_path / f"{name}.zip")
        feint.pack(entries[-1], track="defense", models=resnet18, defenses=name)
    files = ["--images", photos, "--labels", tmp_path / "labels.csv", "--out", tmp_path / "out"]
    result = cli("arena", *entries, *files, "--eps", 8, "--sandbox", "bubblewrap")
    assert result.returncode == 0 and "Defences, of 12 points" in result.stdout
    folders = [tmp_path / "out" / "adversarial" / name for name in ("copy", "fast", "f-atn")]
    report = feint.score(
        photos, folders, models=resnet18, defenses="none,median", labels=tmp_path / "labels.csv", eps=8
    )
    rows = (tmp_path / "out" / "accuracy_on_attacks.csv").read_text().split()[1:]
    counts = [int(cell) for row in rows for cell in row.split(",")[1:]]
    assert counts == [round(4 * (1 - row["error_rate"])) for row in report["results"]] and len(set(counts)) > 1


def test_an_earlier_contests_images_are_not_left_among_the_new(contest, tmp_path):
    stale = save(tmp_path / "out" / "adversarial" / "copy" / "gone.png")
    contest(("copy", COPY, "attack"), ("colour", BY_COLOUR, "defense"), overwrite=True)
    assert not stale.exists() and len(list(stale.parent.iterdir())) == 6
