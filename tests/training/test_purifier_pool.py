import numpy as np
import pytest
from launching import GENERATOR
from pictures import load
from tiny_models import small_cnn

import feint
from feint.defenses.registry import parse_defense
from feint.models.network_file import NetworkFile

MODEL = feint.UserModel(small_cnn(), "cnn", 32)


def train(photos, run, pool, *settings, **options):
    feint.train(
        "purifier-pool",
        photos,
        run,
        models=MODEL,
        settings=[f"purify.pool={pool}", "batch_size=4", *settings],
        **options,
    )


def test_it_learns_its_pool_which_the_card_names_and_reports_mark(photos, tmp_path):
    for name in ("fast", "p-atn", "f-atn"):
        feint.attack(photos, tmp_path / name, generator=name)
    pool = f'''[{{generator = "fast"}}, {{folder = "{tmp_path / "p-atn"}"}}, {{method = "noise", photos = 3}}]'''
    train(photos, tmp_path / "run", pool, "steps=40", "optimizer.learning_rate=0.02", *GENERATOR)
    feint.export(tmp_path / "run", tmp_path / "p.onnx")
    card, defense = NetworkFile(tmp_path / "p.onnx").card, f"purifier:{tmp_path / 'p.onnx'}"
    assert [member["attack"] for member in card["pool"]] == ["fast", "p-atn", "noise"] and str(tmp_path) not in str(
        card
    )
    clean, attacked = load(photos / "rocket.png").astype(int), load(tmp_path / "fast" / "rocket.png")
    assert np.abs(parse_defense(defense).views(attacked, "")[0] - clean).mean() < 0.9 * np.abs(attacked - clean).mean()
    folders = [tmp_path / name for name in ("fast", "p-atn", "f-atn")]
    rows = feint.score(photos, folders, models=MODEL, defenses=["none", defense], control=False)["results"]
    assert [row.get("in_pool") for row in rows] == [None, True, None, True, None, None]


def test_a_pool_runs_no_code_and_needs_the_training_photos(photos, colours, tmp_path):
    for pool, cause in {
        '[{method = "pgd", models = ["a.py:b"]}]': "runs no code",
        f'[{{folder = "{colours}"}}]': "attack those photos",
    }.items():
        with pytest.raises(feint.FeintError, match=cause):
            train(photos, tmp_path / "run", pool, *GENERATOR)
