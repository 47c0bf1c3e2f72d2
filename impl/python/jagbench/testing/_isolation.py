"""`assert_isolated`: its arguments, and what it says when it fails."""

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._arrays import framework_of
from .._wording import kind_of
from ._isolation_calls import Caller, can_have_gradient
from ._isolation_items import arrays_of, copied, dtype_name, have_same_values
from ._isolation_rounding import TOLERANCES, Tolerance
from ._isolation_search import Leak, Search

_LENGTHS_SHOWN = 16
_CAUSES = {
    "values": "a missing mask, or a convolution, a state or a statistic that runs across items",
    "length": "positions that do not restart, or padding that reaches a result",
    "presence": "a use of the batch's size, of an item's place in it, or of its padding",
}


def assert_isolated(
    forward: Callable[[list[Any]], Any],
    items: Sequence[Any],
    *,
    gradients: bool | Iterable[Any] = False,
    exact: bool = False,
    tolerance: float | None = None,
    vary: Callable[[Any], Any] | None = None,
    seed: int = 0,
) -> None:
    """Raises AssertionError if an item's result depends on the other items by more than rounding.

    Args:
        forward: Takes a list of items and gives a list of results, batching them as it likes. It is
            given copies, so it may write to them.
        items: Two or more NumPy arrays or PyTorch tensors, of real numbers or ids, with their rows
            on the first axis. An item may also be a tuple, list, dict or dataclass of them.
        gradients: True also checks the gradients of the items. Parameters, such as
            `model.parameters()`, also check each item's share of their gradients.
        exact: Demands the same bits for an item, whatever batch it is in.
        tolerance: The share of a row's size that rounding may change it by. The default follows the
            coarsest dtype of the items and results, so give one if `forward` uses a coarser one.
        vary: Gives a valid item of the same shapes with other values, new ones at each call. By
            default they are made from the values that `items` have.
        seed: Of those values.

    Raises:
        AssertionError: It says which item reached which, how, and from what row on.
        TypeError, ValueError: The check cannot be made, as for a `forward` that is random.
    """
    __tracebackhide__ = True
    _require_options(forward, exact, tolerance, vary, seed)
    filled = _filled_items(items)
    caller = _caller(forward, items, gradients)
    search = Search(
        caller,
        items,
        seed=int(seed),
        vary=None if vary is None else lambda index: _varied(vary, items[index]),
        exact=exact,
        tolerance=None if tolerance is None else Tolerance(tolerance, tolerance),
    )
    for index in filled:
        if have_same_values(search.varied(index).value, items[index]):
            raise ValueError(
                f"items[{index}] cannot be changed, as no other values are known to be valid; give "
                "items with two or more different ids, or vary=, a function that makes others"
            )
    found = [x for each in search.outputs for x in each.values() if x.is_gradient]
    if found and not any(output.values.any() for output in found):
        raise ValueError(
            "gradients: they are all 0, so no leak could show in them; forward must give tensors "
            "that depend on them, outside torch.no_grad()"
        )
    if leak := search.leak(faint=tolerance is None):
        raise AssertionError(_message(leak, exact, tolerance))


def _require_options(forward: Any, exact: Any, tolerance: Any, vary: Any, seed: Any) -> None:
    if not callable(forward):
        raise TypeError(
            f"forward is {kind_of(forward)}; give a function from a list of items to a "
            "list of results, and then the items"
        )
    if vary is not None and not callable(vary):
        raise TypeError(f"vary is {kind_of(vary)}; give a function from an item to an item")
    if not isinstance(exact, bool):
        raise TypeError(f"exact is {exact!r}; give True or False")
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**62:
        raise ValueError(f"seed is {seed!r}; give a whole number from 0 to 2**62 - 1")
    if tolerance is None:
        return
    if not isinstance(tolerance, numbers.Real) or not 0 < float(tolerance) < 1:
        raise ValueError(
            f"tolerance is {tolerance!r}; give a number between 0 and 1, or exact=True for none"
        )
    if exact:
        raise ValueError("tolerance does not go with exact=True; leave one of them out")


def _filled_items(items: Any) -> list[int]:
    """The indices of those that have any values."""
    if not isinstance(items, list | tuple):
        raise TypeError(f"items is {kind_of(items)}; give a list, with one entry an item")
    filled = []
    for index, item in enumerate(items):
        if not (arrays := arrays_of(item).values()):
            raise TypeError(
                f"items[{index}] is {kind_of(item)} with no array in it; give a NumPy "
                "array or a PyTorch tensor, or a tuple or dict of them"
            )
        if any(getattr(x, "is_nested", False) or dtype_name(x) == "object" for x in arrays):
            raise TypeError(f"items[{index}] is itself ragged; give its parts as plain arrays")
        if any(math.prod(array.shape) for array in arrays):
            filled.append(index)
    if len(filled) < 2:
        raise ValueError(
            f"items has {len(filled)} with any values, so none can reach another; give two or more "
            "that are not empty"
        )
    return filled


def _caller(forward: Callable[[list[Any]], Any], items: Sequence[Any], gradients: Any) -> Caller:
    if gradients is False:
        return Caller(forward)
    has_inputs = any(map(can_have_gradient, arrays_of(items).values()))
    if gradients is True:
        if not has_inputs:
            raise ValueError(
                "gradients=True needs items that are PyTorch tensors of real numbers; for token "
                "ids, give gradients=model.parameters()"
            )
        return Caller(forward, input_gradients=True)
    is_many = isinstance(gradients, Iterable) and not framework_of(gradients)
    given = list(gradients) if is_many else [gradients]
    parameters = [each for each in given if getattr(each, "requires_grad", False)]
    if not parameters or any(framework_of(each) != "torch" for each in given):
        raise TypeError(
            "gradients must be True, False or tensors of which some require a gradient, as in "
            "gradients=model.parameters()"
        )
    return Caller(forward, has_inputs, parameters)


def _varied(vary: Callable[[Any], Any], item: Any) -> Any:
    def form(value: Any) -> dict[str, str]:
        return {at: f"{x.dtype} {tuple(x.shape)}" for at, x in arrays_of(value).items()}

    other = vary(copied(item))
    if form(other) != form(item):
        found, expected = (", ".join(form(each).values()) for each in (other, item))
        raise ValueError(
            f"vary gave {found or 'no array'} for {expected}; it must keep the item's shapes and "
            "dtypes, and change only the values"
        )
    return other


def _message(leak: Leak, exact: bool, tolerance: float | None) -> str:
    lengths = ", ".join(map(str, leak.lengths[:_LENGTHS_SHOWN]))
    more = ", ..." * (len(leak.lengths) > _LENGTHS_SHOWN)
    lines = [str(leak), f"The items' lengths were {lengths}{more}."]
    lines.append(f"Look for {_CAUSES[leak.through]}.")
    if leak.change.error < TOLERANCES["bf16"].alone:
        if exact:
            lines.append("It may be only rounding, which exact=True does not allow.")
        elif tolerance is None and leak.change.error > TOLERANCES["f32"].neighbours:
            lines.append("If forward computes in a coarser dtype than it returns, give tolerance=.")
    return "\n".join(lines)
