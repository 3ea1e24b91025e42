"""The commands for competitions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import feint

from ..submission.contest.contract import SECONDS_A_BATCH
from .console import print_standings, say, show_even_if_incomplete
from .options import Chain, Eps, GeneratorName, LabelBase, Models, Overwrite, Targets, joined

Gpu = Annotated[bool, Option("--gpu", help="Run container_gpu, with the GPUs.")]
Sandbox = Annotated[str, Option(metavar="auto|docker|podman|bubblewrap|none", help="none runs the code unconfined.")]
TimeLimit = Annotated[float, Option(metavar="SECONDS", min=0, help="For each batch of 100 images.")]

NOT_RUN = 3  # the exit status


def pack(
    archive: Annotated[Path, Argument(metavar="ARCHIVE.zip", help="The submission to write.")],
    track: Annotated[str, Option(metavar="attack|targeted_attack|defense")] = "attack",
    generator: GeneratorName = None,
    models: Models = None,
    defenses: Chain = None,
    container: Annotated[str | None, Option(metavar="IMAGE", help="Your name for the CPU image.")] = None,
    container_gpu: Annotated[str | None, Option(metavar="IMAGE", help="Your name for the GPU image.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a self-contained submission."""
    cpu, gpu = feint.pack(
        archive, track=track, generator=generator, models=joined(models), defenses=joined(defenses),
        container=container, container_gpu=container_gpu, overwrite=overwrite,
    )  # fmt: skip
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


def validate(
    archive: Annotated[Path, Argument(metavar="ARCHIVE", help="A .zip, .tar or .tar.gz file, or a folder.")],
    images: Annotated[Path | None, Option(metavar="DIR", help="Run on these, not on generated images.")] = None,
    eps: Eps = "16",
    time_limit: TimeLimit = SECONDS_A_BATCH,
    sandbox: Sandbox = "auto",
    gpu: Gpu = False,
) -> None:
    """Check anyone's submission, with a real run."""
    result = feint.validate(archive, images=images, eps=eps, time_limit=time_limit, sandbox=sandbox, gpu=gpu)
    if result.seconds is not None:
        say(f"Ran {result.images} images in {result.seconds:.1f} s under {result.sandbox}")
    for line in result.log.splitlines()[-15:] if result.failures else ():
        say(f"> {line}")
    for failure in result.failures:
        say(f"error: {failure}")
    if result.not_run:
        say(f"The archive and its metadata are in order, but {result.not_run}")
    if not result:
        raise Exit(1 if result.failures else NOT_RUN)
    say(f"{archive} is a valid {result.track} submission")


def arena(
    submissions: Annotated[list[Path], Argument(metavar="SUBMISSION...", help="Archives or folders.")],
    images: Annotated[Path, Option(metavar="DIR", help="299×299 images.")],
    labels: Annotated[Path, Option(metavar="CSV", help="The organisers' CSV, or name,label rows.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets the CSV files, the attacks' images and the logs.")],
    targets: Targets = None,
    label_base: LabelBase = None,
    eps: Eps = "16",
    time_limit: TimeLimit = SECONDS_A_BATCH,
    sandbox: Sandbox = "auto",
    gpu: Gpu = False,
    overwrite: Overwrite = False,
) -> None:
    """Play every attack against every defence."""
    show_even_if_incomplete(
        lambda meter: feint.arena(
            submissions, images, labels, out, targets=targets, label_base=label_base, eps=eps,
            time_limit=time_limit, sandbox=sandbox, gpu=gpu, overwrite=overwrite, progress=meter,
        ),
        print_standings,
    )  # fmt: skip
