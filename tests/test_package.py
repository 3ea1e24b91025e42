import inspect
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from paths import ROOT

import feint
from feint.cli import COMMANDS, load_command
from feint.cli.command import argument_texts
from feint.core.errors import Incomplete
from feint.core.source_code import source_files

SPY = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from feint.cli import main
main()
"""


def imported_by(*arguments, **options):
    result = subprocess.run(
        [sys.executable, "-c", SPY, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr
    return set(result.stderr.split())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(
        ROOT, folder / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "runs")
    )
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, folder / "source"]
    subprocess.run(command, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_module_and_data_file_and_no_speed_benchmarks_or_results(wheel):
    files = (Path(folder, name) for folder, _, names in os.walk(ROOT / "feint", followlinks=True) for name in names)
    expected = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    expected = {
        name for name in expected if not name.startswith(("feint/benchmarks/speed/", "feint/benchmarks/results/"))
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected
    assert wheel.name.split("-")[1] == feint.__version__


def test_the_wheel_attacks_outside_the_checkout_without_torch(wheel, photos, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    (tmp_path / "site" / "feint" / "submission" / "generators" / "fast.onnx").rename(
        tmp_path / "site" / "feint" / "submission" / "generators" / "only-here.onnx"
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    modules = imported_by("attack", photos, "out", "--generator", "only-here", **options)
    assert "onnxruntime" in modules and not modules & {"torch", "onnx", "huggingface_hub"}
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_help_is_light():
    modules = imported_by("--help")
    assert "argparse" in modules and not modules & {"torch", "onnxruntime", "numpy"}


def test_defences_need_no_torch():
    modules = imported_by("list", "defenses")
    assert "feint.defenses.registry" in modules and "torch" not in modules


def test_an_attack_leaves_no_telemetry_behind(photos, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    imported_by("attack", photos, tmp_path / "out", env={"HOME": str(home)})
    assert not list(home.iterdir())


def test_an_archive_and_the_cache_find_modules_at_any_depth(tmp_path):
    feint.pack(tmp_path / "a.zip", generator="fast")
    assert "feint/models/loaders/onnx_file.py" in zipfile.ZipFile(tmp_path / "a.zip").namelist()
    assert {"feint/benchmarks/scoring/cache.py", "feint/training/engine/loop.py"} < source_files().keys()


def test_no_folder_grows_into_a_pile():
    sizes = Counter(name.rpartition("/")[0] for name in source_files() if not name.endswith("__init__.py"))
    assert max(sizes.values()) <= 16, sizes.most_common(1)


@pytest.mark.parametrize("name", [name for name in feint.__all__ if name != "FeintError"])
def test_each_public_argument_is_documented(name):
    thing = getattr(feint, name)
    wanted = {key for key, each in inspect.signature(thing).parameters.items() if each.kind != each.VAR_KEYWORD}
    assert argument_texts(thing).keys() == wanted


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_function_and_help_for_each_option(name):
    command = load_command(name)
    assert command.api[0] is getattr(feint, "available" if name == "list" else name)
    assert all(action.help.partition("Default")[0].strip() for action in command.parser(name)._actions)


def test_the_version(cli):
    assert cli("--version").stdout == f"feint {feint.__version__}\n"


def test_errors_pickle_with_their_report():
    copy = pickle.loads(pickle.dumps(Incomplete("half done", {"written": 3})))
    assert (str(copy), copy.report) == ("half done", {"written": 3})
