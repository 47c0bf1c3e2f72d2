"""Typed access to a JSON object, with errors that say where the bad value is."""

import json
from collections.abc import Sequence
from math import inf
from typing import NoReturn, TypeVar

from .errors import InputError
from .text import printable

T = TypeVar("T")

# Wider than any real count, time or rate, and narrow enough that ratios and log axes stay finite.
SMALLEST, LARGEST = 1e-30, 1e30


class Fields:
    """The `maybe_` readers give None for a key that is null or absent; the others refuse it."""

    def __init__(self, value: object, where: str) -> None:
        if not isinstance(value, dict):
            raise InputError(f"{where}: expected a JSON object")
        self._values: dict[str, object] = value
        self._where = where

    def refuse(self, key: str, expected: str) -> NoReturn:
        if key not in self._values:
            raise InputError(f'{self._where}: "{key}" is missing')
        got = json.dumps(self._values[key])
        got = got if len(got) <= 40 else got[:37] + "..."
        raise InputError(f'{self._where}: "{key}" must be {expected}, not {got}')

    def _required(self, key: str, value: T | None, expected: str) -> T:
        if value is None:
            self.refuse(key, expected)
        return value

    def maybe_text(self, key: str) -> str | None:
        value = self._values.get(key)
        if value is None:
            return None
        return printable(value) if isinstance(value, str) else self.refuse(key, "a string")

    def text(self, key: str) -> str:
        return self._required(key, self.maybe_text(key), "a string")

    def choice(self, key: str, choices: Sequence[str], default: str | None = None) -> str:
        value = self.maybe_text(key)
        value = self._required(key, default if value is None else value, "a string")
        return value if value in choices else self.refuse(key, f"one of {', '.join(choices)}")

    def texts(self, key: str) -> tuple[str, ...]:
        value = self._values.get(key) or []
        if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
            self.refuse(key, "a list of strings")
        return tuple(value)

    def maybe_number(self, key: str) -> float | None:
        value = self._values.get(key)
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, int | float):
            self.refuse(key, "a number")
        if value != 0 and not SMALLEST <= value <= LARGEST:
            self.refuse(key, f"0 or a number from {SMALLEST:g} to {LARGEST:g}")
        return value

    def maybe_magnitude(self, key: str) -> float | None:
        """Any finite number from 0 up. It suits a figure that is shown, and never divided by."""
        value = self._values.get(key)
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < inf:
            self.refuse(key, "a number from 0 up")
        return value

    def number(self, key: str) -> float:
        return self._required(key, self.maybe_number(key), "a number")

    def positive(self, key: str) -> float:
        return self.number(key) or self.refuse(key, "above 0")

    def positives(self, key: str) -> tuple[float, ...]:
        return self._list(key, SMALLEST, "a list of numbers above 0")

    def numbers(self, key: str) -> tuple[float, ...]:
        return self._list(key, 0, "a list of numbers from 0 up")

    def _list(self, key: str, least: float, expected: str) -> tuple[float, ...]:
        """Empty for a key that is null or absent."""
        value = self._values.get(key)
        if value is None:
            return ()
        if not isinstance(value, list) or not all(
            type(each) in (int, float) and least <= each <= LARGEST for each in value
        ):
            self.refuse(key, expected)
        return tuple(value)

    def maybe_count(self, key: str) -> int | None:
        value = self.maybe_number(key)
        if value is None:
            return None
        return int(value) if value == int(value) else self.refuse(key, "a whole number")

    def count(self, key: str) -> int:
        return self._required(key, self.maybe_count(key), "a whole number")

    def count_or(self, key: str, word: str) -> int | str:
        return word if self._values.get(key) == word else self.count(key)

    def maybe_flag(self, key: str) -> bool | None:
        value = self._values.get(key)
        if value is None or isinstance(value, bool):
            return value
        return self.refuse(key, "true or false")

    def has(self, key: str) -> bool:
        return self._values.get(key) is not None

    def as_json(self) -> str:
        """The whole object on one line; empty if it has no key."""
        return json.dumps(self._values, ensure_ascii=False) if self._values else ""

    def child(self, key: str) -> "Fields":
        """The object under `key`; an empty one when there is none."""
        value = self._values.get(key)
        return Fields({} if value is None else value, f'{self._where}: "{key}"')

    def children(self, key: str) -> list["Fields"]:
        """The objects in the list under `key`; none when there is no list."""
        value = self._values.get(key) or []
        if not isinstance(value, list):
            self.refuse(key, "a list")
        return [Fields(each, f'{self._where}: "{key}"') for each in value]

    def all_texts(self) -> dict[str, str]:
        return {printable(key): self.text(key) for key in self._values}

    def lines(self, key: str) -> str:
        """A text that keeps its line ends; empty when there is none."""
        value = self._values.get(key) if self.maybe_text(key) else ""
        return "\n".join(map(printable, str(value).split("\n")))

    def assignments(self) -> tuple[str, ...]:
        """The whole object as `name=JSON` words, the same whatever the order of its keys."""
        return tuple(
            printable(f"{name}={json.dumps(value, sort_keys=True, ensure_ascii=False)}")
            for name, value in sorted(self._values.items())
        )
