"""The experiments' pictures."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from ...submission.files import write_whole

Curves = dict[str, dict[str, dict[int, float]]]  # panel, line, x


def save(figure: Figure, path: Path) -> None:
    file = io.BytesIO()
    figure.savefig(file, format=path.suffix[1:], dpi=90)
    write_whole(path, [file.getvalue()])


def plot_curves(path: Path, curves: Curves, x_label: str, y_label: str, log: bool = False) -> None:
    figure = Figure((4.2 * len(curves), 3.4), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=not log, squeeze=False)[0]
    for axes, (title, lines) in zip(panels, curves.items(), strict=True):
        for name, points in lines.items():
            axes.plot(list(points), list(points.values()), marker="o" if len(points) < 12 else "", label=name)
        axes.set(title=title, xlabel=x_label, ylabel=y_label, yscale="log" if log else "linear")
        axes.grid(alpha=0.3)
        axes.legend()
    save(figure, path)
