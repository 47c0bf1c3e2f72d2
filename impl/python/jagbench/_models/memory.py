"""The peak memory of one call."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path


def _resident() -> dict[str, int]:
    lines = (line.split() for line in Path("/proc/self/status").read_text().splitlines())
    return {words[0].rstrip(":"): 1024 * int(words[1]) for words in lines if words[-1:] == ["kB"]}


class CpuPeak:
    """Counts resident memory, so that what no framework allocates counts too."""

    def __init__(self, weight_bytes: int) -> None:
        self._weight_bytes = weight_bytes
        self._start: int | None = None
        # Otherwise the call could use what earlier ones freed, and seem to need nothing.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        with suppress(OSError, KeyError):
            Path("/proc/self/clear_refs").write_text("5")
            now = _resident()
            self._start = now["VmHWM"] - now["RssFile"]

    def read(self) -> int | None:
        """None where the kernel cannot reset its high-water mark."""
        if self._start is None:
            return None
        # Weights and libraries are mapped from files, and come in as they are first touched.
        now = _resident()
        return self._weight_bytes + max(now["VmHWM"] - now["RssFile"] - self._start, 0)


class GpuPeak:
    """Counts what PyTorch's caching allocator has given out, which includes the weights."""

    def __init__(self) -> None:
        self._cuda = sys.modules["torch"].cuda
        self._cuda.reset_peak_memory_stats()

    def read(self) -> int | None:
        return int(self._cuda.max_memory_allocated())
