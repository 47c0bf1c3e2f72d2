"""What run.json says of a run. The harness vouches only for its format, so types are checked here.

Any key may be absent, and None is unknown.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from .errors import InputError
from .text import printable

_EXPECTED = {str: "a string", int: "a whole number from 0 up", float: "a number from 0 up"}


@dataclass(frozen=True)
class Gpu:
    """With the ceilings that were measured on it."""

    name: str | None
    capability: str | None
    multiprocessors: int | None
    memory_bytes: int | None
    cache_bytes: int | None  # Of L2.
    driver: str | None
    copy_gb_per_s: float | None  # Read plus written.
    gemm_gflop_per_s: Mapping[str, float | None]  # By dtype.


@dataclass(frozen=True)
class Machine:
    host: str | None
    cpu: str | None
    cores: int | None
    memory_bytes: int | None
    cache_bytes: int | None
    os: str | None
    simd: str | None
    gpu: Gpu | None  # Stored as "card".


@dataclass(frozen=True)
class Build:
    version: str | None
    commit: str | None
    compiler: str | None
    type: str | None


@dataclass(frozen=True)
class Plugin:
    """Where backends or ops that are not built in came from."""

    file: str | None  # None for the peers.
    digest: str | None
    backends: Mapping[str, str]  # Each one's summary.
    versions: Mapping[str, str]  # Of Python and its packages.


@dataclass(frozen=True)
class Spec:
    name: str | None
    description: str | None


@dataclass(frozen=True)
class Header:
    created: str | None
    command: list[str]
    spec: Spec
    seed: int | None
    planned_cells: int | None  # Stored as "cells".
    machine: Machine
    build: Build
    plugins: list[Plugin]


_STORED_KEYS = {"gpu": "card", "planned_cells": "cells"}


def header_of(stored: Mapping[str, Any], where: str) -> Header:
    header: Header = _typed(Header, stored, where)
    return header


def _typed(kind: Any, value: Any, where: str) -> Any:
    """`value` as the annotation `kind`. An object or a list that is absent is empty."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _typed(inner[0], value, where)
    if origin is list and isinstance(value, list | None):
        return [_typed(inner[0], each, where) for each in value or []]
    if origin is not list and kind not in _EXPECTED and isinstance(value, dict | None):
        value = value or {}
        if origin is Mapping:
            return {printable(k): _typed(inner[1], value[k], f'{where}: "{k}"') for k in value}
        keys = ((_STORED_KEYS.get(name, name), hint) for name, hint in get_type_hints(kind).items())
        return kind(*(_typed(hint, value.get(key), f'{where}: "{key}"') for key, hint in keys))
    if kind is str and isinstance(value, str):
        return printable(value)
    is_number = type(value) in (int, float) and value >= 0
    if is_number and (kind is float or (kind is int and value == int(value))):
        return int(value) if kind is int else value
    expected = _EXPECTED.get(kind, "a list" if origin is list else "an object")
    raise InputError(f"{where} must be {expected}, not {json.dumps(value)[:40]}")
