"""feint's own entries and some simple rivals, packed for a contest."""

import logging
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

UNDEFENDED_MODEL = "resnet18.a1_in1k"


def pack_rivals(folder: Path, time_limit: float, has_targets: bool) -> list[Path]:
    """The entries that refine get half the time limit, so that a busy machine does not disqualify them."""
    from feint.submission.pack import simple_attack_files, write_archive

    from .submissions import pack

    entries: dict[str, dict[str, Any]] = {"one-pass": {}, "refined": {"time_limit": time_limit / 2}}
    if has_targets:
        entries |= {f"targeted-{name}": options | {"track": "targeted_attack"} for name, options in entries.items()}
    for name, defense in {
        "undefended": "none",
        "jpeg": "jpeg",
        "resize": "resize",
        "random-pad": "random-pad:8",
    }.items():
        entries[name] = {"track": "defense", "models": UNDEFENDED_MODEL, "defenses": defense}
    entries["default-defense"] = {"track": "defense"}
    for name in ("no-op", "noise"):
        write_archive(folder / f"{name}.zip", "attack", ("feint:cpu", "feint:gpu"), simple_attack_files(name))
    for name, options in entries.items():
        log.info("Packing %s", name)
        pack(folder / f"{name}.zip", **options)
    return [folder / f"{name}.zip" for name in ("no-op", "noise", *entries)]
