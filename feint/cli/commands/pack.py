"""`feint pack`."""

from pathlib import Path
from typing import Any

import feint
from feint.cli import options
from feint.cli.command import argument, command
from feint.cli.console import say


@command(
    [feint.pack],
    *(argument("archive", "ARCHIVE.zip", type=Path), argument("--track", "attack|targeted_attack|defense")),
    *(options.GENERATOR, options.TIME_LIMIT, options.MODELS, options.CHAIN),
    *(argument("--container", "IMAGE"), argument("--container-gpu", "IMAGE"), options.OVERWRITE),
)
def run(archive: Path, container: str | None = None, container_gpu: str | None = None, **typed: Any) -> None:
    cpu, gpu = feint.pack(archive, container=container, container_gpu=container_gpu, **typed)
    megabytes = archive.stat().st_size / 1e6
    say(f"Wrote {archive} ({megabytes:.1f} MB). In a checkout of feint, build and publish its images:")
    # The GPU image also runs without a GPU, so it serves where one name stands for both.
    targets = {cpu: "cpu"} | ({gpu: "gpu"} if container_gpu or gpu != cpu else {})
    if "time_limit" in typed:  # one image serves both
        targets = dict.fromkeys(targets, "torch")
    for image, target in targets.items():
        print(f"docker build --target {target} --tag {image} .\ndocker push {image}")
    if not (container or container_gpu):
        say("warning: the organisers cannot pull these names; give yours with --container and --container-gpu")
    elif not container_gpu and "time_limit" not in typed:
        say("It names this image for container_gpu too, so it will use no GPU")
