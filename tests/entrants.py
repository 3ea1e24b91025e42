"""Small submissions, as other people might write them."""

import json

COPY = 'cp "$1"/*.png "$2"'


def entrant(folder, script=COPY, track="attack", **changes):
    folder.mkdir(parents=True)
    metadata = {"type": track, "container": "x/cpu", "container_gpu": "x/gpu", "entry_point": "run.sh"} | changes
    (folder / "metadata.json").write_text(json.dumps({key: value for key, value in metadata.items() if value}))
    (folder / "run.sh").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "run.sh").chmod(0o755)
    return folder


def each_image(statement):
    """A script that runs Python on each `image`, with its `name`, and the output path `out`."""
    return f"""python3 - "$@" <<'END'
import os, sys
from PIL import Image
for name in sorted(n for n in os.listdir(sys.argv[1]) if n.endswith(".png")):
    image, out = Image.open(f"{{sys.argv[1]}}/{{name}}"), f"{{sys.argv[2]}}/{{name}}"
    {statement}
END"""


def answering(label):
    return f'for path in "$1"/*.png; do echo "$(basename "$path"),{label}"; done > "$2"'
