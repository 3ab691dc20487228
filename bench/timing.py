"""How the peers are timed."""

import time
from collections.abc import Callable


def best_ms(step: Callable[[], object]) -> float:
    """The best of at least four runs and three seconds."""
    times: list[float] = []
    begin = time.perf_counter()
    while len(times) < 4 or time.perf_counter() - begin < 3:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3
