"""Docker and Podman, against a stand-in. No real engine runs."""

import json
import sys

import pytest
from entrants import COPY, answering, coloured_images, entrant
from paths import SUPPORT

import feint


@pytest.fixture
def engine(tmp_path, monkeypatch, bubblewrap):
    """Installs the stand-in under both names, and returns a function that lists its calls."""
    folder, script = tmp_path / "engine", SUPPORT / "engine_stand_in.py"
    folder.mkdir()
    for name in ("docker", "podman"):
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{script}" "{folder}" "$@"')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")

    def install(**changes):
        settings = {"podman": False, "cpus": 1, "cpu_quota": True, "broken": None} | changes
        (folder / "settings.json").write_text(json.dumps(settings))
        return lambda: [json.loads(line) for line in (folder / "calls").read_text().splitlines()]

    return install


@pytest.mark.parametrize(
    ("program", "settings", "expected"),
    [
        ("docker", {}, {"--cpus=1", "--gpus=all"}),
        ("docker", {"cpu_quota": False}, {"--gpus=all"}),
        ("docker", {"podman": True, "cpus": 64}, {"--cpus=3.75", "--device=nvidia.com/gpu=all"}),
        ("podman", {"podman": True, "cpu_quota": False}, {"--device=nvidia.com/gpu=all"}),
    ],
)
def test_the_command_line_fits_the_engine(engine, tmp_path, photos, caplog, program, settings, expected):
    calls = engine(**settings)
    assert feint.validate(entrant(tmp_path / "s"), images=photos, sandbox=program, gpu=True)
    run = calls()[-2]
    assert {word for word in run if word.startswith(("--cpus", "--gpus", "--device"))} == expected
    assert {"--network=none", "--pull=never", "--read-only", "--user=0:0", "--cap-drop=ALL", "x/gpu"} <= {*run}
    assert {word.partition(":")[2] for word in run if "--volume" in word} == {"/submission:ro,z", "/input_images:ro,z"}
    assert "./run.sh /input_images /output_images 16" in run[-1]
    assert ("cannot set these limits here: cpu" in caplog.text) == ("cpu_quota" in settings)


def test_a_hung_container_is_removed(engine, tmp_path, photos):
    calls = engine()
    result = feint.validate(entrant(tmp_path / "s", "sleep 60"), images=photos, sandbox="docker", time_limit=0.2)
    *_, run, removal = calls()
    assert "time limit" in result.failures[0] and removal[0] == "rm" and f"--name={removal[-1]}" in run


def test_an_engines_failure_is_not_the_submissions(engine, cli, tmp_path, photos):
    engine(broken="x/cpu")
    result = cli("validate", entrant(tmp_path / "s"), "--images", photos, "--sandbox", "docker")
    assert result.returncode == 3 and "could not be run: docker: Error response from daemon" in result.stderr


def test_an_engine_that_stops_during_a_run_is_not_the_submissions_fault(engine, tmp_path, photos):
    engine()
    result = feint.validate(entrant(tmp_path / "s", container="x/stops"), images=photos, sandbox="docker")
    assert not result.failures and "the daemon is not running" in result.not_run


@pytest.mark.parametrize("status", [125, 126, 127])
def test_a_submission_cannot_pass_its_failure_off_as_the_engines(engine, tmp_path, photos, status):
    engine()
    result = feint.validate(entrant(tmp_path / "s", f"{COPY}; exit {status}"), images=photos, sandbox="docker")
    assert result.failures == [f"it exited with status {status}"] and not result.not_run


def test_in_a_contest_nobody_gains_from_what_could_not_be_run(engine, tmp_path):
    engine(broken="x/broken")
    entries = [entrant(tmp_path / "copy"), entrant(tmp_path / "absent", container="x/absent")]
    entries += [entrant(tmp_path / name, answering(1), "defense", container=f"x/{name}") for name in ("cpu", "broken")]
    with pytest.raises(feint.FeintError, match="1 of 4 submissions could not be run; 1 of 3 turns") as raised:
        feint.arena(entries, *coloured_images(tmp_path), tmp_path / "out", sandbox="docker")
    standings = raised.value.report
    assert standings.ranking("attack") == [("copy", 4)] and standings.seconds("broken") == []
    assert [failure.kind for name in ("absent", "broken") for failure in standings.failures(name)] == ["not_run"] * 2
