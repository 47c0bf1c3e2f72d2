"""Notes a backend's outputs as `run` left them, to see whether they are finished afterwards."""

import itertools
from collections.abc import Iterable, Sequence

from .._frameworks import Array
from .reachable import Spans, arrays_in, span_of

_MOST_ARRAYS = 16
_ELEMENTS_AN_ARRAY = 32


def _sample_of(array: Array) -> str:
    """Elements from its first to its last, as text, in which a NaN equals itself."""
    is_torch = hasattr(array, "numel")
    count = array.numel() if is_torch else array.size
    places = [(count - 1) * i // (_ELEMENTS_AN_ARRAY - 1) for i in range(_ELEMENTS_AN_ARRAY)]
    if count == 0:
        return ""
    if not is_torch:
        return repr(array.flat[places].tolist())
    return repr(array.take(array.new_empty(0).long().new_tensor(places)).tolist())


def _samples(arrays: Iterable[Array]) -> list[tuple[Array, str]]:
    return [(array, _sample_of(array)) for array in itertools.islice(arrays, _MOST_ARRAYS)]


class OutputWatch:
    def __init__(self, result: object, backend: object | None) -> None:
        """Right after `run` gave `result`. `backend` is given if it has an `unpack` of its own."""
        # First and quickly, before another thread gets far. Lists are filled from the front.
        last = list.__getitem__(result, -1) if isinstance(result, list) and result else None
        self._samples = _samples(arrays_in(last, result))
        arrays = list(arrays_in(result, backend))
        if backend is not None:
            self._samples += _samples(sorted(arrays, key=_bytes_in, reverse=True))
        self._memory = Spans(arrays)

    def has_changed(self, outputs: Sequence[Array]) -> bool:
        memory = Spans(outputs)
        return any(
            memory.meets(span_of(array)) and _sample_of(array) != sample
            for array, sample in self._samples
        )

    def saw(self, outputs: Sequence[Array]) -> bool:
        """Whether these are views of memory that was there when `run` returned."""
        return all(map(self._memory.meets, Spans(outputs)))


def _bytes_in(array: Array) -> int:
    low, high = span_of(array)
    return high - low
