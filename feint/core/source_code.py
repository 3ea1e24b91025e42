"""feint's own modules, for a submission to carry and for the prediction cache to key on."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def source_files(*parts: str) -> dict[str, bytes]:
    """Every module at any depth under these parts of the package, or under all of it, by its name in a wheel."""
    folders = (folder for part in parts or [""] for folder in os.walk(PACKAGE / part, followlinks=True))
    paths = sorted(Path(folder, name) for folder, _, names in folders for name in names if name.endswith(".py"))
    return {f"feint/{path.relative_to(PACKAGE).as_posix()}": path.read_bytes() for path in paths}
