import numpy as np
import pytest
from entrants import COPY, answering, each_image, entrant
from pictures import linf, load, save

import feint

# Says 1, 2 or 3 by the strongest channel.
BY_COLOUR = each_image(
    "p = image.getpixel((9, 9)); print(f'{name},{p.index(max(p)) + 1}', file=open(sys.argv[2], 'a'))"
)
REDDEN = each_image("Image.new('RGB', image.size, (255, 0, 0)).save(out)")


@pytest.fixture
def contest(tmp_path, bubblewrap):
    """Two images of each colour: a faint one that eps 16 can turn, and a strong one."""
    rows = ["ImageId,TrueLabel,TargetClass"]
    for channel, colour in enumerate(("red", "green", "blue")):
        for lead in (10, 100):
            save(
                tmp_path / "images" / f"{colour}{lead}.png",
                np.tile(np.uint8(100 + lead * np.eye(3)[channel]), (299, 299, 1)),
            )
            rows.append(f"{colour}{lead},{channel + 1},{2 if colour == 'red' else 1}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))

    def play(*entries, **options):
        folders = [entrant(tmp_path / "entries" / name, script, track) for name, script, track in entries]
        return feint.arena(
            folders, tmp_path / "images", tmp_path / "labels.csv", tmp_path / "out", **bubblewrap, **options
        )

    return play


def test_scores_by_hand_and_the_six_files(contest, tmp_path):
    standings = contest(
        ("=copy", COPY, "attack"),
        ("redden", REDDEN, "attack"),
        ("crash", f"{REDDEN}\nexit 1", "attack"),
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
    assert standings.incidents == ["crash, batch-1: it exited with status 1"]
    kept = load(tmp_path / "out" / "adversarial" / "redden" / "blue10.png")
    assert linf(kept, load(tmp_path / "images" / "blue10.png")) == 16


def test_a_hang_costs_only_its_batch(contest, monkeypatch):
    monkeypatch.setattr("feint.benchmarks.arena_images.BATCH", 4)
    hangs_on_two = f'[ "$(ls "$1" | wc -l)" = 2 ] && sleep 60; {COPY}'
    standings = contest(("slow", hangs_on_two, "attack"), ("never", answering(9), "defense"), time_limit=2)
    assert standings.ranking("attack") == [("slow", 4)] and "batch-2: it ran past" in standings.incidents[0]


def test_a_batch_gives_no_label_away(contest, tmp_path):
    contest(("spy", f'ls "$1"; {COPY}', "attack"), ("peek", f'ls "$1"; {answering(1)}', "defense"))
    logs = [(tmp_path / "out" / "logs" / log).read_text() for log in ("spy/batch-1.txt", "peek/batch-1-spy.txt")]
    names = set(" ".join(logs).split())
    assert len(names) == 12 and all(int(name.removesuffix(".png"), 16) for name in names)


def test_plain_labels_are_settled_from_the_defences_answers(contest, tmp_path):
    names = sorted(path.name for path in (tmp_path / "images").iterdir())
    (tmp_path / "labels.csv").write_text("\n".join(f"{name},{'rgb'.index(name[0]) + 1}" for name in names))
    standings = contest(("copy", COPY, "attack"), ("lost", answering(500), "defense"), ("colour", BY_COLOUR, "defense"))
    assert standings.ranking("defense") == [("colour", 6), ("lost", 0)]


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
