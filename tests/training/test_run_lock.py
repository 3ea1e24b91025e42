"""One run at a time in a run folder."""

import errno
import subprocess
import sys
from contextlib import contextmanager

import filelock
import pytest
from launching import GENERATOR, MODEL, SURROGATE, arguments, torchrun
from pictures import contents

import feint
from feint.training.engine.checkpoint import Checkpoint
from feint.training.engine.run_folder import LOCK

SHORT = ["steps=1", "batch_size=2"]
HOLD = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"


def train(images, run, **options):
    feint.train("f-atn", images, run, settings=[*GENERATOR, *SHORT], models=MODEL, **options)


@contextmanager
def held_until_killed(run):
    run.mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", HOLD, run / LOCK], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as it:
        assert it.stdout.readline()
        yield
        it.kill()


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    ("recipe", "settings", "models", "last"),
    [("f-atn", GENERATOR, MODEL, ""), ("apr-rotation", SURROGATE, None, "group-0002")],
    ids=["generator", "groups"],
)
def test_a_second_run_into_one_folder_is_refused(colours, tmp_path, recipe, settings, models, last, resume):
    run, refusals = tmp_path / "run", []
    options = {"settings": [*settings, *SHORT], "models": models}

    def start_another(done, total, note):
        if note.startswith("training") or not last:  # images are sorted into groups before the folder is taken
            with pytest.raises(feint.FeintError, match="run is in use by another run") as refusal:
                feint.train(recipe, colours, run, resume=resume, **options)
            refusals.append(refusal)

    feint.train(recipe, colours, run, progress=start_another, **options)
    assert refusals and Checkpoint.load(run / last).step == 1


def test_a_team_is_refused_too_and_a_kill_frees_the_folder(colours, tmp_path):
    with held_until_killed(tmp_path / "run"):
        result = torchrun(*arguments("f-atn", colours, tmp_path / "run", [*GENERATOR, *SHORT], MODEL))
    assert result.returncode and "is in use by another run" in result.stderr
    train(colours, tmp_path / "run")
    assert Checkpoint.load(tmp_path / "run").step == 1


def test_a_run_that_cannot_start_leaves_no_lock(colours, tmp_path):
    before = contents(colours)
    with pytest.raises(feint.FeintError, match="not a run folder"):
        train(colours, colours)
    with pytest.raises(feint.FeintError, match="missing"):
        feint.train("f-atn", colours, tmp_path / "run", models=f"{MODEL}_missing")
    assert contents(colours) == before and not (tmp_path / "run").exists()


def test_a_file_system_without_locks_gets_a_warning(colours, tmp_path, monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    train(colours, tmp_path / "run")
    assert "No locks available" in caplog.text and Checkpoint.load(tmp_path / "run").step == 1
