"""The held-out score against α."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from .._arguments import Floats
from ..cross_validation import SortedClassifierCV, SortedRegressorCV
from ._canvas import BLUE, COLOURS, label_plainly, mark_alpha, prepare, set_alpha_axis


def plot_cv(model: SortedRegressorCV | SortedClassifierCV, ax: Axes | None = None) -> Axes:
    """The mean held-out deviance, or score, with one standard error and the chosen α marked.

    If several penalties or sequences were tried, each has a curve. Where a deviance rises far
    above that of the strongest penalty, it runs off the top.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_diabetes
    >>> model = SortedRegressorCV(alphas=20).fit(*load_diabetes(return_X_y=True))
    >>> plot_cv(model, Figure().add_subplot()).get_ylabel()
    'held-out deviance (lower is better)'
    """
    if not isinstance(model, (SortedRegressorCV, SortedClassifierCV)):
        raise ValueError(
            "model must be a SortedRegressorCV or a SortedClassifierCV, "
            f"but is a {type(model).__name__}"
        )
    check_is_fitted(model)
    ax, results, alphas = prepare(ax), model.cv_results_, model.alphas_
    sign = -1 if model.scoring is None else 1
    scores = _finite(sign * model.cv_scores_)
    means, folds = scores.mean(axis=1), scores.shape[1]
    errors = scores.std(axis=1) / np.sqrt(max(folds - 1, 1))
    set_alpha_axis(ax, results["alpha"])
    ax.fill_between(alphas, means - errors, means + errors, color=BLUE, alpha=0.18, linewidth=0)

    # Each alternative's α decreases, so a new one starts wherever α does not.
    starts = 1 + np.flatnonzero(np.diff(results["alpha"]) >= 0)
    curves, colours = np.split(np.arange(len(results["alpha"])), starts), cycle(COLOURS[1:])
    for rows in curves:
        is_chosen = np.array_equal(results["split0_test_score"][rows], model.cv_scores_[:, 0], True)
        ax.plot(
            results["alpha"][rows],
            _finite(sign * results["mean_test_score"][rows]),
            color=BLUE if is_chosen else next(colours),
            linewidth=2 if is_chosen else 1,
            marker="." if len(rows) == 1 else "",
            label=f"{results['penalty'][rows[0]]}, {_describe(results['lam'][rows[0]])}",
        )
    if len(curves) > 1:
        ax.legend(frameon=False, fontsize=9)

    fit = int(np.argmin(np.abs(alphas - model.alpha_)))
    ax.errorbar(alphas[fit], means[fit], errors[fit], fmt="o", color=BLUE, clip_on=False)
    if model.scoring is None:
        ax.set_ylabel("held-out deviance (lower is better)")
        _focus_on_minimum(ax, means, errors, fit)
    else:
        name = model.scoring if isinstance(model.scoring, str) else "score"
        ax.set_ylabel(f"held-out {name} (higher is better)")
    selected = np.count_nonzero(model.cluster_labels_)
    choice = f"cross-validation chooses α = {model.alpha_:.3g}, {selected:,} selected"
    mark_alpha(ax, model.alpha_, choice)
    return ax


def _focus_on_minimum(ax: Axes, means: Floats, errors: Floats, fit: int) -> None:
    if not np.isfinite(means[[0, fit]]).all():
        return
    least, ceiling = np.nanmin(means), 1.5 * np.max((means + errors)[[0, fit]])
    if means[0] > 8 * least > 0:
        ax.set(yscale="log", ylim=(0.6 * least, ceiling))
        label_plainly(ax.yaxis, ceiling / least)
    elif ax.get_ylim()[1] > ceiling > 0:
        ax.set_ylim(max(np.nanmin(means - errors) - 0.05 * ceiling, 0), ceiling)


def _finite(values: Floats) -> Floats:
    """NaN leaves a gap in a curve, where infinity would ruin the axis."""
    return np.where(np.isfinite(values), values, np.nan)


def _describe(lam: Any) -> str:
    return "given λ" if np.ndim(lam) else str(lam)
