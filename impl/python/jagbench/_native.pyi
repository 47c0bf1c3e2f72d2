from typing import Any

def call(
    backend: str,
    op: str,
    inputs: dict[str, Any],
    params: dict[str, Any],
    updated: set[str],
    torch: bool,
    threads: int,
    /,
) -> list[Any]:
    """An input is an array, (values, offsets), or (a list of items, their ragged dim).

    An output is an array, (values, offsets, longest), or a list. Those in `updated` are left out.
    """

def default_threads() -> int: ...
