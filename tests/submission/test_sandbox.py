"""What confines a run, and what a run needs of its host."""

import platform
import subprocess
import sys

import pytest
from entrants import COPY, entrant

import feint


@pytest.fixture
def printed(tmp_path, photos, bubblewrap):
    """What a valid attack prints, if it starts with this Python code."""

    def run(code, **files):
        folder = entrant(tmp_path / "s", f"set -e; python3 code.py; {COPY}")
        for name, content in {"code.py": code.encode(), **files}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        result = feint.validate(folder, images=photos, **bubblewrap)
        assert result, result.log
        return result.log.splitlines()

    return run


def test_the_kernel_bounds_every_folder_even_for_a_deleted_file(printed):
    code = """
import errno, os, tempfile
for folder in ("/code", "/output_images", "/tmp", "/dev/shm", "/dev", "/"):
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            os.posix_fallocate(file.fileno(), 0, 2 << 30)
    except OSError as error:
        space = os.statvfs(folder)
        print(errno.errorcode[error.errno], *[space.f_bavail * space.f_frsize >> 20][: error.errno == errno.ENOSPC])
"""
    assert printed(code) == ["ENOSPC 1024"] * 4 + ["EROFS"] * 2


def test_memory_is_limited_and_address_space_is_not(printed):
    code = """
import mmap
NO_RESERVE = 0x4000
for gibibytes, access in ((1, mmap.PROT_WRITE), (25, mmap.PROT_WRITE), (100, 0)):
    try:
        mmap.mmap(-1, gibibytes << 30, mmap.MAP_PRIVATE | NO_RESERVE, access).close()
        print(gibibytes)
    except OSError:
        print("refused")
"""
    assert printed(code) == ["1", "refused", "100"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the test knows one processor's system calls")
def test_there_is_no_keyring_to_keep_things_in_and_no_new_namespace(printed):
    code = """
import ctypes
libc, ADD_KEY, THIS_THREAD, NEW_USER_NAMESPACE = ctypes.CDLL(None), 248, -1, 0x10000000
print(libc.syscall(ADD_KEY, b"user", b"note", b"1", 1, THIS_THREAD), libc.unshare(NEW_USER_NAMESPACE))
"""
    assert printed(code) == ["-1 -1"]


def test_a_large_submissions_weights_are_shared_read_only_and_the_rest_is_copied(printed, monkeypatch):
    monkeypatch.setattr("feint.submission.sandbox.job.COPIED_BYTES", 1 << 20)
    code = """
import os
for name in ("models/large", "models/odd:name", "models/small"):
    print(os.path.getsize(name), os.access(name, os.W_OK), os.path.islink(name))
open("models/new", "w").close()
"""
    files = {"models/large": bytes(2_000_000), "models/odd:name": bytes(3_000_000), "models/small": bytes(10)}
    assert printed(code, **files) == ["2000000 False False", "3000000 True False", "10 True False"]


def test_locked_folders_are_removed_without_special_rights(tmp_path, bubblewrap):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "file").touch()
    code = """
import os, sys
from feint.submission.sandbox.scratch import temporary_folder
with temporary_folder() as folder:
    os.chdir(folder)
    for _ in range(20):
        os.symlink(sys.argv[1], b"\\xff\\n")
        os.mkdir("deep")
        parent = os.open(".", os.O_RDONLY)
        os.chdir("deep")
        os.fchmod(parent, 0)
        os.close(parent)
"""
    plain_user = ["bwrap", "--dev-bind", "/", "/", "--cap-drop", "ALL", "--setenv", "TMPDIR", tmp_path]
    subprocess.run([*plain_user, sys.executable, "-c", code, tmp_path / "kept"], check=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["kept", "file"]


def test_the_commands_need_no_posix_calls(tmp_path, photos):
    code = """
import os, sys
del os.killpg, os.getuid, os.getgid
sys.modules["resource"] = None
import feint
photos, model = sys.argv[1:]
feint.pack("a.zip", generator="fast")
feint.attack(photos, "out", generator="fast")
print(len(feint.score(photos, "out", models=feint.UserModel(model, "mean", 32), defenses="none")["results"]))
print(feint.validate("s", images=photos, sandbox="none").failures)
"""
    onnx = pytest.importorskip("onnx")
    graph = "mean (float[N,3,32,32] x) => (float[N,3] y) { pooled = GlobalAveragePool(x) y = Flatten(pooled) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), tmp_path / "mean.onnx")
    entrant(tmp_path / "s")
    result = subprocess.run(
        [sys.executable, "-c", code, photos, tmp_path / "mean.onnx"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.split() == ["1", "[]"], result.stderr
