"""Imports a plug-in, and finds what it declares."""

import hashlib
import importlib
import importlib.util
import itertools
import sys
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from .._backend import DECLARED, Backend
from .._frameworks import FRAMEWORKS, framework_named
from .._layouts import LAYOUTS
from .._new_op import NewOp
from .failures import RefusalError, headline

_LISTS = (list, tuple, set, frozenset)
_CHOICES = {
    "dtypes": Backend.dtypes,
    "passes": ("forward", "backward", "train"),
    "devices": ("cpu", "cuda"),
}


@dataclass
class Declarations:
    backends: list[type[Backend]] = field(default_factory=list)
    ops: list[NewOp] = field(default_factory=list)


def import_plugin(file: str) -> Declarations:
    """Raises RefusalError, with the line at fault."""
    try:
        declared = _declarations_in(_import(Path(file)))
        for kind in declared.backends:
            require_valid(kind)
            framework_named(kind.framework)
    except RefusalError:
        raise
    except BaseException as error:  # A script may call sys.exit.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"line {frame.lineno}: " for frame in frames if frame.filename == file]
        absent = isinstance(error, ModuleNotFoundError)
        where = f" in {sys.executable}; JAGBENCH_PYTHON can name another Python" if absent else ""
        raise RefusalError("".join(lines[-1:]) + headline(error) + where) from error
    _require_one_class_a_pass(declared.backends)
    return declared


def digests_of_neighbours(file: str) -> dict[str, str]:
    """Of the modules that were imported from a plug-in's folder, by their paths from there."""
    folder = Path(file).parent
    digests = {}
    for name, module in sorted(sys.modules.items()):
        # A lazy module may import others when it is asked for an attribute.
        source = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(source, str) or source == file or folder not in Path(source).parents:
            continue
        # Not those of an environment that merely lies below it.
        path = Path(source).relative_to(folder)
        if path.parts[0].partition(".")[0] == name.partition(".")[0] and Path(source).is_file():
            digests[str(path)] = hashlib.sha256(Path(source).read_bytes()).hexdigest()[:16]
    return digests


def _import(path: Path) -> ModuleType:
    # Last, so that a file beside it cannot hide a package from us or from its framework.
    sys.path.append(str(path.parent))
    # Under its own name another plug-in can import it, unless that would hide another module.
    name = path.stem
    found = importlib.util.find_spec(name) if name.isidentifier() else None
    if found is not None and found.origin == str(path):
        return importlib.import_module(name)
    name = f"jagbench_plugin_{len(sys.path)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _declarations_in(module: ModuleType) -> Declarations:
    """Only what the file itself defines: it may import from another plug-in."""
    found = {id(entry): entry for entry in vars(module).get(DECLARED, ())}
    for value in vars(module).values():
        is_backend = isinstance(value, type) and issubclass(value, Backend)
        if is_backend and value.__module__ == module.__name__ and hasattr(value, "name"):
            found[id(value)] = value
    return Declarations(
        [entry for entry in found.values() if isinstance(entry, type)],
        [entry for entry in found.values() if isinstance(entry, NewOp)],
    )


def require_valid(kind: type[Backend]) -> None:
    """Raises RefusalError, which names the attribute at fault."""

    def require(holds: bool, demand: str) -> None:
        if not holds:
            raise RefusalError(f"the backend {kind.name!r}: {demand}")

    require(isinstance(kind.name, str), "its name must be a string")
    require(isinstance(kind.summary, str), "its summary must be a string")
    require(callable(getattr(kind, "run", None)), "it has no method run")
    require(kind.framework in FRAMEWORKS, f"framework must be one of {', '.join(FRAMEWORKS)}")
    require(kind.layout in LAYOUTS, f"layout must be one of {', '.join(LAYOUTS)}")
    options = kind.op_options
    are_names = isinstance(options, _LISTS) and all(isinstance(name, str) for name in options)
    require(are_names, f"op_options must be a list of names, not {options!r}")
    for attribute in ("ops", *_CHOICES):
        names = getattr(kind, attribute, None)
        is_list = isinstance(names, _LISTS) and len(names) > 0
        require(is_list, f"{attribute} must be a list of names, not {names!r}")
        choices = _CHOICES.get(attribute)
        for name in names or ():
            require(isinstance(name, str), f"{attribute} has {name!r}, which is not a name")
            if choices is not None:
                require(name in choices, f"{attribute} has {name!r}, not {', '.join(choices)}")


def _require_one_class_a_pass(kinds: list[type[Backend]]) -> None:
    seen = set()
    for kind in kinds:
        for op, pass_ in itertools.product(dict.fromkeys(kind.ops), dict.fromkeys(kind.passes)):
            if (kind.name, op, pass_) in seen:
                raise RefusalError(
                    f"the backend {kind.name!r} is declared twice for the {pass_} pass of {op!r}; "
                    "give each declaration its own passes"
                )
            seen.add((kind.name, op, pass_))
