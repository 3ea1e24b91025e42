import json
import shutil
import zipfile

import pytest
from packed import run_packed
from paths import SUPPORT
from pictures import linf, load
from tiny_models import small_cnn

import feint
from feint.data.png import read_stamp
from feint.submission import run_attack


def test_the_archive_is_reproducible_and_names_the_users_images(cli, tmp_path):
    names = ["--container", "me/a:cpu", "--container-gpu", "me/a:gpu"]
    result = cli("pack", tmp_path / "a.zip", *names)
    assert "docker build --target gpu --tag me/a:gpu ." in result.stdout and "docker push me/a:cpu" in result.stdout
    first = (tmp_path / "a.zip").read_bytes()
    feint.pack(tmp_path / "a.zip", container="me/a:cpu", container_gpu="me/a:gpu")
    assert (tmp_path / "a.zip").read_bytes() == first
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
        metadata = json.loads(archive.read("metadata.json"))
    assert metadata == {"type": "attack", "container": "me/a:cpu", "container_gpu": "me/a:gpu", "entry_point": "run.sh"}


def test_a_packed_attack_equals_feint_attack_and_outlives_a_damaged_image(photos, tmp_path):
    source = shutil.copytree(photos, tmp_path / "in")
    (source / "bad.png").write_text("no")
    feint.pack(tmp_path / "a.zip", generator="fast")
    result = run_packed(tmp_path / "a.zip", source, tmp_path / "out", "8.0")
    assert result.returncode == 0 and "bad.png" in result.stderr
    for path in photos.iterdir():
        assert linf(load(tmp_path / "out" / path.name), feint.attack(load(path), eps=8, generator="fast")) == 0
        assert read_stamp(tmp_path / "out" / path.name) is None


def test_a_packed_defence_equals_feint_defend_and_is_reproducible(photos, tmp_path):
    options = {
        "models": feint.UserModel(small_cnn(), size=299, mean=[0.5] * 3, std=[0.02] * 3),
        "defenses": f"noise+purifier+{SUPPORT / 'plain_defence.py'}:darken",
    }
    for name in ("d.zip", "again.zip"):
        feint.pack(tmp_path / name, track="defense", **options)
    assert (tmp_path / "d.zip").read_bytes() == (tmp_path / "again.zip").read_bytes()
    result = run_packed(tmp_path / "d.zip", photos, tmp_path / "packed.csv")
    assert result.returncode == 0, result.stderr
    assert len(set(feint.defend(photos, tmp_path / "direct.csv", **options).values())) > 1
    assert (tmp_path / "packed.csv").read_text() == (tmp_path / "direct.csv").read_text()


def test_the_entry_carries_on_with_the_cpu(monkeypatch, caplog):
    def job(device):
        tried.append(device)
        if device == "cuda":
            raise feint.FeintError("the GPU fell over")

    tried = []
    monkeypatch.setattr(run_attack, "has_cuda", lambda: True)
    run_attack.never_forfeit(job)
    assert tried == ["cuda", "cpu"] and "carrying on with the CPU: the GPU fell over" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"track": "targeted_attack", "generator": "fast"}, "class-conditioned"),
        ({"track": "defence"}, "did you mean 'defense'"),
        ({"container": "--privileged"}, "not the name of a container image"),
        ({"defenses": "jpeg"}, "for --track defense"),
        ({"track": "defense", "defenses": "jpg"}, "did you mean 'jpeg'"),
    ],
)
def test_bad_options(tmp_path, options, cause):
    with pytest.raises(feint.FeintError, match=cause):
        feint.pack(tmp_path / "a.zip", **options)
    assert not (tmp_path / "a.zip").exists()


def test_someone_elses_archive_is_spared(tmp_path):
    zipfile.ZipFile(tmp_path / "a.zip", "w").close()
    with pytest.raises(feint.FeintError, match="--overwrite"):
        feint.pack(tmp_path / "a.zip")
