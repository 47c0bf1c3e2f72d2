"""A model that a user's .py file describes, by the contract in docs/models.md."""

import os
import random
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._arrays import framework_of
from .._worker.failures import RefusalError, headline
from . import source
from .model import Forward, Model, Priors, Request, Way, bytes_of

#: By function. The first that a file has gives the results of items alone.
_LAYOUTS = {
    "loop": "per-item",
    "padded": "padded",
    "bucketed": "bucketed",
    "foreach": "list",
    "jagged": "packed",
    "padding_free": "packed",
    "block_masked": "block-masked",
}
#: What is guessed of a model whose weights cannot be found.
_LEAST_WEIGHTS = 1 << 16
_TRIAL_LENGTHS = (8, 256, 16384)


class PythonFile(Model):
    is_users = True

    def __init__(self, request: Request) -> None:
        self._name = request.model
        path = os.path.expanduser(request.model)  # noqa: PTH111 (Path's raises for an unknown user)
        if not os.path.isfile(path):  # noqa: PTH113 (and for a name that is too long)
            raise RefusalError(f"there is no file {self._name!r}; check the path")
        self.request = request._replace(model=str(Path(path).resolve()))
        self._seed(request.seed)
        try:
            self._module = source.join(self.request.settings(), ["python_file"]).run()[
                "load_model"
            ]()
        except BaseException as error:  # A script may call sys.exit.
            absent = isinstance(error, ModuleNotFoundError)
            where = f" in {sys.executable}; JAGBENCH_PYTHON can name another Python" * absent
            raise RefusalError(self.explain(error) + where) from error
        defined = vars(self._module)
        functions = [name for name in _LAYOUTS if callable(defined.get(name))]
        self.max_length = limit = defined.get("MAX_LENGTH")
        self._find_weights()
        self._require(callable(defined.get("item")), "a function item(length) that makes one input")
        self._require(bool(functions), f"a function named one of {', '.join(_LAYOUTS)}")
        self._require(
            limit is None or (type(limit) is int and limit > 0),
            f"MAX_LENGTH to be a whole number above 0, not {limit!r}",
        )
        self._require(
            request.dtype == "f32" or "setup" in defined,
            f"a function setup(device, dtype, train) to run in {request.dtype}",
        )
        self._require(
            not request.train or bool(self.parameters),
            "a global PyTorch module or tensor that requires gradients, for --pass train",
        )
        self._require_an_item()
        self.ways = {"loop": self._way("loop", functions[0])} | {
            name.replace("_", "-"): self._way(name, name) for name in functions
        }
        self._forwards: dict[str, Forward] = {}

    def items(self, lengths: Sequence[int], seed: int) -> list[Any]:
        self._seed(seed)
        return [self._module.item(length) for length in lengths]

    def forward_of(self, way: str) -> Forward:
        if way not in self._forwards:
            names = self.ways[way].source.run()
            names["load_model"] = lambda: self._module  # All the ways share one copy.
            self._forwards[way] = names["forward"]
        return self._forwards[way]

    def alone(self, items: list[Any]) -> list[Any]:
        forward = self.forward_of("loop")
        return [result for item in items for result in forward([item])]

    def explain(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {each.lineno}" for each in frames if each.filename == self.request.model]
        return f"{self._name!r}{''.join(lines[-1:])}: {headline(error)}"

    def _require(self, holds: bool, demand: str) -> None:
        if not holds:
            raise RefusalError(f"{self._name!r} needs {demand}; see docs/models.md")

    def _require_an_item(self) -> None:
        """A file may refuse some lengths, such as those shorter than a convolution."""
        for length in _TRIAL_LENGTHS:
            try:
                self._module.item(min(length, self.max_length or length))
                return
            except Exception as error:
                reason = self.explain(error)
        raise RefusalError(f"item(length) fails in {reason}")

    def _way(self, name: str, function: str) -> Way:
        settings = {"FUNCTION": function, "ONE_AT_A_TIME": name != function}
        return Way(_LAYOUTS[name], source.join(self.request.settings() | settings, ["python_file"]))

    @staticmethod
    def _seed(seed: int) -> None:
        random.seed(seed)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)

    def _find_weights(self) -> None:
        """Among the file's globals, and in lists and dicts there."""
        values: list[Any] = []
        for name, value in vars(self._module).items():
            if not name.startswith("__"):
                held = list(value.values()) if isinstance(value, dict) else value
                values += held if isinstance(held, list | tuple) else [held]
        kind = sys.modules["torch"].nn.Module if "torch" in sys.modules else ()
        self.modules = [value for value in values if isinstance(value, kind)]
        weights = [value for value in values if framework_of(value)]
        for module in self.modules:
            weights += [*module.parameters(), *module.buffers()]
        trained = (each for each in weights if getattr(each, "requires_grad", False))
        self.parameters = list({id(each): each for each in trained if each.is_leaf}.values())
        self.weight_bytes = bytes_of(weights)
        # As if it were a transformer of a few layers, in f32.
        count, passes = max(self.weight_bytes // 4, _LEAST_WEIGHTS), 3 if self.request.train else 1
        self.priors = Priors(passes * 2 * count, passes * count**0.5, passes * 8 * count**0.5)
