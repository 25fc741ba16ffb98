"""A Dask array as Rust reads it. Each method is one Dask graph, with a task for each block.

Vectors travel inside the graph and nothing is scattered, so Dask can redo what a lost worker held.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import dask
import numpy as np
from dask.base import compute, get_scheduler
from dask.delayed import delayed
from dask.utils import parse_bytes
from scipy import sparse

from . import _core
from ._arguments import Floats
from ._data import ELEMENT_TYPES, as_matrix

_DEFAULT_MEMORY = "2 GB"
# Partial sums meet on the workers, this many at a time.
_FAN_IN = 8

# The sums of the weights and of r, and a row of mean, variance and product for each column.
_Moments = tuple[float, float, Floats]


class BlockMatrix:
    def __init__(self, X: Any) -> None:
        if X.ndim != 2 or np.isnan(X.shape).any() or 0 in X.shape or X.dtype.kind not in "biuf":
            raise ValueError(
                "X must be a two-dimensional array of real numbers with a known, nonzero size (see "
                f"compute_chunk_sizes), but has shape {X.shape} and type {X.dtype}"
            )
        self.shape: tuple[int, int] = X.shape
        memory = dask.config.get("sortedglm.working-set-memory", _DEFAULT_MEMORY)
        self.memory = parse_bytes(memory)
        # The folds run on other threads, which would not see a client that is current on this one.
        self._scheduler = get_scheduler(collections=[X])  # type: ignore[no-untyped-call]
        self._is_sparse = not isinstance(X._meta, np.ndarray)
        X = X.map_blocks(_checked, self._is_sparse, meta=X._meta)
        self._rows, self._columns = (_slices(sizes) for sizes in X.chunks)
        filled = [np.flatnonzero(sizes) for sizes in X.chunks]
        self._blocks = X.to_delayed()[np.ix_(*filled)]

    @cached_property
    def nonzeros(self) -> int | None:
        if not self._is_sparse:
            return None
        return int(sum(self._computed([delayed(_count)(block) for block in self._blocks.flat])))

    def moments(self, weights: Floats, r: Floats) -> Floats:
        sets = np.stack([weights, r]).reshape(2, -1, self.shape[0]).swapaxes(0, 1)
        parts = [_shared(sets[..., rows]) for rows in self._rows]
        tasks = [
            [delayed(_moments_each)(*pair) for pair in zip(strip, parts, strict=True)]
            for strip in self._blocks.T
        ]
        pooled = self._computed([_reduced(_pool_each, strip) for strip in tasks])
        by_set = zip(*pooled, strict=True)
        return np.concatenate([moments for strips in by_set for _, _, moments in strips]).ravel()

    def correlate(self, centres: Floats, r: Floats) -> Floats:
        vectors = r.reshape(-1, self.shape[0])
        parts = [_shared(vectors[:, rows].ravel()) for rows in self._rows]
        strips = []
        for strip, columns in zip(self._blocks.T, self._columns, strict=True):
            own = _shared(centres[columns])
            pairs = zip(strip, parts, strict=True)
            strips.append(
                _reduced(
                    sum,
                    [delayed(_run)("block_correlate", block, own, part) for block, part in pairs],
                )
            )
        return np.hstack(
            [sums.reshape(len(vectors), -1) for sums in self._computed(strips)]
        ).ravel()

    def combine(self, centres: Floats, coefs: Floats) -> Floats:
        parts = {
            index: (_shared(centres[columns]), _shared(coefs[columns]))
            for index, columns in enumerate(self._columns)
            if coefs[columns].any() or index == 0
        }
        bands = [
            [delayed(_run)("block_combine", band[j], *part) for j, part in parts.items()]
            for band in self._blocks
        ]
        return np.concatenate(self._computed([_reduced(sum, band) for band in bands]))

    def multiply(self, used: Any, coefs: Floats) -> Floats:
        """`coefs @ X[:, used].T`, for prediction."""
        parts = {}
        for index, span in enumerate(self._columns):
            inside = (used >= span.start) & (used < span.stop)
            if inside.any() or index == 0:
                parts[index] = _shared((used[inside] - span.start, coefs[:, inside]))
        bands = [
            [delayed(_multiply)(band[j], part) for j, part in parts.items()]
            for band in self._blocks
        ]
        eta = np.hstack(self._computed([_reduced(sum, band) for band in bands]))
        if not np.isfinite(eta).all():
            row = np.argmin(np.isfinite(eta).all(axis=0))
            raise ValueError(f"X must be finite (no NaN or inf), but is not in row {row}")
        return eta

    def fetch(self, columns: list[int]) -> list[Any]:
        wanted, tasks = np.array(columns), []
        for strip, span in zip(self._blocks.T, self._columns, strict=True):
            inside = wanted[(wanted >= span.start) & (wanted < span.stop)] - span.start
            if len(inside):
                picks = _shared(inside)
                tasks.append([delayed(_take)(block, picks) for block in strip])
        return [column for pieces in self._computed(tasks) for column in _as_columns(pieces)]

    def _computed(self, tasks: list[Any]) -> Any:
        return compute(*tasks, optimize_graph=False, scheduler=self._scheduler)  # type: ignore[no-untyped-call]


def _slices(sizes: tuple[int, ...]) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True) if size]


def _shared(value: Any) -> Any:
    """One node of the graph, however many tasks read it."""
    return delayed(value, traverse=False)


def _reduced(merge: Callable[[list[Any]], Any], tasks: list[Any]) -> Any:
    while len(tasks) > 1:
        tasks = [delayed(merge)(tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def _checked(block: Any, is_sparse: bool, block_info: Any) -> Any:
    """Dask takes a block's shape and kind on trust, but the kernels index by them."""
    shape = block_info[None]["chunk-shape"]
    if np.shape(block) != shape:
        raise ValueError(f"a block of X has shape {np.shape(block)}, but X.chunks says {shape}")
    if hasattr(block, "tocsc") == is_sparse:
        return block
    return sparse.csc_array(_readable(block)) if is_sparse else block.tocsc().toarray()


def _readable(block: Any) -> Any:
    """An array or a CSC matrix, of a type that Rust reads."""
    if hasattr(block, "tocsc"):
        block = sparse.csc_array(block.tocsc())
        return block if block.dtype in (np.float64, np.float32) else block.astype(np.float64)
    if np.ma.is_masked(block):
        raise ValueError("X must not have masked values")
    block = np.asarray(block)
    block = block.view(np.uint8) if block.dtype == bool else block
    return block if block.dtype in ELEMENT_TYPES else block.astype(np.float64)


def _count(block: Any) -> int:
    return int(block.nnz)


def _run(kernel: str, block: Any, *vectors: Floats) -> Floats:
    result: Floats = getattr(_core, kernel)(
        as_matrix(_readable(block)), *(np.require(v, requirements=["C", "A"]) for v in vectors)
    )
    return result


def _moments_each(block: Any, sets: Floats) -> list[_Moments]:
    block = _readable(block)
    return [_moments(block, weights, r) for weights, r in sets]


def _pool_each(parts: list[list[_Moments]]) -> list[_Moments]:
    return [_pool(of_set) for of_set in zip(*parts, strict=True)]


def _moments(block: Any, weights: Floats, r: Floats) -> _Moments:
    total = weights.sum()
    # Rows without weight are still read, so that a value that is not finite shows.
    shares = weights / total if total > 0 else np.full(len(weights), 1 / len(weights))
    return total, r.sum(), _run("block_moments", block, shares, r).reshape(-1, 3)


def _pool(parts: Sequence[_Moments]) -> _Moments:
    weights, sums, moments = (np.array(field) for field in zip(*parts, strict=True))
    means, variances, products = moments.transpose(2, 0, 1)
    shares = weights / (weights.sum() or 1)
    # Measured from one part's mean, a constant column keeps a variance of exactly zero.
    pivot = means[weights.argmax()]
    with np.errstate(all="ignore"):
        mean = pivot + shares @ (means - pivot)
        variance = shares @ (variances + (means - mean) ** 2)
        product = products.sum(axis=0) + sums @ (means - mean)
    return weights.sum(), sums.sum(), np.column_stack([mean, variance, product])


def _take(block: Any, columns: Any) -> Any:
    return _readable(block.tocsc()[:, columns] if hasattr(block, "tocsc") else block[:, columns])


def _multiply(block: Any, part: tuple[Any, Floats]) -> Any:
    columns, coefs = part
    return (_take(block, columns) @ coefs.T).T


def _as_columns(pieces: list[Any]) -> list[Any]:
    if not sparse.issparse(pieces[0]):
        return list(np.ascontiguousarray(np.hstack([piece.T for piece in pieces])))
    _, starts, rows, values = as_matrix(sparse.vstack(pieces, format="csc", dtype=np.float64))
    cuts = starts[1:-1]
    return list(zip(np.split(rows.astype(np.uint32), cuts), np.split(values, cuts), strict=True))
