"""Fitting the estimator that the flags ask for, on all the rows or on some."""

import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..clustered import ClusteredClassifier, ClusteredRegressor
from ..cross_validation import SortedClassifierCV, SortedRegressorCV
from ..estimators import SortedClassifier, SortedRegressor
from ..paths import Path, path
from ..stability import Stability
from ..tables.encoding import width
from ..tables.preparation import Preparation
from .problem import Response
from .requests import Estimation

_PATH_STEPS = 40
# Resampling for the report may read about this many values of X in all.
_RESAMPLED_VALUES = 2e7
# A larger X has its path drawn without cross-validation.
_VALIDATED_VALUES = 1e7


@dataclass(frozen=True)
class Recipe:
    estimation: Estimation
    family: str
    covariates: Collection[str]
    """Columns of the table."""

    def fit(self, preparation: Preparation, X: Any, response: Response) -> Any:
        owners = np.repeat(
            [column.name in self.covariates for column in preparation.columns_],
            [width(column) for column in preparation.columns_],
        )
        estimator = self._estimator(response, X.feature_names[owners].tolist() or None)
        return _fit(estimator, X, response)

    def validate_path(self, model: Any, X: Any, response: Response) -> Any | None:
        """The model if it is cross-validated, or else one on its path, where that is possible."""
        if hasattr(model, "cv_results_"):
            return model
        if X.size > _VALIDATED_VALUES:
            return None
        flags = replace(self.estimation, alpha="cv")
        estimator = replace(self, estimation=flags)._estimator(response, model.unpenalized)
        try:
            return _fit(estimator.set_params(alphas=_PATH_STEPS), X, response)
        except ValueError:
            return None

    def _estimator(self, response: Response, unpenalized: list[str] | None) -> Any:
        flags, classes = self.estimation, response.has_classes
        options: dict[str, Any] = {"unpenalized": unpenalized, "n_jobs": flags.jobs}
        if not classes:
            options["family"] = self.family
        if flags.alpha is None and not (flags.penalty or flags.lam or flags.rule):
            automatic = ClusteredClassifier if classes else ClusteredRegressor
            return automatic(random_state=flags.seed, **options)
        options |= {"penalty": flags.penalty or "mcp", "lam": flags.lam or "bh"}
        if flags.alpha is None or flags.alpha == "cv":
            searching = SortedClassifierCV if classes else SortedRegressorCV
            count = max(2, min(5, most_folds(response)))
            return searching(
                cv=count, rule=flags.rule or "best", random_state=flags.seed, **options
            )
        return (SortedClassifier if classes else SortedRegressor)(alpha=flags.alpha, **options)


def _fit(estimator: Any, X: Any, response: Response) -> Any:
    groups = {"groups": response.groups} if hasattr(estimator, "cv") else {}
    return estimator.fit(X, response.y, **response.keywords(), **groups)


def most_folds(response: Response) -> int:
    rows = max(Counter(response.y.tolist()).values()) if response.has_classes else len(response.y)
    return rows if response.groups is None else min(rows, len(np.unique(response.groups)))


def trace_path(model: Any, X: Any, response: Response) -> Path:
    """The path on which a penalised model lies, or from which an automatic one starts."""
    options = {
        name: getattr(model, name)
        for name in ("unpenalized", "n_jobs", "lam")
        if hasattr(model, name)
    }
    family = model._family[0]
    return path(
        X, response.y, model.penalty, _PATH_STEPS, family=family, **response.keywords(), **options
    )


def resample(model: Any, X: Any, response: Response) -> Stability | None:
    if not hasattr(model, "stability"):
        return None
    count = int(np.clip(_RESAMPLED_VALUES / X.size, 5, 50))
    try:
        found: Stability = model.stability(
            X, response.y, **response.keywords(), groups=response.groups, n_resamples=count
        )
    except ValueError:
        warnings.warn("There are too few rows or groups to report on stability.", stacklevel=1)
        return None
    return found
