"""Small submissions, as other people might write them."""

import json

import numpy as np
from pictures import save

COPY = 'cp "$1"/*.png "$2"'
# 1,500 folders deep, which is past both Python's recursion limit and the longest path.
NEST = """python3 -Sc "import os; [(os.mkdir('deep'), os.chdir('deep')) for _ in range(1500)]" """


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


def coloured_images(folder):
    """Write `images` and `labels.csv`: for each colour, a faint image that eps 16 can turn, and a strong one."""
    rows = ["ImageId,TrueLabel,TargetClass"]
    for channel, colour in enumerate(("red", "green", "blue")):
        for lead in (10, 100):
            pixel = np.uint8(100 + lead * np.eye(3)[channel])
            save(folder / "images" / f"{colour}{lead}.png", np.tile(pixel, (299, 299, 1)))
            rows.append(f"{colour}{lead},{channel + 1},{2 if colour == 'red' else 1}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "images", folder / "labels.csv"
