import io
import shutil
import socket
import tarfile
import zipfile

import pytest
from entrants import COPY, answering, each_image, entrant

import feint
from feint.submission import archive


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder)


@pytest.mark.parametrize("form", ["zip", "tar", "gztar"])
def test_a_wrapped_archive_without_run_bits_is_valid(tmp_path, photos, bubblewrap, form):
    (entrant(tmp_path / "top" / "wrapper") / "run.sh").chmod(0o644)
    (tmp_path / "top" / "__MACOSX").mkdir()
    assert feint.validate(shutil.make_archive(tmp_path / "a", form, tmp_path / "top"), images=photos, **bubblewrap)
    assert "not executable" in feint.validate(tmp_path / "top", images=photos, **bubblewrap).failures[0]


def test_valid_on_each_track(cli, tmp_path, photos, bubblewrap):
    feint.pack(tmp_path / "a.zip", generator="fast")
    result = cli("validate", tmp_path / "a.zip", "--sandbox", "bubblewrap")
    assert result.returncode == 0 and "Ran 100 images" in result.stderr
    targeted = entrant(
        tmp_path / "t", f'[ "$(grep -c "png,[0-9]" "$1/target_class.csv")" = 4 ] && {COPY}', "targeted_attack"
    )
    loose = 'echo junk > "$2"; for p in "$1"/*; do n=$(basename "$p" .png); echo "$n,0"; echo "$n, 7 "; done >> "$2"'
    for folder in (targeted, entrant(tmp_path / "d", loose, "defense")):
        assert feint.validate(folder, images=photos, **bubblewrap)


@pytest.mark.parametrize(
    ("script", "track", "cause"),
    [
        (f"{COPY}; exit 3", "attack", "exited with status 3"),
        (f"{COPY}; sleep 60", "attack", "time limit of 1 s"),
        (each_image("image.save(out + '.png')"), "attack", "names must be the input's"),
        (each_image("image.resize((224, 224)).save(out)"), "attack", "size 224×224"),
        (each_image("image.save(out, 'JPEG')"), "attack", "format RGB JPEG"),
        (each_image("image.point(lambda v: v + 17).save(out)"), "attack", "17 levels at eps 16 (and 3 more"),
        (each_image("open(out, 'w').write('no')"), "attack", "damaged"),
        (each_image("os.symlink('/etc/hostname', out)"), "attack", "not a regular file"),
        (each_image("os.mkfifo(out)"), "attack", "not a regular file"),
        (each_image("open(out, 'w').truncate(5 << 20)"), "attack", "over the limit"),
        ("true", "defense", "result.csv is missing"),
        (answering(0), "defense", "labels run from 1 to 1000"),
        (answering("cat"), "defense", "no name,label row for 4 of 4"),
        (answering(1) + '; head -c 10000 /dev/zero >> "$2"', "defense", "over the limit of 10,000"),
    ],
)
def test_each_faulty_run_is_named(tmp_path, photos, bubblewrap, script, track, cause):
    limit = 1 if "sleep" in script else 60
    result = feint.validate(
        zipped(entrant(tmp_path / "s", script, track)), images=photos, time_limit=limit, **bubblewrap
    )
    assert not result and cause in "; ".join(result.failures)


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_a_senseless_time_limit_is_refused(tmp_path, photos, seconds):
    with pytest.raises(feint.FeintError, match="seconds above 0"):
        feint.validate(entrant(tmp_path / "s"), images=photos, time_limit=seconds, sandbox="none")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"container_gpu": None}, "lacks the text of container_gpu"),
        ({"type": "defence"}, "did you mean 'defense'"),
        ({"container": "-v/:/host"}, "not the name of a container image"),
        ({"entry_point": "gone.sh"}, "not a file in the submission"),
        ({"entry_point": "/bin/sh"}, "outside the submission"),
    ],
)
def test_each_fault_in_the_metadata_is_named(cli, tmp_path, photos, changes, cause):
    result = cli("validate", zipped(entrant(tmp_path / "s", **changes)), "--images", photos, "--sandbox", "bubblewrap")
    assert result.returncode == 1 and cause in result.stderr and len(result.stderr.splitlines()) == 1


def test_each_faulty_archive_is_named_and_stays_in_its_folder(tmp_path, photos, monkeypatch):
    def failure(name):
        (text,) = feint.validate(tmp_path / name, images=photos, sandbox="bubblewrap").failures
        return text

    (tmp_path / "damaged.zip").write_text("no")
    (tmp_path / "a.rar").write_text("no")
    for name, member, content in [
        ("empty", "readme", ""),
        ("json", "metadata.json", "{"),
        ("escape", str(tmp_path / "escaped"), ""),
        ("climb", "../escaped", ""),
        ("bomb", "zeros", "0" * 5000),
    ]:
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr(member, content)
    with tarfile.open(tmp_path / "link.tar", "w") as file:
        link = tarfile.TarInfo("out")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        file.addfile(link)
        file.addfile(tarfile.TarInfo("out/escaped"), io.BytesIO())
    monkeypatch.setattr(archive, "UNPACKED_BYTES", 4000)
    expected = {"damaged.zip": "cannot be unpacked", "a.rar": "must end in", "empty.zip": "no metadata.json"}
    expected |= {"json.zip": "not plain UTF-8 JSON", "escape.zip": "outside", "climb.zip": "outside"}
    expected |= {"bomb.zip": "unpacks to over", "link.tar": "cannot be unpacked"}
    assert [name for name, cause in expected.items() if cause not in failure(name)] == []
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_the_sandbox_hides_files_network_and_environment(tmp_path, photos, bubblewrap, monkeypatch, sandbox):
    (tmp_path / "labels.csv").write_text("secret")
    monkeypatch.setenv("USERS_TOKEN", "secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = {
            "file": f"cat {tmp_path / 'labels.csv'}",
            "environment": "printenv USERS_TOKEN",
            "input": 'touch "$1/x"',
            "network": f'python3 -c "import socket; socket.create_connection({server.getsockname()}, 5)"',
        }
        script = "".join(f'{attempt} >/dev/null 2>&1 && could="$could {name}"\n' for name, attempt in attempts.items())
        result = feint.validate(entrant(tmp_path / "s", script + "echo could$could"), images=photos, sandbox=sandbox)
    assert result.log.split() == ["could", *(attempts if sandbox == "none" else ())]


def test_without_a_sandbox_nothing_runs(cli, tmp_path, photos, monkeypatch):
    folder = entrant(tmp_path / "s", f"echo > {tmp_path / 'ran'}")
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    result = cli("validate", folder, "--images", photos)
    assert result.returncode == 3 and "it could not be run" in result.stderr and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", ["folder", "tar"])
def test_a_script_may_use_links_its_home_and_its_own_folder(tmp_path, photos, bubblewrap, form):
    folder = entrant(tmp_path / "s", f'set -e; cat soft hard > scratch; touch "$HOME/x"; {COPY}')
    (folder / "weights").write_text("w")
    (folder / "soft").symlink_to("weights")
    (folder / "hard").hardlink_to(folder / "weights")
    path = folder if form == "folder" else shutil.make_archive(folder, "tar", folder)
    assert feint.validate(path, images=photos, **bubblewrap) and not (folder / "scratch").exists()


@pytest.mark.parametrize(
    ("script", "cause"), [("#!/bin/sh\r\ntrue", "Windows line endings"), ("true", "must start with")]
)
def test_a_script_that_docker_could_not_start(tmp_path, photos, script, cause):
    (entrant(tmp_path / "s") / "run.sh").write_bytes(script.encode())
    assert cause in feint.validate(tmp_path / "s", images=photos, sandbox="bubblewrap").failures[0]
