"""Which file becomes which, settled before anything is written."""

import logging
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from feint.core.errors import FeintError
from feint.core.files import check_destination_path, lies_in, not_ours

from .images import SUFFIXES, find_images, read_picture
from .png import read_stamp

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    source: Path
    output: Path
    names: dict[str, str]  # each input's name under its output's
    inputs: list[str]  # of all shards

    @property
    def shared(self) -> bool:
        return len(self.names) < len(self.inputs)


def output_name(name: str) -> str:
    """The same stem and sub-folder, as PNG. In `scan.001` the ending is part of the stem."""
    stem, dot, ending = name.rpartition(".")
    return f"{stem if dot + ending.lower() in SUFFIXES else name}.png"


def find_clean_images(folder: Path, skip: Iterable[Path] = ()) -> list[str]:
    """The images in `folder`, less any earlier attack's output folder that lies among them."""
    names = find_images(folder, skip)
    inputs = {output_name(name): name for name in names}

    def is_earlier_output(name: str) -> bool:
        """Whether it is stamped, and its path less some folders is that of an image that is not."""
        parts = name.split("/")
        paths = ("/".join(parts[:start] + parts[end:]) for start, end in combinations(range(len(parts)), 2))
        origins = [inputs[path] for path in paths if path in inputs]
        return bool(origins and read_stamp(folder / name)) and any(not read_stamp(folder / o) for o in origins)

    clean = [name for name in names if not is_earlier_output(name)]
    if len(clean) < len(names):
        log.info("Leaving out %d earlier outputs in sub-folders of %s", len(names) - len(clean), folder)
    return clean


def by_output_name(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Each image's name under the name of its output. No two may share one."""
    fold = str.casefold if sys.platform in ("darwin", "win32") else str  # as their file systems do
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(fold(output_name(name)), name)
        if other != name:
            raise FeintError(f"{folder / other} and {folder / name} both map to {output_name(name)}; rename one")
    return {output_name(name): name for name in seen.values()}


def parse_shard(shard: str) -> slice:
    """Every Nth image, from the Kth on."""
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", str(shard))
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise FeintError(f"a shard is K/N, with K from 1 to N, not {shard}")
    return slice(int(match[1]) - 1, None, int(match[2]))


def plan_outputs(source: Path, output: Path, overwrite: bool, shard: slice = slice(None)) -> Plan:
    """Refuses unless writing every output loses nothing."""
    check_destination_path(output)
    if output.exists() and not output.is_dir():
        raise FeintError(f"{output} is not a folder")
    if source.exists() and output.exists() and source.samefile(output):
        raise FeintError(f"the output folder is the input folder, {source}; choose another")
    every = find_clean_images(source, skip=[output])
    plan = dict(list(by_output_name(source, every).items())[shard])
    taken = [name for name in plan if os.path.lexists(output / name)]
    inputs = {os.path.realpath(source / name) for name in every} if taken else set()
    for name in taken:
        if os.path.realpath(output / name) in inputs:
            raise FeintError(f"{output / name} is also an input; choose another output folder")
    if not overwrite:
        foreign = [name for name in taken if read_stamp(output / name) is None]
        if sign := next(_signs_of_a_swap(source, output, plan, foreign), None):
            raise FeintError(f"{sign}, so the folders look swapped; the clean folder comes first")
        if foreign:
            raise not_ours(output / foreign[0])
    if output.is_dir() and lies_in(output, source):
        log.info("%s is the output folder, so nothing in it is attacked", output)
    return Plan(source, output, plan, every)


def _signs_of_a_swap(source: Path, output: Path, names: Mapping[str, str], foreign: Iterable[str]) -> Iterator[str]:
    """Why `output` seems to hold the originals. The `foreign` outputs exist, and have no stamp."""
    for name in foreign:
        if read_stamp(source / names[name]):
            yield f"{source / names[name]} is an attack's output and {output / name} is not"
    for name in _namesakes(output, names):
        if _made_from(made := source / names[output_name(name)], output / name):
            yield f"{made} was made from {output / name}"


def _namesakes(output: Path, names: Collection[str]) -> Iterator[str]:
    """The files in `output` that have an output's stem, whatever their format."""
    for prefix in {name[: name.rfind("/") + 1] for name in names}:
        for path in (output / prefix).iterdir() if (output / prefix).is_dir() else ():
            if output_name(prefix + path.name) in names:
                yield prefix + path.name


def _made_from(made: Path, original: Path) -> bool:
    stamp = read_stamp(made)
    try:
        return stamp is not None and stamp.get("eps") != 0 and stamp.get("input") == read_picture(original).digest()
    except FeintError:
        return False
