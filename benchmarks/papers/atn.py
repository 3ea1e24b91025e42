"""The experiments of the P-ATN / F-ATN paper, arXiv 1811.01225. Its own figures are in `paper` columns, in percent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from feint.attacks.base import Attack, Candidate, Example
from feint.attacks.noise import SignNoise
from feint.attacks.registry import build_attack
from feint.benchmarks.reports.layout import percent, with_interval
from feint.benchmarks.scoring.rates import black_box_mean
from feint.benchmarks.scoring.report import Report
from feint.core.errors import FeintError
from feint.models.catalog import ATN_VICTIMS, HELD_OUT, SOURCES, is_among
from feint.submission.generator import Generator
from feint.training.recipes.reading import Recipe, load_recipe

from .experiment_cache import ExperimentCache
from .plots import Curves, plot_curves
from .results import Table, cells, short_name, starred

SOURCE = "inception_v3.tv_in1k"
EPS = 16
TRAINED_EPS = (4, 8, 16, 32)
SWEPT_EPS = (1, 4, 8, 12, 16, 20, 24, 28, 32)


@dataclass(frozen=True)
class Scale:
    settings: Sequence[str]
    filter_settings: Sequence[str]
    images: int  # Table 4 scores half as many when reduced, and Figure 2 a quarter
    cnns: Sequence[str]
    transformers: Sequence[str]


REDUCED = Scale(
    ("steps=600", "batch_size=4", "optimizer.warmup=20"),
    ("steps=150", "batch_size=4", "optimizer.warmup=20"),
    200,
    HELD_OUT[:3],
    HELD_OUT[3:],
)
FULL = Scale((), (), 1000, ATN_VICTIMS, ())


def at_299(name: Any) -> Any:
    """The paper's CNNs see the whole image at 299 px. Transformers take no size but their own."""
    return f"{name}@299" if isinstance(name, str) and "patch" not in name else name


class Clipped(Attack):
    """A generator run at the eps that it trained at, and then clipped to a smaller one."""

    def __init__(self, generator: Generator) -> None:
        self.generator, self.identity = generator, generator.identity | {"clipped": True}

    def propose(self, example: Example, eps: int) -> Candidate:
        return self.generator(example.pixels, max(self.generator.card["eps"]))


class Atn:
    def __init__(self, cache: ExperimentCache) -> None:
        """Opens the data and the victims first, so that a missing one shows before any training."""
        self.cache, self.scale = cache, FULL if cache.full else REDUCED
        self.images, self.labels, _ = map(cache.data, ("nips17/images", "nips17/dev_dataset.csv", "photos"))
        cnns, transformers = cache.open_victims([*map(at_299, self.scale.cnns)], self.scale.transformers)
        (source,) = cache.open_models([at_299(SOURCE)])
        self.averaged = [name for name in cnns if not is_among(name, [source])]
        if not self.averaged:
            raise FeintError(f"{SOURCE} is the source; name at least one other victim")
        self.names = [source, *self.averaged, *transformers]

    def generator(self, recipe: str, *settings: str) -> Generator:
        return self.cache.generator(recipe, self.scale.settings, *settings)

    def gradient(self, method: str, sources: Sequence[str]) -> Attack:
        return build_attack(method, models=[*map(at_299, sources)], device=self.cache.device.type)

    @cached_property
    def baselines(self) -> dict[str, Attack]:
        return {name: self.gradient(name.lower(), [SOURCE]) for name in ("FGSM", "PGD", "MI-FGSM")}

    def score(self, attacks: dict[str, Attack], defenses: Sequence[str] = ("none",), part: int = 1) -> Report:
        clean = self.cache.first(self.images, self.scale.images // (1 if self.cache.full else part), "nips17")
        return self.cache.score(attacks, clean, self.names, eps=EPS, labels=self.labels, defenses=defenses)

    def rates(self, report: Report, attack: str, defense: str = "none") -> list[str]:
        """Each model's fooling rate, starred if it is white-box, then the black-box mean and its true-label error."""
        each = cells(report, attack, self.names, defense)
        mean = black_box_mean(cells(report, attack, self.averaged, defense))
        means = [with_interval(mean), percent(mean["error_rate"])] if mean else ["-", "-"]
        return [starred(row, row["fooling_rate"]) for row in each] + means

    def table(self, report: Report, first: list[str], paper: list[str], rows: list[list[str]]) -> list[Table]:
        header = [
            *first,
            *map(short_name, self.names),
            self.cache.mean_title,
            "its error",
            *(f"paper: {name}" for name in paper),
        ]
        return [Table(f"Fooling rates in %, eps {EPS}, n = {report['images']['n']}; \\* is white-box", [header, *rows])]

    def table_1(self) -> list[Table]:
        attacks = {"sign noise": SignNoise(), **self.baselines, "plain ATN": self.generator("atn")}
        for loss in "FP":
            attacks[f"{loss}-ATN, no robust"] = self.generator(f"{loss.lower()}-atn-single-no-robust")
            attacks[f"{loss}-ATN"] = self.generator(f"{loss.lower()}-atn-single")
        paper = ["- - -", "71 24 22", "99 18 14", "99 42 31", "- - -", "91 63 51", "91 69 55", "98 97 82", "97 97 90"]
        if not self.cache.full:  # shows how much of the gap is the short training
            steps = 4 * self.cache.recipe("p-atn-single", self.scale.settings).steps
            attacks["P-ATN, 4 times as long"] = self.generator("p-atn-single", f"steps={steps}")
            paper.append(paper[-1])
        report = self.score(attacks)
        rows = [[name, *self.rates(report, name), *theirs.split()] for name, theirs in zip(attacks, paper, strict=True)]
        return self.table(report, ["attack"], ["Inc-v3", "Inc-v4", "mean"], rows)

    def table_2(self) -> list[Table]:
        run = self.cache.train("filter", self.cache.data("photos"), self.scale.filter_settings)
        attacks: dict[str, Attack] = {
            "none": self.generator("p-atn-single-no-robust"),
            "random noise": self.generator("p-atn-single"),
            "pre-trained filter": self.generator("p-atn-single-filter", f"enhance.filter.run={run}"),
            "training filter": self.generator("p-atn-single-training-filter", f"enhance.filter.run={run}"),
        }
        paper = dict(zip(attacks, ["98 58 47", "97 83 80", "97 43 56", "97 59 43"], strict=True))
        # The purifier stands in for the paper's adversarially trained victims.
        defenses = ["none"] if self.cache.full else ["none", "purifier"]
        report = self.score(attacks, defenses)
        rows = [
            [
                name,
                defense,
                *self.rates(report, name, defense),
                *(paper[name] if defense == "none" else "- - -").split(),
            ]
            for defense in defenses
            for name in attacks
        ]
        return self.table(report, ["robust mode", "defence"], ["Inc-v3", "ens3", "ens4"], rows)

    def table_3(self) -> list[Table]:
        attacks = {**self.baselines, "P-ATN": self.generator("p-atn-single")}
        paper = iter(["71 28 34", "46 21 30", "99 12 18", "36 9 13", "99 38 45", "63 25 34", "97 93 95", "54 34 72"])
        report = self.score(attacks, ["none", "resize"])
        rows = [
            [name, resized, *self.rates(report, name, defense), *next(paper).split()]
            for name in attacks
            for resized, defense in (("no", "none"), ("yes", "resize"))
        ]
        return self.table(report, ["attack", "resized"], ["Inc-v3", "IncRes-v2", "Res-101"], rows)

    def table_4(self) -> list[Table]:
        if self.cache.full:
            recipe = load_recipe("p-atn-caad")
            assert isinstance(recipe, Recipe)
            attacks = {"MI-FGSM": self.gradient("mi-fgsm", [source.name for source in recipe.ensemble.models])}
            attacks |= {"F-ATN": self.generator("f-atn-caad"), "P-ATN": self.generator("p-atn-caad")}
        else:
            attacks = {"MI-FGSM": self.gradient("mi-fgsm", SOURCES)}
            attacks |= {f"{loss}-ATN, shipped": Generator(f"{loss.lower()}-atn", "cpu") for loss in "FP"}
            # Trained as in Table 1, so that the last two rows differ in their sources and γ alone.
            attacks["P-ATN"] = self.cache.generator("p-atn", [*self.scale.settings, "optimizer.learning_rate=8e-3"])
        attacks["P-ATN, Inception-v3 alone"] = self.generator("p-atn-single")
        paper = {"MI-FGSM": "95.5 94.9", "F-ATN": "97.1 96.3", "P-ATN": "99.8 99.7"}
        report = self.score(attacks, part=2)
        rows = [
            [name, *self.rates(report, name), *paper.get(name.removesuffix(", shipped"), "- -").split()]
            for name in attacks
        ]
        return self.table(report, ["attack"], [r"IncRes-v2\*", r"ens3\*"], rows)

    def figure_2(self) -> list[Table]:
        trained = {eps: Clipped(self.generator("p-atn-single", f"eps={eps}")) for eps in TRAINED_EPS}
        clean = self.cache.first(self.images, self.scale.images // (1 if self.cache.full else 4), "nips17")
        pair = [self.names[0], self.names[2 if self.cache.full and not self.cache.victims else 1]]
        curves: Curves = {}
        for eps in SWEPT_EPS:
            generator = trained[min(budget for budget in trained if budget >= eps)]
            attacks = {"P-ATN": generator, "MI-FGSM": self.baselines["MI-FGSM"], "sign noise": SignNoise()}
            report = self.cache.score(attacks, clean, pair, eps=eps, labels=None)
            for row in report["results"]:
                panel = f"{short_name(row['model'])}, {'source' if row['model'] == pair[0] else 'black-box'}"
                curves.setdefault(panel, {}).setdefault(row["attack"], {})[eps] = 100 * row["fooling_rate"]
        plot_curves(self.cache.place("atn-figure-2.png"), curves, "eps, in levels", "fooled, %")
        rows = [
            [panel, name, *(f"{rate:.0f}" for rate in curve.values())]
            for panel, lines in curves.items()
            for name, curve in lines.items()
        ]
        header = ["victim", "attack", *(f"eps {eps}" for eps in SWEPT_EPS)]
        return [Table(f"Fooling rates in %, n = {report['images']['n']}", [header, *rows])]
