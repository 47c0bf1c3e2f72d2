"""Joins parts from `code` into the text of one module, which is both run here and handed over."""

import ast
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

_PARTS = Path(__file__).with_name("code")


class Source(NamedTuple):
    imports: list[str]
    code: str

    def run(self) -> dict[str, Any]:
        """The names that it defines."""
        names: dict[str, Any] = {"__name__": __name__}
        exec(compile("\n".join([*self.imports, self.code]), "<the way's code>", "exec"), names)
        return names


def join(settings: Mapping[str, object], parts: Iterable[str]) -> Source:
    """The settings as constants, and then each part, after any others that it imports."""
    imports: set[str] = set()
    bodies = {"settings": "\n".join(f"{name} = {value!r}" for name, value in settings.items())}

    def add(part: str) -> None:
        if part in bodies:
            return
        text = (_PARTS / f"{part}.py").read_text(encoding="utf-8")
        head = [n for n in ast.parse(text).body if isinstance(n, ast.Import | ast.ImportFrom)]
        for node in head:
            if isinstance(node, ast.ImportFrom) and node.level:
                add(node.module or "")
            else:
                imports.add(ast.unparse(node))
        bodies[part] = "\n".join(text.splitlines()[head[-1].end_lineno :]).strip()

    for part in parts:
        add(part)
    return Source(sorted(imports, key=_place_of), "\n\n\n".join(bodies.values()) + "\n")


def _place_of(line: str) -> tuple[bool, bool, str]:
    """The standard library first, as formatters have it."""
    verb, module = line.split()[:2]
    return module.partition(".")[0] not in sys.stdlib_module_names, verb == "from", module
