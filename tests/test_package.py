import ast
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PARTS = ("submission", "defenses", "training", "benchmarks")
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


def test_the_wheel_holds_every_module_and_data_file(wheel):
    files = [path for part in PARTS for path in (ROOT / part).rglob("*")]
    expected = {f"feint/{path.relative_to(ROOT)}" for path in files if path.is_file() and path.suffix != ".pyc"}
    expected |= {
        str(path.relative_to(ROOT))
        for part in ("feint", "feint/cli", "feint/models", "feint/models/loaders")
        for path in (ROOT / part).glob("*.*")
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected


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
    assert "feint.defenses.purifier" in modules and "torch" not in modules


def test_an_attack_leaves_no_telemetry_behind(photos, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    imported_by("attack", photos, tmp_path / "out", env={"HOME": str(home)})
    assert not list(home.iterdir())


def imports_of(path):
    """Absolute names, also of the imports inside functions."""
    package = ".".join(path.relative_to(ROOT).parent.parts).removeprefix("feint").strip(".")
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), f"feint.{package}".strip("."))
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", PARTS)
def test_imports_run_one_way(part):
    allowed = tuple(f"feint.{lower}." for lower in PARTS[: PARTS.index(part) + 1])
    names = {name for path in (ROOT / part).rglob("*.py") for name in imports_of(path)}
    ours = {name for name in names if name.partition(".")[0] == "feint"}
    allowed += ("feint.models.",)
    assert ours and not {name for name in ours if not name.startswith(allowed)}
    if part in ("submission", "defenses"):
        libraries = {name.partition(".")[0] for name in names - ours} - sys.stdlib_module_names
        assert libraries <= {"numpy", "PIL", "onnxruntime"}
