"""Items packed into rows as wide as the longest, under a block-diagonal mask."""

import bisect
from typing import Any

import torch

from .causal import is_causal
from .positions import restarted_positions


def fill_rows(lengths: list[int]) -> list[list[int]]:
    """The items of each row, by best fit. `lengths` go down, and the first is a row's width."""
    rows: list[list[int]] = []
    # The room that is left in each row, rising. Of equal ones, the last to be filled comes first.
    rooms: list[tuple[int, int]] = []
    for item, length in enumerate(lengths):
        fullest = bisect.bisect_left(rooms, length, key=lambda entry: entry[0])
        if fullest < len(rooms):
            room, row = rooms.pop(fullest)
        else:
            room, row = lengths[0], len(rows)
            rows.append([])
        rows[row].append(item)
        bisect.insort_left(rooms, (room - length, row), key=lambda entry: entry[0])
    return rows


def block_mask(model: Any, owners: torch.Tensor) -> Any:
    """Lets a token see only those with the same number in `owners`, which is (rows, width)."""
    config, causal, width = model.config.get_text_config(), is_causal(model), owners.shape[1]
    hidden = torch.tensor(torch.finfo(model.dtype).min, dtype=model.dtype, device=model.device)

    def within(reach: int) -> torch.Tensor:
        near = torch.ones(width, width, dtype=torch.bool, device=model.device)
        near = near.triu_(-reach).tril_(0 if causal else reach)
        return torch.where((owners[:, None, :, None] == owners[:, None, None]) & near, 0, hidden)

    # The model takes this mask in place of its own, so it must have any sliding window too.
    window, kinds = getattr(config, "sliding_window", None), getattr(config, "layer_types", None)
    if not window or window >= width:
        return within(width)
    reach = window - 1 if causal else window
    if not kinds or set(kinds) == {"sliding_attention"}:
        return within(reach)
    if "sliding_attention" not in kinds:
        return within(width)
    return {"full_attention": within(width), "sliding_attention": within(reach)}


def hidden_states(model: Any, items: list[torch.Tensor]) -> list[torch.Tensor]:
    lengths = [len(item) for item in items]
    width = lengths[0]
    # Each row ends with padding, which is masked like one more item.
    pieces: list[torch.Tensor] = []
    places = {}
    for row in fill_rows(lengths):
        for item in row:
            places[item] = len(pieces)
            pieces.append(items[item])
        if room := width - sum(lengths[item] for item in row):
            pieces.append(items[0].new_zeros(room))
    ids, sizes = torch.cat(pieces), [len(piece) for piece in pieces]
    owners = torch.repeat_interleave(torch.tensor(sizes)).view(-1, width).to(model.device)
    states = model(
        input_ids=ids.view(-1, width).to(model.device),
        position_ids=restarted_positions(model, ids, sizes).view(-1, width).to(model.device),
        attention_mask=block_mask(model, owners),
        use_cache=False,
    )[0]
    parts = states.flatten(0, 1).split(sizes)
    return [parts[places[item]] for item in range(len(items))]
