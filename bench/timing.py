"""How the peers are timed. timing.h does the same for the C programs."""

import os
import time
from collections.abc import Callable

THREADS = int(os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0)))


def best_ms(step: Callable[[], object]) -> float:
    """The best of at least three runs and BENCH_SECONDS."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < float(os.environ.get("BENCH_SECONDS", "3")):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3
