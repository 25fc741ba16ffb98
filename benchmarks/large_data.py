"""A genotype-like int8 matrix with planted clusters: memory-mapped, and on two Dask workers.

Each fit runs in a fresh process, with two threads or two workers. Needs Linux, to read the memory.
"""

import argparse
import multiprocessing
import re
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np
import sortedglm as sg

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from planted import labels_of, pair_f1, relative_error

CORES = 2
# Neighbours in groups of this many are linked, and this many groups are drawn at a time.
LINKED, GROUPS = 8, 50
EFFECTS = np.repeat([0.6, 0.4, 0.2], 30)
NOISE = 2.0
BLOCK_BYTES = 125_000_000
FITS = {
    "path": lambda X, y, ratio: sg.path(X, y, alphas=50, alpha_min_ratio=ratio, n_jobs=CORES),
    "clustered": lambda X, y, _: sg.ClusteredRegressor(n_jobs=CORES).fit(X, y),
}
CASES = [f"{fit}-{way}" for fit in FITS for way in ("F-local", "F-dask", "C-local", "C-dask")]


def write_genotypes(files, rows, columns):
    """Counts of an allele whose frequency is from 5% to 50%, in a file for each order."""
    rng = np.random.default_rng(0)
    drafts = {order: file.with_suffix(".draft") for order, file in files.items()}
    maps = [
        np.lib.format.open_memmap(draft, "w+", np.int8, (rows, columns), order == "F")
        for order, draft in drafts.items()
    ]

    def random_bytes(*shape):
        return rng.bit_generator.random_raw(np.prod(shape) // 8).view(np.uint8).reshape(shape)

    for left in range(0, columns, GROUPS * LINKED):
        # The sum wraps around, so it stays uniform.
        latent = random_bytes(2, GROUPS, 1, rows) + (random_bytes(2, GROUPS, LINKED, rows) >> 2)
        alleles = (latent < rng.integers(13, 129, (GROUPS, LINKED, 1), np.uint8)).view(np.int8)
        strip = (alleles[0] + alleles[1]).reshape(-1, rows).T[:, : columns - left]
        for X in maps:
            X[:, left : left + GROUPS * LINKED] = strip
    for order, draft in drafts.items():
        draft.rename(files[order])


def plant(X):
    rng, coef = np.random.default_rng(1), np.zeros(X.shape[1])
    used = rng.choice(len(coef), len(EFFECTS), replace=False)
    coef[used] = EFFECTS * rng.choice([-1, 1], len(used))
    return X[:, used] @ coef[used] + NOISE * rng.normal(size=len(X)), coef


def read_block(file, block_info):
    spans = block_info[None]["array-location"]
    return np.asarray(np.load(file, mmap_mode="r")[tuple(slice(*span) for span in spans)])


def in_blocks(file):
    """Each task maps its own contiguous piece. `from_array` would send X through the client."""
    import dask.array as da

    X = np.load(file, mmap_mode="r")
    rows, columns = X.shape
    size = (BLOCK_BYTES // columns, -1) if X.flags.c_contiguous else (-1, BLOCK_BYTES // rows)
    chunks = da.core.normalize_chunks(size, X.shape)
    return da.map_blocks(read_block, str(file), chunks=chunks, meta=np.empty((0, 0), X.dtype))


@contextmanager
def watching_memory():
    """Yields a list that ends up with the peak bytes of anonymous memory, sampled every 5 ms."""
    peak, done = [0], threading.Event()

    def watch():
        while not done.wait(0.005):
            found = re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
            peak[0] = max(peak[0], 1024 * int(found[1]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def measure(fit, route, file, y, coef, ratio):
    from distributed import Client
    from traffic import counting_traffic, loopback_cluster

    with ExitStack() as stack:
        X, traffic = np.load(file, mmap_mode="r"), None
        # Neither route is charged for a cold disk, or for imports.
        X.max()
        import_module("sortedglm.clustered")
        if route == "dask":
            # Dask would count the mapped pages against a worker's limit.
            cluster = stack.enter_context(loopback_cluster(CORES, memory_limit=0))
            stack.enter_context(Client(cluster)).run(exec, "import sortedglm._blocks")
            X, traffic = in_blocks(file), stack.enter_context(counting_traffic())
        with watching_memory() as peak:
            start = time.perf_counter()
            result = FITS[fit](X, y, ratio)
            seconds = time.perf_counter() - start
    counts = ["–"] * 4
    if traffic:
        counts = [
            f"{traffic.passes} ({traffic.vectors})",
            f"{traffic.columns:,} in {traffic.fetches}",
            f"{traffic.column_bytes / 1e6:,.0f}",
            f"{(traffic.received - traffic.column_bytes) / 1e6:,.0f}",
        ]
    return f"{seconds:.1f}", f"{peak[0] / 1e6:,.0f}", *counts, describe(result, coef)


def describe(result, coef):
    is_path = isinstance(result, sg.Path)
    estimate = result.coefs[[-1]].toarray()[0] if is_path else result.coef_
    true, false = (np.count_nonzero(estimate[mask]) for mask in (coef != 0, coef == 0))
    found = f"{true} true and {false} false features"
    if is_path:
        span = f"α from {result.alphas[0]:.3g} to {result.alphas[-1]:.3g}"
        return f"{result.converged.sum()} certified fits, {span}; the last has {found}"
    labels = result.cluster_labels_
    return (
        f"{found} in {labels.max()} clusters, pair F1 {pair_f1(labels, labels_of(coef)):.3f}, "
        f"error {relative_error(estimate, coef):.1%}"
    )


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="each is fit-order-route")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--columns", type=int, default=200_000)
    parser.add_argument("--ratio", type=float, default=0.1, help="the path's alpha_min_ratio")
    scratch = Path(tempfile.gettempdir()) / "sortedglm-large-data"
    parser.add_argument("--directory", type=Path, default=scratch, help="keeps X between runs")
    options = parser.parse_args()
    shape = options.rows, options.columns
    files = {o: options.directory / f"genotypes-{shape[0]}x{shape[1]}-{o}.npy" for o in "FC"}
    if not all(file.exists() for file in files.values()):
        options.directory.mkdir(parents=True, exist_ok=True)
        write_genotypes(files, *shape)
    y, coef = plant(np.load(files["F"], mmap_mode="r"))
    titles = ["Fit", "Order", "Route", "Seconds", "Peak MB", "Passes (vectors)", "Columns, fetches"]
    titles += ["MB of X received", "Other MB received", "Result"]
    row(*titles)
    print("|" + "---|" * len(titles))
    for case in options.cases:
        fit, order, route = case.split("-")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            cells = pool.submit(measure, fit, route, files[order], y, coef, options.ratio)
            row(fit, order, route, *cells.result())


if __name__ == "__main__":
    main()
