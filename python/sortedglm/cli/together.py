"""Running the fit and its folds side by side. One fit alone leaves cores idle."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

from joblib import cpu_count

# Each running fit has its own copies of the table. Together they hold about this many values.
_MOST_VALUES = 50_000_000


def share_cores(jobs: int | None, fits: int, values: int) -> tuple[int, int | None]:
    """How many fits run at once, and the threads of each."""
    workers = min(jobs or cpu_count(), fits, 1 + _MOST_VALUES // values)
    return workers, jobs and jobs // workers


@contextmanager
def started(tasks: Sequence[Callable[[], Any]], workers: int) -> Iterator[list[Callable[[], Any]]]:
    """For each task, a function that waits for its result. Ctrl-C does not wait for any."""
    with ThreadPool(workers) as pool:
        yield [partial(_await, pool.apply_async(task)) for task in tasks]


def _await(result: Any) -> Any:
    # Polars has the system resume a wait after a signal, so one without end would not see Ctrl-C.
    while not result.ready():
        result.wait(0.1)
    return result.get()
