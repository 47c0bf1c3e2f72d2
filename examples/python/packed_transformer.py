"""A small language model that trains on packed documents through jagbench.ops, with no padding.

python packed_transformer.py
"""

# PyTorch has no types here, since it is optional.
# mypy: disallow-subclassing-any=False

from collections.abc import Callable, Iterator

import torch
from torch import nn

from jagbench import Packed, ops

WORDS, WIDTH, HEADS = 24, 32, 4


def linear(x: Packed, layer: nn.Linear) -> Packed:
    return ops.linear(x, layer.weight, layer.bias)


def norm(x: Packed, layer: nn.LayerNorm) -> Packed:
    return ops.layer_norm(x, layer.weight, layer.bias)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: Packed) -> Packed:
        qkv = linear(norm(x, self.norm1), self.qkv).values.unflatten(1, (3, HEADS, -1))
        q, k, v = (x.with_values(part) for part in qkv.unbind(1))
        mixed = ops.attention(q, k, v, causal=True)
        x = x + linear(x.with_values(mixed.values.flatten(1)), self.out)
        return x + linear(ops.gelu(linear(norm(x, self.norm2), self.up)), self.down)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.blocks = nn.ModuleList([Block(), Block()])

    def forward(self, ids: Packed, targets: Packed) -> torch.Tensor:
        x = ids.with_values(self.embedding(ids.values))
        for block in self.blocks:
            x = block(x)
        return ops.cross_entropy(linear(x, self.head), targets)


def train(model: nn.Module, loss_of: Callable[[Packed, Packed], torch.Tensor]) -> Iterator[float]:
    """Gives the loss of each of 50 steps. Each document counts in a stride of its own."""
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
    random = torch.Generator().manual_seed(0)
    for _ in range(50):
        count = int(torch.randint(3, 8, (), generator=random))
        draws = torch.randint(3, 30, (count, 3), generator=random).tolist()
        texts = [(start + torch.arange(n) * (step % 2 + 1)) % WORDS for n, start, step in draws]
        loss = loss_of(ops.pack([ids[:-1] for ids in texts]), ops.pack([ids[1:] for ids in texts]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        yield loss.item()


if __name__ == "__main__":
    model = Model()
    # `torch.compile(model, fullgraph=True)` works as the second argument too.
    for number, value in enumerate(train(model, model), 1):
        print(f"step {number}: loss {value:.3f}")
