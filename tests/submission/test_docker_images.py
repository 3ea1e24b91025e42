"""Builds the Dockerfile with Podman and runs packed submissions in its files, with no engine or registry.

As root on Debian 12, with podman, buildah, crun, debootstrap and bubblewrap: tests/run -m image
"""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from paths import ROOT
from pictures import linf, load

import feint
from feint.submission.archive import open_submission
from feint.submission.outputs import read_result
from feint.submission.sandbox.bubblewrap import Bubblewrap
from feint.submission.sandbox.running import Runner

pytestmark = pytest.mark.image

BASE = "localhost/feint-test-base"
# Stands in for python:3.11-slim, and installs from the wheels that are mounted for the build.
BASE_FILE = f"""FROM {BASE}-raw
RUN python3 -m venv /opt/python
ENV PATH=/opt/python/bin:/usr/bin:/bin PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
"""


def shell(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def facts(image):
    return json.loads(shell(f"podman image inspect {image}"))[0]


class InImage(Bubblewrap):
    def __init__(self, root):
        self.root = Path(root)

    def command(self, job):
        """As strict as a contest may be: there is no home."""
        command = super().command(job)
        start = command.index("--chdir")
        return [*command[:start], "--unsetenv", "HOME", *command[start:]]

    def system(self):
        folders = [path for path in self.root.iterdir() if path.name not in ("tmp", "proc", "dev")]
        options = [part for path in folders for part in ("--ro-bind-try", str(path), f"/{path.name}")]
        return [*options, "--setenv", "PATH", "/opt/python/bin:/usr/bin:/bin"]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    work = tmp_path_factory.mktemp("image")
    podman_build = "podman build --quiet --isolation chroot --pull-never --layers=false"
    if subprocess.run(["podman", "image", "exists", BASE]).returncode:
        shell(f"debootstrap --variant=minbase --include=python3,python3-venv bookworm {work}/root")
        shell(f"tar -C {work}/root -c . | podman import - {BASE}-raw")
        (work / "base").mkdir()
        (work / "base" / "Dockerfile").write_text(BASE_FILE)
        shell(f"{podman_build} --tag {BASE} {work}/base")

    @contextmanager
    def built(target):
        image, pins = f"localhost/feint-test:{target}", ROOT / "docker" / f"{target}.txt"
        download = f"{sys.executable} -m pip download --quiet --no-deps --dest {work}/wheels"
        shell(f"{download} --requirement {pins} setuptools")
        shell(f"{podman_build} -v {work}/wheels:/wheels:ro --build-arg BASE={BASE} --target {target} -t {image} {ROOT}")
        container = shell(f"buildah from --pull-never {image}")
        try:
            assert not facts(image)["Config"].get("Entrypoint")
            yield InImage(shell(f"buildah mount {container}")), facts(image)["Size"] - facts(BASE)["Size"]
        finally:
            shell(f"buildah rm {container} && podman rmi {image}")

    return built


def attack_in(sandbox, photos, tmp_path):
    images = {path.name: load(path) for path in photos.iterdir()}
    feint.pack(tmp_path / "a.zip")
    with open_submission(tmp_path / "a.zip") as packed, Runner(packed, sandbox, 16, 500).run(images, {}) as run:
        assert not run.failure
        assert all(linf(load(run.output / name), feint.attack(pixels)) <= 1 for name, pixels in images.items())
        return run.log


def test_the_cpu_image_is_small_and_runs_both_tracks(build, resnet18, photos, tmp_path):
    feint.pack(tmp_path / "d.zip", track="defense", models=resnet18)
    images = {path.name: load(path) for path in photos.iterdir()}
    with build("cpu") as (sandbox, size):
        print(f"the CPU image adds {size / 1e6:.0f} MB")
        assert size <= 200e6 and not list(sandbox.root.glob("opt/python/lib/*/site-packages/torch"))
        attack_in(sandbox, photos, tmp_path)
        with open_submission(tmp_path / "d.zip") as packed, Runner(packed, sandbox, 16, 500).run(images, {}) as run:
            assert read_result(run.output, images) == feint.defend(photos, tmp_path / "r.csv", models=resnet18)
        plain = ["--ro-bind", photos, "/in", "sh", "-c", "pip check && feint attack /in /tmp/out && ls /tmp/out"]
        assert "coffee.png" in subprocess.run([*sandbox.prefix(), *plain], capture_output=True, text=True).stdout


def test_the_gpu_image_runs_without_a_gpu(build, photos, tmp_path):
    with build("gpu") as (sandbox, size):
        log = attack_in(sandbox, photos, tmp_path)
        print(f"the GPU image adds {size / 1e6:.0f} MB", log)
        assert "carrying on with the CPU" in log
