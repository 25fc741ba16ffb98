"""What users run besides SLOPE paths, on one core.

python benchmarks/workloads.py [lasso nonconvex folds scaling calls]
"""

from harness import apart, best_time, header, milliseconds, row, selected

# isort: split
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import sortedglm as sg
from cases import PATH_POINTS, Case, makers
from peers import GAP, lasso_peers, ours
from problems import simulate
from scipy import stats
from sklearn.linear_model import Lasso, LassoCV

PENALTIES = ("mcp", "scad", "log_sum", "lq")
# Their SLOPE paths take many seconds.
LONGEST = ("mice", "sparse 200 × 2,000,000")


def seconds(call, budget=0.3):
    return best_time(call, budget)[0]


def lasso():
    header("lasso path", "ours, ms", "celer, ms (gap)", "scikit-learn", "speed-up over the faster")
    for name, make in makers().items():
        if (case := make()).family != "gaussian":
            continue
        alphas, ones = case.grid(np.abs(case.null_gradient).max()), np.ones_like(case.lam)
        mine, fits = best_time(partial(ours, case, alphas, lam="constant"), 0.3)
        if not case.worst_gap(fits, alphas, ones) <= 1.001 * GAP:
            sys.exit(f"Our gap is too large on {name}.")
        # Their tolerance is on the gap over twice the null objective. This is the loosest that
        # implies ours at the last α.
        coef = fits[0][[-1]].toarray()[0]
        residuals = case.y - case.X @ coef - fits[1][-1]
        tol = GAP * (np.mean(residuals**2) / 2 + alphas[-1] * np.abs(coef).sum()) / case.y.var()
        limit = max(3, 1.5 * mine)
        runs = [loosest_run(solve, case, alphas, tol, limit) for solve in lasso_peers().values()]
        cells = [
            f"{milliseconds(run[0])} ({run[1]:.0e})" if run else f"> {milliseconds(limit)}"
            for run in runs
        ]
        ratio = min((run[0] for run in runs if run), default=limit) / mine
        row(name, milliseconds(mine), *cells, f"{'' if any(runs) else '> '}{ratio:.1f}×")


def loosest_run(solve, case, alphas, tol, limit):
    """The time and the worst gap, at ten times `tol` if that is enough. None if it is stopped."""
    for factor in (10, 1):
        run = apart(partial(best_time, partial(solve, case, alphas, factor * tol), 0.2), limit)
        if run is None:
            return None
        if (gap := case.worst_gap(run[1], alphas, np.ones_like(case.lam))) <= GAP:
            break
    return run[0], gap


def nonconvex():
    header("time over SLOPE's, to as many clusters", *PENALTIES)
    ratios = []
    for name, make in makers().items():
        if name in LONGEST or name.endswith("ρ 0"):
            continue
        case = make()
        path = partial(sg.path, case.X, case.y, family=case.family, lam=case.lam, standardize=False)
        slope, found = path("l1", case.grid()), []
        for penalty in PENALTIES:
            pair = {penalty: path(penalty, PATH_POINTS), "l1": slope}
            clusters, times = min(fits.n_clusters.max() for fits in pair.values()), []
            for key, fits in pair.items():
                last = fits.alphas[np.argmax(fits.n_clusters >= clusters)]
                alphas = np.geomspace(fits.alphas[0], last, PATH_POINTS)
                times.append(seconds(partial(path, key, alphas), 0.1))
            found.append(times[0] / times[1])
        ratios.append(found)
        row(name, *(f"{ratio:.1f}" for ratio in found))
    row("geometric mean", *(f"{ratio:.1f}" for ratio in stats.gmean(ratios)))


def folds():
    header("10-fold CV", "penalty", "one path, ms", "CV over that")
    for n, p in [(500, 200), (200, 20_000), (5000, 500)]:
        X, y = simulate(n, p, nonzeros=20)
        for penalty in ("l1", "mcp"):
            one = seconds(partial(sg.path, X, y, penalty, PATH_POINTS), 0.5)
            model = sg.SortedRegressorCV(penalty, PATH_POINTS, cv=10)
            row(
                f"{n:,} × {p:,}",
                penalty,
                milliseconds(one),
                f"{seconds(partial(model.fit, X, y)) / one:.1f}",
            )


def scaling():
    header("SLOPE path", "ms", "time with 10× the rows", "with 10× the columns")
    for n, p in [(2000, 100), (200, 2000)]:
        shapes = [(n, p), (10 * n, p), (n, 10 * p)]
        cases = [Case(*simulate(*shape, nonzeros=20), "gaussian") for shape in shapes]
        grid = np.geomspace(1, 1e-2, PATH_POINTS)
        base, *larger = (seconds(partial(ours, case, case.alpha_max * grid)) for case in cases)
        row(f"{n:,} × {p:,}", milliseconds(base), *(f"{time / base:.1f}×" for time in larger))


def importing(statement):
    return seconds(partial(subprocess.run, [sys.executable, "-c", statement], check=True), 2)


def calls():
    header("call", "ours, ms", "beside", "its time, ms")

    def show(name, call, other_name, other, budget=0.3):
        row(
            name,
            milliseconds(seconds(call, budget)),
            other_name,
            milliseconds(seconds(other, budget)),
        )

    X, y = simulate(50, 20)
    rival = Lasso(0.1)
    for name, model in [
        ("SLOPE", sg.SortedRegressor("l1", 0.1)),
        ("MCP", sg.SortedRegressor(alpha=0.1)),
        ("MCP, automatic α", sg.SortedRegressor()),
    ]:
        show(f"50 × 20 fit, {name}", partial(model.fit, X, y), "`Lasso`", partial(rival.fit, X, y))
    show("predict one row", partial(model.predict, X[:1]), "`Lasso`", partial(rival.predict, X[:1]))
    for n, p in [(200, 20_000), (100_000, 100)]:
        X, y = simulate(n, p, nonzeros=20)
        shape, names = f"{n:,} × {p:,}", [f"x{j}" for j in range(p)]
        model = sg.SortedRegressor("l1", 0.1).fit(X, y)
        show(
            f"predict {shape}",
            partial(model.predict, X),
            "`Lasso`",
            partial(rival.fit(X, y).predict, X),
        )
        for library, frame in [
            ("pandas", pd.DataFrame(X, columns=names)),
            ("polars", pl.DataFrame(X, names, orient="row")),
        ]:
            show(
                f"SLOPE fit on {shape}, {library}",
                partial(model.fit, frame, y),
                "ours on an array",
                partial(model.fit, X, y),
            )
        show(
            f"`ClusteredRegressor`, {shape}",
            partial(sg.ClusteredRegressor().fit, X, y),
            "`LassoCV`",
            partial(LassoCV().fit, X, y),
        )
    for statement, other in [
        ("import sortedglm", "import numpy"),
        ("from sortedglm import SortedRegressor", "import sortedl1"),
    ]:
        row(
            f"`{statement}`",
            milliseconds(importing(statement)),
            f"`{other}`",
            milliseconds(importing(other)),
        )


if __name__ == "__main__":
    for section in (lasso, nonconvex, folds, scaling, calls):
        if selected(section.__name__):
            section()
