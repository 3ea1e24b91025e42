"""The commands for competitions."""

import sys
from pathlib import Path
from typing import Any

import feint

from .command import argument, command, flag
from .console import say, show_even_if_incomplete
from .options import CHAIN, EPS, GENERATOR, LABEL_BASE, MODELS, OVERWRITE, TARGETS
from .tables import print_standings

RUNNING = (
    EPS,
    argument("--time-limit", "SECONDS", "For each batch of 100 images.", type=float),
    argument("--sandbox", "auto|docker|podman|bubblewrap|none", "none runs the code unconfined."),
    flag("--gpu", "Run container_gpu, with the GPUs."),
)
NOT_RUN = 3  # the exit status


@command(
    feint.pack,
    argument("archive", "ARCHIVE.zip", "The submission to write.", type=Path),
    argument("--track", "attack|targeted_attack|defense", "The competition's track."),
    *(GENERATOR, MODELS, CHAIN),
    argument("--container", "IMAGE", "Your name for the CPU image."),
    argument("--container-gpu", "IMAGE", "Your name for the GPU image."),
    OVERWRITE,
)
def pack(archive: Path, container: str | None = None, container_gpu: str | None = None, **options: Any) -> None:
    """Write a self-contained submission."""
    cpu, gpu = feint.pack(archive, container=container, container_gpu=container_gpu, **options)
    megabytes = archive.stat().st_size / 1e6
    say(f"Wrote {archive} ({megabytes:.1f} MB). In a checkout of feint, build and publish its images:")
    # The GPU image also runs without a GPU, so it serves where one name stands for both.
    targets = {cpu: "cpu"} | ({gpu: "gpu"} if container_gpu or gpu != cpu else {})
    for image, target in targets.items():
        print(f"docker build --target {target} --tag {image} .\ndocker push {image}")
    if not (container or container_gpu):
        say("warning: the organisers cannot pull these names; give yours with --container and --container-gpu")
    elif not container_gpu:
        say("It names this image for container_gpu too, so it will use no GPU")


@command(
    feint.validate,
    argument("archive", "ARCHIVE", "A .zip, .tar or .tar.gz file, or a folder."),
    argument("--images", "DIR", "Run on these, not on generated images."),
    *RUNNING,
)
def validate(archive: str, **options: Any) -> None:
    """Check anyone's submission, with a real run."""
    result = feint.validate(archive, **options)
    if result.seconds is not None:
        say(f"Ran {result.images} images in {result.seconds:.1f} s under {result.sandbox}")
    for line in result.log.splitlines()[-15:] if result.failures else ():
        say(f"> {line}")
    for failure in result.failures:
        say(f"error: {failure}")
    if result.not_run:
        say(f"The archive and its metadata are in order, but {result.not_run}")
    if not result:
        sys.exit(1 if result.failures else NOT_RUN)
    say(f"{archive} is a valid {result.track} submission")


@command(
    feint.arena,
    argument("submissions", "SUBMISSION", "Archives or folders.", nargs="+"),
    argument("--images", "DIR", "299×299 images.", required=True),
    argument("--labels", "CSV", "The organisers' CSV, or name,label rows.", required=True),
    argument("--out", "DIR", "Gets the CSV files, the attacks' images and the logs.", required=True),
    *(TARGETS, LABEL_BASE, *RUNNING, OVERWRITE),
)
def arena(**options: Any) -> None:
    """Play every attack against every defence."""
    show_even_if_incomplete(lambda meter: feint.arena(progress=meter, **options), print_standings)
