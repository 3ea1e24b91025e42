"""Draw strength against time: python -m feint.benchmarks.results.plot docs/refinement.png"""

import sys

from matplotlib.figure import Figure

from .tables import HITS, load, pick

STYLES = {"feint": "o-", "DI-FGSM": "s"}
LONGEST = 5  # seconds an image, of the entries in refined-*.json


def draw(path: str) -> None:
    measured = load("speed-refinement")["refinement"]
    cases = list(dict.fromkeys((row["eps"], row["targeted"]) for row in measured["results"]))
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    for axes, (eps, aimed) in zip(figure.subplots(1, len(cases), sharey=True), cases, strict=True):
        (longest,) = load(f"refined-{'targeted' if aimed else eps}")["means"]
        for tool, style in STYLES.items():
            rows = pick(measured["results"], eps=eps, targeted=aimed, tool=tool)
            points = [(row["seconds_per_image"], 100 * row["rate"]) for row in rows]
            points += [(LONGEST, 100 * longest[HITS if aimed else "fooling_rate"])] * (tool == "feint")
            axes.plot(*zip(*points, strict=True), style, label=tool, clip_on=False)
        axes.set(title=f"{'On target' if aimed else 'Fooled'}, eps {eps}", xlabel="seconds an image", ylim=(0, 100))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("%, mean of five held-out models")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    draw(*sys.argv[1:])
