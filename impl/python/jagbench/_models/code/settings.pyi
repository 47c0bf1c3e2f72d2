# What the joined module defines before the parts that use it.
from collections.abc import Callable
from typing import Any

MODEL: str
DEVICE: str
DTYPE: str
TRAIN: bool
MAX_LENGTH: int | None
FUNCTION: str
ONE_AT_A_TIME: bool
hidden_states: Callable[[Any, list[Any]], list[Any]]
