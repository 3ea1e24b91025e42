"""Draw strength against time: python -m feint.benchmarks.results.plot docs/refinement.png"""

import sys

from matplotlib.figure import Figure

from .tables import HITS, load, pick

STYLES = {"feint": "o-", "DI-FGSM": "s", "BSR": "^"}
PACKED_SECONDS = 5


def draw(path: str) -> None:
    measured = load("speed-refinement")["refinement"]
    cases = list(dict.fromkeys((row["eps"], row["targeted"]) for row in measured["results"]))
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    for axes, (eps, aimed) in zip(figure.subplots(1, len(cases), sharey=True), cases, strict=True):
        for tool, style in STYLES.items():
            rows = pick(measured["results"], eps=eps, targeted=aimed, tool=tool)
            points = [row["seconds_per_image"] for row in rows], [100 * row["rate"] for row in rows]
            axes.plot(*points, style, label=f"{tool}, {measured['n']} images", clip_on=False)
        (packed,) = load(f"refined-{'targeted' if aimed else eps}")["means"]
        label, rate = f"feint's packed entry, {packed['n']} images", packed[HITS if aimed else "fooling_rate"]
        axes.plot(PACKED_SECONDS, 100 * rate, "o", color="C0", fillstyle="none", label=label, clip_on=False)
        axes.set(title=f"{'On target' if aimed else 'Fooled'}, eps {eps}", xlabel="seconds an image", ylim=(0, 100))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("%, mean of five held-out models")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    draw(*sys.argv[1:])
