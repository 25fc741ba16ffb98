"""Memory-mapped arrays are read in place, and nothing needs Dask."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import sortedglm as sg
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

TYPES = ["float64", "float32", "int8", "uint8"]


def mapped(file, X, dtype, order):
    np.save(file, X.astype(dtype, order=order))
    return np.load(file, mmap_mode="r")


def problem(rows, columns, dtype):
    """The values differ in their top bit, so that reading the wrong sign would show."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (rows, columns), np.uint8) * 100.0 - (0 if dtype == "uint8" else 100)
    return X, X[:, :8] @ np.repeat([0.02, -0.01], 4) + rng.normal(size=rows)


def run(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES)
def test_a_mapped_array_gives_the_result_in_memory(tmp_path, dtype, order):
    X, y = problem(803, 1001, dtype)
    on_disk = mapped(tmp_path / "X.npy", X, dtype, order)
    options = {"alphas": 20, "alpha_min_ratio": 0.1, "tol": 1e-9}
    ours, expected = sg.path(on_disk, y, **options), sg.path(X, y, **options)
    assert expected.coefs[[-1]].nnz >= 8
    assert_allclose(ours.coefs.toarray(), expected.coefs.toarray(), atol=1e-8)
    assert_array_equal(ours.cluster_labels.toarray(), expected.cluster_labels.toarray())
    assert_allclose(ours.predict(on_disk), expected.predict(X), atol=1e-5)
    model = sg.ClusteredRegressor().fit(on_disk, y)
    assert_array_equal(model.cluster_labels_, np.repeat([1, 2, 0], [4, 4, 993]))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES)
def test_numpy_does_not_copy_a_mapped_array(tmp_path, dtype, order):
    X, y = problem(2000, 2000, dtype)
    X = mapped(tmp_path / "X.npy", X, dtype, order)
    models = sg.SortedRegressorCV(alphas=3, alpha_min_ratio=0.5, cv=2), sg.SortedRegressor()
    tracemalloc.start()
    try:
        for model in models:
            model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.size / 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on anonymous memory")
@pytest.mark.parametrize("order", "CF")
def test_a_path_needs_less_memory_than_the_file_has(tmp_path, order):
    X = np.random.default_rng(0).integers(0, 3, (8000, 8000), np.int8)
    np.save(tmp_path / "X.npy", X if order == "C" else X.T)
    script = """
import re, resource, sys, numpy as np
from sortedglm import path
X = np.load(sys.argv[1], mmap_mode="r")
y = X[:, :8].sum(axis=1) + np.random.default_rng(0).normal(size=len(X))
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 3 * X.nbytes // 4,) * 2)
print(path(X, y, alphas=10, alpha_min_ratio=0.2, n_jobs=1).coefs[[-1]].nnz)
"""
    assert run(script, tmp_path / "X.npy") == "8\n"


def test_a_large_array_gives_one_result_in_either_order():
    """From this size on folds share their passes, and C order keeps the columns in use."""
    X = np.random.default_rng(0).integers(0, 4, (2**11, 2**16), np.int8)
    y = X[:, ::9000].sum(axis=1) + np.random.default_rng(1).normal(size=len(X))
    model = sg.SortedRegressorCV("l1", alphas=6, alpha_min_ratio=0.1, cv=2, tol=1e-9)
    ours, expected = (clone(model).fit(x, y) for x in (X, np.asfortranarray(X)))
    assert np.count_nonzero(expected.coef_) >= 8
    assert_allclose(ours.coef_, expected.coef_, atol=1e-7)
    assert_allclose(ours.cv_scores_, expected.cv_scores_, rtol=1e-6)


def test_the_package_works_without_dask():
    script = """
import sys
sys.modules.update(dask=None, distributed=None)
import numpy as np
from sortedglm import *
X = np.random.default_rng(0).normal(size=(60, 5))
y = X[:, 0] + X[:, 1] + 0.1 * np.sin(np.arange(60))
SortedRegressorCV(alphas=5).fit(X, y).predict(X)
print(ClusteredRegressor().fit(X, y).stability(X, y, n_resamples=2).cluster_frequency)
"""
    assert run(script) == "[1.]\n"
