"""The magnitudes of the coefficients along a path."""

from collections import Counter
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._arguments import Floats, as_count, as_number
from ..paths import Path
from ..summary import SCALES
from ._canvas import COLOURS, GREY, mark_alpha, prepare, say_empty, set_alpha_axis
from ._names import member_label, plain_text

_NAME_WIDTH = 30
_NAMES_PER_CLUSTER = 4
# More lines than this become pixels in an SVG or PDF file, to keep it small.
_MOST_VECTOR_LINES = 60


def plot_path(
    path: Path, ax: Axes | None = None, *, alpha: float | None = None, max_names: int = 12
) -> Axes:
    """Each coefficient's magnitude against α. Tied ones run together, on a band.

    Magnitudes are on the scale of the ties: standardised, unless the path was not. A band is
    wider for a larger cluster. Unpenalised covariates are left out.

    Parameters
    ----------
    path : Path
        From `path`, or a cross-validated estimator's ``path_``.
    ax : Axes, optional
    alpha : float, optional
        A value to mark, such as ``model.alpha_``.
    max_names : int
        So many coefficients get a colour, a name and their sign: the largest at `alpha` or,
        without it, over the whole path. A cluster gets more than four only if names are spare.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_diabetes
    >>> from sortedglm import path
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ax = plot_path(path(X, y, "l1"), Figure().add_subplot(), max_names=2)
    >>> sorted(text.get_text() for text in ax.texts)
    ['+bmi', '+s5']
    """
    if not isinstance(path, Path):
        raise ValueError(f"path must be a Path, but is a {type(path).__name__}")
    max_names = as_count("max_names", max_names)
    if alpha is not None and not 0 <= as_number("alpha", alpha) < np.inf:
        raise ValueError(f"alpha must be finite and not negative, but is {alpha!r}")
    ax, alphas = prepare(ax), path.alphas
    set_alpha_axis(ax, alphas if alpha is None else np.append(alphas, alpha))
    entries = np.unique(path.magnitudes.nonzero()[1])
    if not len(entries):
        say_empty(ax)
        return ax
    magnitudes = path.magnitudes[:, entries].toarray()
    power = _set_magnitude_axis(ax, magnitudes.max(axis=0), path.scale)
    labels = path.cluster_labels[:, entries].toarray()
    _draw_bands(ax, alphas, magnitudes, labels)

    fit = None if alpha is None else int(np.argmin(np.abs(alphas - alpha)))
    priorities = [magnitudes.sum(axis=0)] + ([] if fit is None else [magnitudes[fit]])
    order = _vary(np.lexsort(priorities)[::-1], labels[-1 if fit is None else fit])
    named, others = np.split(order, [max_names])
    lines = [_trace(alphas, magnitudes[:, entry]) for entry in others]
    crowded = len(lines) > _MOST_VECTOR_LINES
    faint: dict[str, Any] = {"linewidths": 0.6, "alpha": 0.35 if crowded else 0.7}
    ax.add_collection(LineCollection(lines, colors=GREY, rasterized=crowded, **faint), False)
    if len(alphas) == 1:
        ax.plot(np.repeat(alphas, len(others)), magnitudes[0, others], ".", color=GREY)

    named = named[np.argsort(magnitudes[-1, named], kind="stable")]
    heights = _spread((magnitudes[-1, named] / ax.get_ylim()[1]) ** power)
    for entry, height, colour in zip(named, heights, cycle(COLOURS)):
        line = magnitudes[:, entry]
        marker = "o" if len(alphas) == 1 else ""
        ax.plot(*_trace(alphas, line).T, color=colour, linewidth=1.4, marker=marker)
        signed_at = fit if fit is not None and line[fit] else np.flatnonzero(line)[-1]
        name = _name(path, entries[entry], signed_at)
        ax.annotate(
            name,
            (alphas[-1], line[-1]),
            (1.06, height),
            textcoords="axes fraction",
            arrowprops={"arrowstyle": "-", "color": colour, "lw": 0.5, "relpos": (0, 0.5)},
            annotation_clip=False,
            color=colour,
            va="center",
            **plain_text([name]),
        )
    if alpha is not None:
        mark_alpha(ax, alpha, f"α = {alpha:.3g}")
    return ax


def _set_magnitude_axis(ax: Axes, peaks: Floats, scale: str) -> float:
    """Returns the axis's power: a half, if a few large effects would flatten all the others."""
    label, top = f"magnitude, {SCALES[scale].removesuffix(' of each feature')}", 1.04 * peaks.max()
    is_dominated = len(peaks) > 5 and top > 6 * np.sort(peaks)[-5]
    if is_dominated:
        ax.set_yscale("function", functions=[partial(_signed_power, power) for power in (0.5, 2)])
        ticks = [float(f"{tick:.1g}") for tick in top * np.linspace(0, 0.95, 7) ** 2]
        ax.set_yticks(ticks, [f"{tick:,g}" for tick in ticks])
    ax.set(ylim=(0, top), ylabel=label + ("\n(square-root axis)" if is_dominated else ""))
    return 0.5 if is_dominated else 1


def _signed_power(power: float, values: Any) -> Any:
    return np.sign(values) * np.abs(values) ** power


def _vary(order: Any, labels: Any) -> Any:
    """Puts off all but a few members of each cluster, so that one does not take every name."""
    seen: Counter[int] = Counter()
    ranks = []
    for label in labels[order].tolist():
        seen[label] += 1
        ranks.append(label > 0 and seen[label] > _NAMES_PER_CLUSTER)
    return order[np.argsort(ranks, kind="stable")]


def _trace(alphas: Floats, magnitudes: Floats) -> Floats:
    """A line's points, from just before it leaves zero."""
    start = max(int(np.argmax(magnitudes > 0)) - 1, 0)
    return np.column_stack([alphas[start:], magnitudes[start:]])


def _draw_bands(ax: Axes, alphas: Floats, magnitudes: Floats, labels: Any) -> None:
    """A band lies under each set of coefficients that is tied at two neighbouring values of α."""
    segments: list[Floats] = []
    sizes: list[int] = []
    for fit in range(len(alphas) - 1):
        before, after = labels[fit : fit + 2].astype(np.int64)
        both = np.flatnonzero((before > 0) & (after > 0))
        routes = before[both] * (after.max() + 1) + after[both]
        _, firsts, counts = np.unique(routes, return_index=True, return_counts=True)
        for entry in both[firsts[counts > 1]]:
            segments.append(np.column_stack([alphas, magnitudes[:, entry]])[fit : fit + 2])
        sizes.extend(counts[counts > 1])
    if segments:
        crowded = len(segments) > 5 * _MOST_VECTOR_LINES
        widths = np.minimum(3.5 + 1.5 * np.log2(sizes), 12) * (0.4 if crowded else 1)
        style: dict[str, Any] = {"colors": "#fbe3a1", "capstyle": "round", "zorder": 1}
        bands = LineCollection(segments, linewidths=widths, rasterized=crowded, **style)
        bands.set_label("tied")
        ax.add_collection(bands, False)
        key = ax.legend(
            handles=[bands], loc="lower right", bbox_to_anchor=(0, 1), frameon=False, fontsize=9
        )
        key.get_lines()[0].set_linewidth(6)


def _name(path: Path, entry: int, fit: int) -> str:
    output, column = divmod(int(entry), len(path.feature_names))
    of_class = path.classes[output] if path.classes is not None and len(path.classes) > 2 else None
    sign = 1 if path.coefs[fit, entry] > 0 else -1
    return member_label(
        path.feature_names[column], sign, of_class, _NAME_WIDTH + (0 if of_class is None else 6)
    )


def _spread(heights: Floats) -> Floats:
    """The nearest places between 0 and 1, in the same order, at which labels do not overlap."""
    steps = min(0.055, 1 / len(heights)) * np.arange(len(heights))
    upward = np.maximum.accumulate(heights - steps)
    downward = np.minimum.accumulate((heights - steps)[::-1])[::-1]
    places: Floats = np.clip((upward + downward) / 2, 0.01, 1 - steps[-1]) + steps
    return places
