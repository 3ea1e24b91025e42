"""The experiments of the APR paper (Malik et al., 2022). Its own figures are in `paper` columns, in percent."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

from feint.attacks.base import Attack
from feint.attacks.gradient.apr import SurrogateAttack
from feint.attacks.noise import SignNoise
from feint.benchmarks.reports.layout import METRICS, percent
from feint.benchmarks.scoring.rates import black_box_mean
from feint.benchmarks.scoring.report import Report, figure
from feint.benchmarks.tasks.segmentation import sequence_of
from feint.core.torch_runtime import fastest_dtype
from feint.data.folders import find_clean_images
from feint.models.catalog import APR_CNNS, APR_TRANSFORMERS, HELD_OUT
from feint.submission.generator import Generator
from feint.training.apr.surrogates import StoredSurrogates
from feint.training.apr.trainer import TRANSFORMS

from .apr_pictures import draw_pictures
from .experiment_cache import ExperimentCache
from .results import Table, cells, short_name, starred

EPS = 25  # the paper's 0.1
BASELINE = "adversary=false"
TRAININGS = {"baseline": (BASELINE,), "APR": ()}
DOMAINS = ("photos", "paintings", "cartoons")  # for the paper's COCO, paintings and comics


@dataclass(frozen=True)
class Scale:
    settings: Sequence[str]
    generator_settings: Sequence[str]
    attack_steps: int
    images: int
    frames: int  # of each video
    lengths: Sequence[float]  # times the recipe's steps, in the ablation
    sizes: Sequence[int]  # images for each surrogate, in the ablation
    ablated_modes: Sequence[str]
    cnns: Sequence[str]
    transformers: Sequence[str]


REDUCED = Scale(
    settings=("steps=3000", "batch_size=4", "surrogate.side=56", "surrogate.width=16"),
    generator_settings=("steps=600", "batch_size=4", "optimizer.warmup=20"),
    attack_steps=21,
    images=60,
    frames=8,
    lengths=(1 / 6, 3),
    sizes=(2,),
    ablated_modes=("rotation",),
    cnns=("inception_v3.tv_in1k", "densenet121.tv_in1k", "mobilenetv2_100.ra_in1k", "resnet18.a1_in1k"),
    transformers=APR_TRANSFORMERS[:1],
)
FULL = Scale(
    (), (), 300, 5000, 1000, (0.25, 0.5, 5), (2, 10, 40), ("rotation", "jigsaw", "prototypical"),
    APR_CNNS, APR_TRANSFORMERS,
)  # fmt: skip


class Apr:
    def __init__(self, cache: ExperimentCache) -> None:
        self.cache, self.scale = cache, FULL if cache.full else REDUCED

    def size(self, mode: str) -> list[str]:
        small = ("batch_size=2", "surrogate.decoders=4") if mode == "prototypical" and not self.cache.full else ()
        return [*self.scale.settings, *small]

    def surrogate(self, mode: str, images: Path, *variant: str) -> Path:
        return self.cache.train(f"apr-{mode}", images, self.size(mode), *variant)

    def cross_domain_surrogate(self, mode: str, domain: str, *variant: str) -> Path:
        images = self.cache.data(domain)
        epochs = ["batch_size=64", f"steps={math.ceil(50 * len(find_clean_images(images)) / 64)}"]
        size = epochs if self.cache.full else self.size(mode)
        return self.cache.train(f"apr-{mode}", images, size, "surrogate.group=false", *variant)

    def ablated_surrogate(self, mode: str, *settings: str, size: int = 20) -> Path:
        """When reduced, one surrogate from the first images attacks them all."""
        images = self.few_shot_images()
        if not self.cache.full:
            images = self.cache.copy(images, find_clean_images(images)[:size], "fewshot")
        return self.surrogate(mode, images, f"surrogate.group={size}", *settings)

    def attack(self, run: Path, steps: int | None = None) -> Attack:
        device = self.cache.device
        return SurrogateAttack(StoredSurrogates(run, device, fastest_dtype(device)), steps or self.scale.attack_steps)

    def few_shot_images(self) -> Path:
        return self.cache.first(self.cache.data("fewshot"), self.scale.images, "fewshot")

    def nips_images(self) -> tuple[Path, Path]:
        images, labels = map(self.cache.data, ("nips17/images", "nips17/dev_dataset.csv"))
        return self.cache.first(images, self.scale.images, "nips17"), labels

    def victims(self) -> tuple[list[str], list[str]]:
        """Opened before any training, so that a missing one shows early."""
        return self.cache.open_victims(self.scale.cnns, self.scale.transformers)

    def accuracies(
        self, attacks: dict[str, Attack], images: Path, labels: Path, paper: dict[str, str], eps: int = EPS
    ) -> Table:
        cnns, transformers = self.victims()
        attacks = {"sign noise": SignNoise(), **attacks}
        report = self.cache.score(attacks, images, cnns + transformers, eps=eps, labels=labels)
        rows = _accuracy_rows(report, list(attacks), cnns, transformers, "none")
        header = ["attack", *map(short_name, cnns + transformers), self.cache.mean_title, "paper: CNN mean"]
        title = f"Top-1 accuracy in %, eps {eps}, n = {report['images']['n']}; lower is stronger"
        return Table(title, [header, *([*row, paper.get(row[0], "-")] for row in rows)])

    def few_shot(self) -> list[Table]:
        images, _ = self.few_shot_images(), self.victims()
        attacks = {"naive": self.attack(self.surrogate("naive", images))}
        for mode in ("jigsaw", "rotation", "prototypical"):
            for name, settings in TRAININGS.items():
                attacks[f"{mode}, {name}"] = self.attack(self.surrogate(mode, images, *settings))
        paper = {EPS: "- 43.7 24.8 43.3 26.9 29.3 22.8", 20: "- 52.1 39.1 51.4 40.4 41.1 35.9"}  # 20 is its 0.08
        return [
            self.accuracies(attacks, images, images, dict(zip(attacks, theirs.split(), strict=True)), eps)
            for eps, theirs in paper.items()
        ]

    def cross_domain_attacks(self, domains: Sequence[str], modes: Collection[str]) -> dict[str, Attack]:
        runs = {
            f"{domain}, {mode}, {name}": self.cross_domain_surrogate(mode, domain, *variant)
            for domain in domains
            for mode in modes
            for name, variant in TRAININGS.items()
        }
        runs |= {f"20 paintings, rotation, {name}": self.few_paintings(*variant) for name, variant in TRAININGS.items()}
        return {name: self.attack(run) for name, run in runs.items()}

    def few_paintings(self, *variant: str) -> Path:
        """Beyond the paper: another domain, but few enough images for a short run to learn them."""
        source = self.cache.data("paintings")
        images = self.cache.copy(source, find_clean_images(source)[:20], "paintings")
        return self.surrogate("rotation", images, "surrogate.group=false", *variant)

    def generators_source(self) -> Path:
        return self.cross_domain_surrogate("rotation", "paintings") if self.cache.full else self.few_paintings()

    def cross_domain(self) -> list[Table]:
        (images, labels), _ = self.nips_images(), self.victims()
        paper = _by_domain("28.6 23.3 43.9 31.3", "27.8 17.8 44.1 33.4", "58.4 24.2 67.7 41.5")
        return [self.accuracies(self.cross_domain_attacks(DOMAINS, TRANSFORMS), images, labels, paper)]

    def detection(self) -> list[Table]:
        images = self.cache.first(self.cache.data("coco/images"), self.scale.images, "coco")
        paper = _by_domain("19.3 14.6 24.7 14.5", "17.2 11.9 24.1 14.0", "34.3 13.3 38.0 20.8") | {"none": "39.7"}
        return self.task("detection", images, self.cache.data("coco/instances.json"), paper)

    def segmentation(self) -> list[Table]:
        source, count = self.cache.data("davis/JPEGImages/480p"), self.cache.limit or self.scale.frames
        names = [
            name for _, frames in groupby(find_clean_images(source), sequence_of) for name in islice(frames, count)
        ]
        paper = _by_domain("53.2 48.9 53.9 46.6", "52.6 46.9 53.2 48.5", "57.8 47.8 58.3 51.7") | {"none": "61.8"}
        return self.task(
            "segmentation", self.cache.copy(source, names, "davis"), self.cache.data("davis/Annotations/480p"), paper
        )

    def task(self, task: str, images: Path, labels: Path, paper: dict[str, str]) -> list[Table]:
        chosen = (DOMAINS, TRANSFORMS) if self.cache.full else (("paintings",), ("rotation",))
        attacks = {"sign noise": SignNoise(), **self.cross_domain_attacks(*chosen)}
        attacks |= {"APR generator": self.one_pass(), "default generator": Generator("default", "cpu")}
        results = self.cache.score_task(task, attacks, images, labels, EPS)["results"]
        key, title, _ = METRICS[task]
        rows = [
            ["none", percent(figure(results[0], f"clean_{key}"))],
            *([row["attack"], starred(row, figure(row, key))] for row in results),
        ]
        title = f"{title} in % of {results[0]['model']}, eps {EPS}, n = {results[0]['n']}; \\* is white-box"
        return [Table(title, [["attack", "here", "paper"], *([*row, paper.get(row[0], "-")] for row in rows)])]

    def one_pass(self) -> Generator:
        source = json.dumps(f"apr:{self.generators_source()}")
        return self.cache.generator("apr-generator", self.scale.generator_settings, f"ensemble.models.0.name={source}")

    def generator(self) -> list[Table]:
        """Beyond the paper, on the models that the default generator has never seen."""
        (images, labels), (cnns, transformers) = self.nips_images(), self.cache.open_victims(HELD_OUT[:3], HELD_OUT[3:])
        run = self.generators_source()
        attacks = {f"APR, {steps} steps": self.attack(run, steps) for steps in (self.scale.attack_steps, 300)}
        attacks = {"sign noise": SignNoise(), **attacks, "APR generator": self.one_pass()}
        attacks["default generator"] = Generator("default", "cpu")
        defenses = ["none", "purifier"]
        report = self.cache.score(attacks, images, cnns + transformers, eps=EPS, labels=labels, defenses=defenses)
        rows = [[d, *row] for d in defenses for row in _accuracy_rows(report, list(attacks), cnns, transformers, d)]
        header = ["defence", "attack", *map(short_name, cnns + transformers), self.cache.mean_title]
        return [Table(f"Top-1 accuracy in %, eps {EPS}, n = {report['images']['n']}", [header, *rows])]

    def ablations(self) -> list[Table]:
        images, _ = self.few_shot_images(), self.victims()
        theirs = {
            "rotation": "43.3 26.9 27.9 34.0 29.6",
            "jigsaw": "43.7 24.8 27.8 35.9 27.1",
            "prototypical": "29.3 22.8 22.3 24.0 24.0",
        }
        tables = []
        for mode in self.scale.ablated_modes:
            changes = {**TRAININGS, **{f"APR, training eps {eps}": (f"adversary.eps={eps}",) for eps in (4, 8)}}
            changes["APR, no feature loss"] = ("adversary.feature_weight=0",)
            paper = dict(zip(changes, theirs[mode].split(), strict=True))
            changes["APR, training eps 4 in 3 inner steps"] = ("adversary.eps=4", "adversary.steps=3")
            usual = self.cache.recipe(f"apr-{mode}", self.size(mode)).steps
            for steps in (max(1, round(usual * times)) for times in self.scale.lengths):
                changes |= {f"{name}, {steps} steps": (*each, f"steps={steps}") for name, each in TRAININGS.items()}
            attacks = {name: self.attack(self.ablated_surrogate(mode, *each)) for name, each in changes.items()}
            for size in self.scale.sizes:
                for name, each in TRAININGS.items():
                    attacks[f"{name}, {size} images"] = self.attack(self.ablated_surrogate(mode, *each, size=size))
            table = self.accuracies(attacks, images, images, paper)
            tables.append(Table(f"{mode.capitalize()}. {table.title}", table.rows))
        return tables

    def pictures(self) -> list[Table]:
        runs = {name: self.ablated_surrogate("rotation", *settings) for name, settings in TRAININGS.items()}
        runs["naive"] = self.ablated_surrogate("naive")
        runs |= {f"APR, eps {eps}": self.ablated_surrogate("rotation", f"adversary.eps={eps}") for eps in (4, 8)}
        runs["APR, eps 4 in 3 steps"] = self.ablated_surrogate("rotation", "adversary.eps=4", "adversary.steps=3")
        attacks = {name: self.attack(runs[name]) for name in TRAININGS}
        return [draw_pictures(self.cache, runs, attacks, self.few_shot_images(), EPS)]


def _by_domain(*figures: str) -> dict[str, str]:
    names = [f"{domain}, {mode}, {name}" for domain in DOMAINS for mode in TRANSFORMS for name in TRAININGS]
    return dict(zip(names, " ".join(figures).split(), strict=True))


def _accuracy_rows(
    report: Report, attacks: list[str], cnns: list[str], others: list[str], defense: str
) -> list[list[str]]:
    """The clean images' row, and then each attack's."""
    first = cells(report, attacks[0], cnns + others, defense)
    clean_mean = sum(row["clean_accuracy"] for row in first[: len(cnns)]) / len(cnns)
    rows = [["none", *(percent(row["clean_accuracy"]) for row in first), percent(clean_mean)]]
    for attack in attacks:
        each = cells(report, attack, cnns + others, defense)
        mean = black_box_mean(each[: len(cnns)])
        summary = "-"
        if mean:
            high, low = (100 * (1 - end) for end in figure(mean, "error_rate_interval"))
            summary = f"{percent(1 - mean['error_rate'])} ({low:.0f}-{high:.0f})"
        rows.append([attack, *(starred(row, 1 - row["error_rate"]) for row in each), summary])
    return rows
