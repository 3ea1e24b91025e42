import os
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from pictures import contents, linf, load, random_pixels, save
from PIL import Image

import feint
from feint.cli import console
from feint.core import onnx_runtime
from feint.core.files import write_whole
from feint.data.images import resize
from feint.submission.generator import find_generator


@pytest.fixture
def clean(tmp_path):
    save(tmp_path / "clean" / "a.jpg")
    save(tmp_path / "clean" / "sub" / "b.c.png", random_pixels(299, 299))
    return tmp_path / "clean"


def test_writes_png_under_the_same_stem_and_twice_alike(cli, clean, tmp_path):
    first = cli("attack", clean, tmp_path / "out")
    assert first.returncode == 0 and "cpu" in first.stderr
    written = contents(tmp_path / "out")
    assert sorted(written) == ["a.png", "sub/b.c.png"]
    assert all(data.startswith(b"\x89PNG") for data in written.values())
    assert linf(load(tmp_path / "out" / "a.png"), load(clean / "a.jpg")) <= 16
    assert cli("attack", clean, tmp_path / "out").returncode == 0
    assert contents(tmp_path / "out") == written


def test_folders_pil_images_and_arrays_agree(clean, tmp_path):
    feint.attack(clean, tmp_path / "out")
    expected, pixels = load(tmp_path / "out" / "a.png"), load(clean / "a.jpg")
    with Image.open(clean / "a.jpg") as image:
        results = [feint.attack(image), feint.attack([image])[0], feint.attack(np.stack([pixels] * 3))[2]]
    assert isinstance(results[0], Image.Image)
    assert all(linf(np.asarray(result), expected) == 0 for result in [*results, feint.attack(pixels)])


def test_a_large_photo_gets_the_pattern_at_its_own_scale(photos):
    small = load(photos / "coffee.png")
    large = resize(small, 1500, 1100)
    seen = resize(feint.attack(large), 299, 299).astype(int) - resize(large, 299, 299)
    assert np.corrcoef(seen.ravel(), (feint.attack(small).astype(int) - small).ravel())[0, 1] > 0.7


@pytest.mark.parametrize("array", [np.zeros((8, 8, 3)), np.zeros((3, 8, 8), np.uint8), np.zeros((8, 8), np.uint8)])
def test_refuses_other_arrays(array):
    with pytest.raises(feint.FeintError, match="image array must be"):
        feint.attack(array)


@pytest.mark.parametrize("history", ["plain", "eps 0", "attacked twice", "edited since", "a file added"])
def test_swapped_folders_are_never_advised_to_overwrite(tmp_path, history):
    clean, out = tmp_path / "clean", tmp_path / "out"
    save(clean / "b.png")
    feint.attack(clean, tmp_path / "first", method="noise")
    source = tmp_path / "first" if history == "attacked twice" else clean
    feint.attack(source, out, method="noise", eps=0 if history == "eps 0" else 8)
    if history == "edited since":
        save(clean / "b.png", random_pixels(seed=1))
    if history == "a file added":
        for folder in (clean, out):
            save(folder / "a.png")
    before = contents(clean)
    with pytest.raises(feint.FeintError, match="look swapped") as refusal:
        feint.attack(out, clean)
    assert "--overwrite" not in str(refusal.value) and contents(clean) == before


def test_other_tools_files_are_replaced_only_if_asked(clean, tmp_path):
    theirs = save(tmp_path / "out" / "a.png").read_bytes()
    with pytest.raises(feint.FeintError, match="--overwrite"):
        feint.attack(clean, tmp_path / "out")
    assert contents(tmp_path / "out") == {"a.png": theirs}
    assert feint.attack(clean, tmp_path / "out", overwrite=True).written == 2


def test_never_writes_over_an_input(clean):
    save(clean / "sub" / "sub" / "b.c.png")
    for source, output in ((clean, clean), (clean / "sub", clean)):
        with pytest.raises(feint.FeintError, match="input"):
            feint.attack(source, output, overwrite=True)


def test_outputs_inside_the_input_are_not_read_back(clean):
    for output in ("eps16", "eps16", "eps8"):
        assert feint.attack(clean, clean / output).written == 2


def test_resume_redoes_only_what_differs(clean, tmp_path):
    def written(**options):
        return feint.attack(clean, tmp_path / "out", resume=True, **options).written

    assert [written(), written()] == [2, 0]
    save(clean / "a.jpg", random_pixels(seed=1))
    assert written() == 1
    os.truncate(tmp_path / "out" / "a.png", 2000)
    assert written() == 1
    assert [written(eps=8), written(eps=8, generator="fast"), written(eps=8, method="noise")] == [2, 2, 2]


def test_a_damaged_image_does_not_stop_the_others(cli, clean, tmp_path):
    (clean / "0.png").write_bytes((clean / "sub" / "b.c.png").read_bytes()[:500])
    result = cli("attack", clean, tmp_path / "out")
    assert result.returncode == 1 and "0.png" in result.stderr and "Traceback" not in result.stderr
    assert sorted(contents(tmp_path / "out")) == ["a.png", "sub/b.c.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere out", "nowhere does not exist"),
        ("empty out", "empty holds no images"),
        ("twins out", "both map to a.png"),
        ("clean out --eps 0.0627", "did you mean 16"),
        ("clean out --generator broken.onnx", "broken.onnx is damaged"),
        ("clean out --generator defualt", "did you mean 'default'"),
        ("clean out --device gpu", "no device 'gpu'"),
        ("clean out --models resnet18.a1_in1k", "takes no --models"),
        ("clean out --shard 0/2", "K from 1 to N"),
        ("clean out --generator targeted", "give each image's class with --targets"),
        ("clean broken.onnx", "is not a folder"),
    ],
)
def test_bad_input_gets_one_line(cli, clean, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.onnx").write_bytes(find_generator("fast").read_bytes()[:5000])
    save(tmp_path / "twins" / "a.jpg")
    save(tmp_path / "twins" / "a.png")
    result = cli("attack", *arguments.split())
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1 and cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def parts():
        yield b"new"
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(feint.FeintError, match="No space left"):
        write_whole(tmp_path / "a", parts())
    assert contents(tmp_path) == {"a": b"old"}


@pytest.mark.skipif(onnx_runtime.CUDA in onnxruntime.get_available_providers(), reason="CUDA may work here")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_never_falls_back_silently(monkeypatch, caplog):
    model = find_generator("fast")
    with pytest.raises(feint.FeintError, match="onnxruntime-gpu is not installed"):
        onnx_runtime.cuda_session(model, "cuda", print)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [onnx_runtime.CUDA])
    with pytest.raises(feint.FeintError, match="could not load the CUDA"):
        onnx_runtime.cuda_session(model, "cuda", print)
    assert onnx_runtime.cuda_session(model, "auto", print) is None
    assert "using the CPU" in caplog.text


def test_swapped_folders_lose_nothing_even_if_both_are_stamped(clean, tmp_path):
    feint.attack(clean, tmp_path / "copies", eps=0)
    feint.attack(tmp_path / "copies", tmp_path / "out")
    with pytest.raises(feint.FeintError, match="look swapped"):
        feint.attack(tmp_path / "out", tmp_path / "copies")


def test_stamped_images_without_their_originals_are_input(clean, tmp_path):
    feint.attack(clean, tmp_path / "mixed" / "attacked")
    save(tmp_path / "mixed" / "logo.png")
    assert feint.attack(tmp_path / "mixed", tmp_path / "out").written == 3


@pytest.mark.parametrize("words", ["atack a b", "attack a", "attack a b --ep 4", "attack a b --seed x"])
def test_a_mistyped_command_gets_one_line(cli, words):
    result = cli(*words.split())
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("method", ["generator", "noise"])
def test_shards_write_what_one_run_does(photos, tmp_path, method):
    feint.attack(photos, tmp_path / "one", method=method)
    reports = [feint.attack(photos, tmp_path / "many", method=method, shard=f"{k}/3") for k in (3, 1, 2)]
    assert [report.written for report in reports] == [1, 2, 1]
    assert contents(tmp_path / "many") == contents(tmp_path / "one")


def test_a_shard_spares_what_another_is_writing(photos, tmp_path):
    partial = save(tmp_path / "out" / ".feint-0.part", format="PNG")
    feint.attack(photos, tmp_path / "out", shard="5/5")
    assert partial.exists()
    feint.attack(photos, tmp_path / "out")
    assert not partial.exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_whole_files_and_resumes(photos, tmp_path, stop):
    (tmp_path / "in").mkdir()
    for index in range(150):
        (tmp_path / "in" / f"{index}.png").symlink_to(photos / "coffee.png")
    out, command = tmp_path / "out", [sys.executable, "-m", "feint", "attack", "in", "out", "--generator", "p-atn"]
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # a background job ignores it
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, **restore) as process:
        while process.poll() is None and not any(out.glob("*.png")):
            time.sleep(0.002)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    left = len(list(out.glob("*.png")))
    assert process.returncode and (stop == signal.SIGKILL or not list(out.glob(".*")))
    report = feint.attack(tmp_path / "in", out, generator="p-atn", resume=True)
    assert (report.kept, report.written) == (left, 150 - left)
    assert len(contents(out)) == 150 and len(set(contents(out).values())) == 1


def test_a_disk_that_fills_loses_nothing(photos, tmp_path):
    feint.attack(photos, tmp_path / "out", eps=4)
    before = contents(tmp_path / "out")
    full = ["sh", "-c", 'ulimit -f 100 && exec "$@"', "sh", sys.executable, "-m", "feint"]
    result = subprocess.run([*full, "attack", photos, tmp_path / "out"], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("error: cannot write")
    assert contents(tmp_path / "out") == before


def test_progress_is_told_with_the_time_left(photos, tmp_path, monkeypatch, capsys):
    clock = iter(range(0, 1000, 20))
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with console.progress_meter() as meter:
        feint.attack(photos, tmp_path / "out", progress=meter)
    assert "2/4 (50%), 0:00:40 left: attacking" in capsys.readouterr().err


def test_swapped_folders_are_caught_when_the_originals_are_jpegs(tmp_path):
    save(tmp_path / "mine" / "cats" / "a.JPG")
    feint.attack(tmp_path / "mine", tmp_path / "out")
    with pytest.raises(feint.FeintError, match="look swapped"):
        feint.attack(tmp_path / "out", tmp_path / "mine")
