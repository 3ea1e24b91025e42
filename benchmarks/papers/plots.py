"""The experiments' pictures."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from feint.core.files import write_whole
from feint.data.images import Pixels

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


def plot_surfaces(
    path: Path, heights: dict[str, list[list[float]]], axis: list[float], x_label: str, y_label: str
) -> None:
    """Square grids over the same axes, on one scale of height."""
    figure, top = Figure((3.4 * len(heights), 3.2), layout="constrained"), np.max([*heights.values()])
    for place, (title, grid) in enumerate(heights.items(), 1):
        axes: Any = figure.add_subplot(1, len(heights), place, projection="3d")
        axes.plot_surface(*np.meshgrid(axis, axis), np.array(grid), cmap="viridis", vmin=0, vmax=top)
        axes.set(title=title, xlabel=x_label, ylabel=y_label, zlim=(0, top))
        axes.set_box_aspect(None, zoom=0.85)
        axes.locator_params(nbins=4)
    save(figure, path)


def plot_images(path: Path, columns: dict[str, list[Pixels]]) -> None:
    height = max(map(len, columns.values()))
    figure = Figure((1.9 * len(columns), 1.9 * height + 0.3), layout="constrained")
    for panels, (title, images) in zip(
        figure.subplots(height, len(columns), squeeze=False).T, columns.items(), strict=True
    ):
        panels[0].set_title(title, size=10)
        for axes, pixels in zip(panels, images, strict=True):
            axes.imshow(pixels)
            axes.set_axis_off()
    save(figure, path)
