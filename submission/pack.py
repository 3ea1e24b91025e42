"""Writing a submission: the same bytes for the same contents, with the code that `feint` itself runs."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path

from feint.core import formats
from feint.core.errors import FeintError
from feint.core.files import check_destination_file, not_ours, write_whole
from feint.core.source_code import source_files
from feint.data.classes import IMAGENET_CLASSES
from feint.models.network_file import float_twin

from .contract import check_image_name
from .generator import Generator

Files = dict[str, bytes]

MARK = b"feint_pack %d" % formats.ARCHIVE  # the zip's comment
SCRIPT = """#!/bin/sh
# Needs Python 3.11 or newer, with numpy, pillow and onnxruntime; an entry that refines also torch and timm.
here="$(cd "$(dirname "$0")" && pwd)"
PYTHONPATH="$here${{PYTHONPATH:+:$PYTHONPATH}}" exec python3 -B -P -m feint.submission.{entry} "$here" "$@"
"""


def check_destination(archive: Path, images: tuple[str, str], overwrite: bool) -> None:
    for image in images:
        check_image_name(image)
    if archive.suffix != ".zip":
        raise FeintError(f"the archive's name must end in .zip, and {archive} does not")
    check_destination_file(archive)
    if archive.exists() and not overwrite:
        with archive.open("rb") as file:
            file.seek(max(0, archive.stat().st_size - len(MARK)))
            if file.read() != MARK:
                raise not_ours(archive)


def runner_files(entry: str) -> Files:
    """The parts of feint that an entry may import, and a script that starts this one."""
    modules = source_files("core", "data", "models", "defenses", "attacks", "submission")
    return modules | {"feint/__init__.py": b"", "run.sh": SCRIPT.format(entry=entry).encode()}


def attack_files(generator: str, targeted: bool) -> Files:
    loaded = Generator(generator, "cpu")
    if targeted and not loaded.needs_targets:
        raise FeintError(f"the targeted track needs a class-conditioned generator, and {generator} is not one")
    if loaded.needs_targets and not targeted:
        raise FeintError(f"{generator} needs targets; pack it with --track targeted_attack")
    if targeted and (known := len(loaded.targets)) < IMAGENET_CLASSES:
        raise FeintError(f"the organisers draw on {IMAGENET_CLASSES} classes, and {generator} was trained for {known}")
    networks = {"generator.onnx": loaded.network, "generator.float.onnx": float_twin(loaded.network)}  # for a GPU
    return runner_files("run_attack") | {name: each.path.read_bytes() for name, each in networks.items() if each}


def simple_attack_files(name: str) -> Files:
    """Rivals to measure others by: `no-op` copies its input, and `noise` adds random signs."""
    return {"run.sh": b'#!/bin/sh\ncp "$1"/*.png "$2"\n'} if name == "no-op" else runner_files("run_attack")


def write_archive(archive: Path, track: str, images: tuple[str, str], files: Mapping[str, bytes]) -> None:
    metadata = {"type": track, "container": images[0], "container_gpu": images[1], "entry_point": "run.sh"}
    content = io.BytesIO()
    # Stored, because weights hardly shrink and zlib's output differs between its versions.
    with zipfile.ZipFile(content, "w") as packed:
        for name, data in sorted({**files, "metadata.json": json.dumps(metadata, indent=2).encode()}.items()):
            member = zipfile.ZipInfo(name)  # dated 1980
            member.create_system, member.external_attr = 3, (0o100755 if name == "run.sh" else 0o100644) << 16
            packed.writestr(member, data)
        packed.comment = MARK
    write_whole(archive, [content.getvalue()], durable=True)
