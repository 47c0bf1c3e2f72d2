"""The tuned CPU kernels, on NumPy arrays or PyTorch tensors.

A batch is a list of arrays, a `Packed`, a jagged nested tensor, an Arrow or Awkward column of
lists, or a `Concatenation`, whose members are then the items. Ragged results take the form of the
first argument, and a column gives a `Packed`. Below, <L, D> is the shape of one item, and B counts
the items. Each op equals the dense op on each item alone.

Every op works inside `torch.compile`. Those that have a backward pass work with autograd, and the
others refuse a tensor that requires a gradient.

A dense input may be what `prepare` made of it. A matrix is then packed only once.

The GIL is released while a kernel runs. `threads` defaults to PyTorch's setting for its tensors,
and otherwise to OpenMP's.
"""

# The extension cannot say what type each op gives, so these signatures do.
# mypy: warn-return-any=False

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeVar, overload

from ._call import call as _call
from ._call import if_set as _if_set
from ._concatenation import Concatenation
from ._frameworks import Array
from ._packed import Packed
from ._packing import from_column, from_offsets, pack, unpack
from ._prepared import prepare
from ._wording import kind_of as _kind_of

__all__ = [
    "adamw",
    "add",
    "attention",
    "bmm",
    "bmm_nt",
    "bmm_tn",
    "causal_conv1d",
    "chain",
    "conv2d",
    "cos",
    "cross_entropy",
    "cumsum",
    "decoder_layer",
    "embedding_bag",
    "encoder_layer",
    "exp",
    "expert_mlp",
    "from_column",
    "from_offsets",
    "from_padded",
    "gelu",
    "l2_norm",
    "layer_norm",
    "linear",
    "lstm",
    "max",
    "mean",
    "mul",
    "pack",
    "paged_attention",
    "prepare",
    "preprocess",
    "relu",
    "resize",
    "rms_norm",
    "rope",
    "sentence_embedding",
    "silu",
    "sin",
    "softmax",
    "sum",
    "to_padded",
    "unpack",
    "var",
]


class _Nested(Protocol):
    """A `torch.Tensor`, described without importing PyTorch."""

    @property
    def is_nested(self) -> bool: ...


_Batch = Packed | Concatenation | list[Any] | _Nested
_Form = TypeVar("_Form", bound=_Batch)


def relu(x: _Form, *, threads: int | None = None) -> _Form:
    """max(x, 0), keeping NaN."""
    return _call("relu", {"x": x}, threads)


def gelu(
    x: _Form, *, approximate: Literal["none", "tanh"] = "none", threads: int | None = None
) -> _Form:
    """The erf form, or its approximation by tanh."""
    return _call("gelu", {"x": x}, threads, approximate=approximate)


def silu(x: _Form, *, threads: int | None = None) -> _Form:
    """x * sigmoid(x)."""
    return _call("silu", {"x": x}, threads)


def sin(x: _Form, *, threads: int | None = None) -> _Form:
    """Of each element."""
    return _call("sin", {"x": x}, threads)


def cos(x: _Form, *, threads: int | None = None) -> _Form:
    """Of each element."""
    return _call("cos", {"x": x}, threads)


def exp(x: _Form, *, threads: int | None = None) -> _Form:
    """Of each element."""
    return _call("exp", {"x": x}, threads)


def chain(
    x: _Form,
    fns: Sequence[Literal["relu", "gelu", "silu", "sin", "cos", "exp"]],
    *,
    threads: int | None = None,
) -> _Form:
    """Those functions in order, in one pass."""
    return _call("chain", {"x": x}, threads, fns=fns)


def add(x: _Form, other: _Batch | Array, *, threads: int | None = None) -> _Form:
    """`x` is <L, D>. `other` is a batch of the same shapes, (D) or (B, 1, D)."""
    return _call("add", {"x": x, "other": other}, threads)


def mul(x: _Form, other: _Batch | Array, *, threads: int | None = None) -> _Form:
    """`x` is <L, D>. `other` is a batch of the same shapes, (D) or (B, 1, D)."""
    return _call("mul", {"x": x, "other": other}, threads)


def sum(x: _Batch, *, threads: int | None = None) -> Array:
    """<L, D> to (B, D). An empty item gives 0."""
    return _call("sum", {"x": x}, threads)


def mean(x: _Batch, *, threads: int | None = None) -> Array:
    """<L, D> to (B, D). An empty item gives NaN."""
    return _call("mean", {"x": x}, threads)


def max(x: _Batch, *, threads: int | None = None) -> Array:
    """<L, D> to (B, D). An empty item gives -inf."""
    return _call("max", {"x": x}, threads)


def var(x: _Batch, *, threads: int | None = None) -> Array:
    """<L, D> to (B, D), dividing by L. An empty item gives NaN."""
    return _call("var", {"x": x}, threads)


def sentence_embedding(x: _Batch, *, threads: int | None = None) -> Array:
    """<L, D> to (B, D): the sum over the root of L. An empty item gives 0."""
    return _call("sentence_embedding", {"x": x}, threads)


def l2_norm(x: _Batch, *, threads: int | None = None) -> Array:
    """(B), each over all of an item's elements."""
    return _call("l2_norm", {"x": x}, threads)


def cumsum(x: _Form, *, threads: int | None = None) -> _Form:
    """Of <L, D>, along L."""
    return _call("cumsum", {"x": x}, threads)


def softmax(x: _Form, *, threads: int | None = None) -> _Form:
    """Of <L, D>, along L."""
    return _call("softmax", {"x": x}, threads)


def layer_norm(
    x: _Form,
    weight: Array,
    bias: Array | None = None,
    *,
    eps: float = 1e-5,
    threads: int | None = None,
) -> _Form:
    """Of <L, D>, over D."""
    return _call("layer_norm", {"x": x, "weight": weight, "bias": bias}, threads, eps=eps)


def rms_norm(x: _Form, weight: Array, *, eps: float = 1e-6, threads: int | None = None) -> _Form:
    """Of <L, D>, over D: x / sqrt(mean(x ** 2) + eps) * weight."""
    return _call("rms_norm", {"x": x, "weight": weight}, threads, eps=eps)


def rope(
    x: _Form, start: Array | None = None, *, theta: float = 10000.0, threads: int | None = None
) -> _Form:
    """Rotary position embedding of <L, heads, E>. Row i of item b is at position `start[b] + i`.

    `start` is int64 (B), and defaults to 0. Columns j and j + E / 2 turn together, as in Llama.
    """
    return _call("rope", {"x": x, "start": start}, threads, theta=theta)


def causal_conv1d(
    x: _Form, weight: Array, bias: Array | None = None, *, threads: int | None = None
) -> _Form:
    """Each column of <L, D> filtered over its last W rows, with zeros before an item's first.

    `weight` is (D, W), and its last column multiplies the row itself.
    """
    return _call("causal_conv1d", {"x": x, "weight": weight, "bias": bias}, threads)


def linear(
    x: _Form, weight: Array, bias: Array | None = None, *, threads: int | None = None
) -> _Form:
    """<L, K> to <L, N>. `weight` is (N, K)."""
    return _call("linear", {"x": x, "weight": weight, "bias": bias}, threads)


def to_padded(
    x: _Batch, *, value: float = 0, length: int | None = None, threads: int | None = None
) -> Array:
    """<L, D> to (B, length, D). `length` defaults to the longest L, and may not be less."""
    return _call("to_padded", {"x": x}, threads, value=value, **_if_set(length=length))


def from_padded(x: Array, lengths: Array, *, threads: int | None = None) -> Packed:
    """A copy of the first `lengths[i]` rows of each item of `x`, which is (B, T, D)."""
    return _call("from_padded", {"x": x, "lengths": lengths}, threads)


def bmm(x: _Form, other: Array, *, threads: int | None = None) -> _Form:
    """<L, K> times (B, K, N) gives <L, N>."""
    return _call("bmm", {"x": x, "other": other}, threads)


def bmm_tn(x: _Batch, other: _Batch, *, threads: int | None = None) -> Array:
    """The transpose of <L, K> times <L, N> gives (B, K, N)."""
    return _call("bmm_tn", {"x": x, "other": other}, threads)


def bmm_nt(x: _Batch, other: _Batch, *, threads: int | None = None) -> list[Array]:
    """<L, K> times the transpose of <M, K> gives <L, M>, which only a list can hold."""
    return _call("bmm_nt", {"x": x, "other": other}, threads)


def attention(
    q: _Form,
    k: _Batch,
    v: _Batch,
    *,
    causal: bool = False,
    scale: float | None = None,
    window: int | None = None,
    threads: int | None = None,
) -> _Form:
    """`q` is <L, heads, E>, `k` <M, groups, E> and `v` <M, groups, N>. It gives <L, heads, N>.

    Causal is end-aligned: query i sees the keys up to i + M - L, and with a `window` only the last
    so many of those. `scale` defaults to 1 / sqrt(E).
    """
    inputs = {"q": q, "k": k, "v": v}
    return _call("attention", inputs, threads, causal=causal, **_if_set(scale=scale, window=window))


def paged_attention(
    q: _Form,
    k_cache: Array,
    v_cache: Array,
    pages: _Batch,
    kv_lengths: Array,
    *,
    causal: bool = True,
    scale: float | None = None,
    threads: int | None = None,
) -> _Form:
    """`attention` of <L, heads, E> on keys and values that lie in caches of (P, S, groups, E).

    Item b has the first `kv_lengths[b]` rows of its `pages`, which are int64 <N>. `kv_lengths` is
    int64 (B). Items may share pages, and slots that are not used may hold anything.
    """
    inputs = {
        "q": q,
        "k_cache": k_cache,
        "v_cache": v_cache,
        "pages": pages,
        "kv_lengths": kv_lengths,
    }
    return _call("paged_attention", inputs, threads, causal=causal, **_if_set(scale=scale))


def encoder_layer(
    x: _Form,
    *,
    in_weight: Array,
    out_weight: Array,
    ff1_weight: Array,
    ff2_weight: Array,
    norm1_weight: Array,
    norm2_weight: Array,
    in_bias: Array | None = None,
    out_bias: Array | None = None,
    ff1_bias: Array | None = None,
    ff2_bias: Array | None = None,
    norm1_bias: Array | None = None,
    norm2_bias: Array | None = None,
    heads: int,
    eps: float = 1e-5,
    threads: int | None = None,
) -> _Form:
    """As PyTorch's `TransformerEncoderLayer` with GELU and no dropout, on <L, D>."""
    inputs = {
        "x": x,
        "in_weight": in_weight,
        "out_weight": out_weight,
        "ff1_weight": ff1_weight,
        "ff2_weight": ff2_weight,
        "norm1_weight": norm1_weight,
        "norm2_weight": norm2_weight,
        "in_bias": in_bias,
        "out_bias": out_bias,
        "ff1_bias": ff1_bias,
        "ff2_bias": ff2_bias,
        "norm1_bias": norm1_bias,
        "norm2_bias": norm2_bias,
    }
    return _call("encoder_layer", inputs, threads, heads=heads, eps=eps)


def decoder_layer(
    x: _Form,
    *,
    norm1_weight: Array,
    norm2_weight: Array,
    q_weight: Array,
    k_weight: Array,
    v_weight: Array,
    out_weight: Array,
    gate_weight: Array,
    up_weight: Array,
    down_weight: Array,
    heads: int,
    eps: float = 1e-6,
    theta: float = 10000.0,
    threads: int | None = None,
) -> _Form:
    """As a Llama layer on <L, D>, with each item's positions counted from 0.

    The matrices are as `nn.Linear` holds them. `k_weight` and `v_weight` are (groups * E, D).
    """
    inputs = {
        "x": x,
        "norm1_weight": norm1_weight,
        "norm2_weight": norm2_weight,
        "q_weight": q_weight,
        "k_weight": k_weight,
        "v_weight": v_weight,
        "out_weight": out_weight,
        "gate_weight": gate_weight,
        "up_weight": up_weight,
        "down_weight": down_weight,
    }
    return _call("decoder_layer", inputs, threads, heads=heads, eps=eps, theta=theta)


def expert_mlp(
    x: _Form,
    gate_weight: Array,
    up_weight: Array,
    down_weight: Array,
    *,
    threads: int | None = None,
) -> _Form:
    """down(silu(gate(x)) * up(x)) of <L, D>, where item b has the rows of expert b.

    `gate_weight` and `up_weight` are (B, F, D), and `down_weight` is (B, D, F).
    """
    weights = {"gate_weight": gate_weight, "up_weight": up_weight, "down_weight": down_weight}
    return _call("expert_mlp", {"x": x, **weights}, threads)


def embedding_bag(
    indices: _Batch,
    table: Array,
    *,
    mode: Literal["sum", "mean", "max"] = "sum",
    threads: int | None = None,
) -> Array:
    """int64 <L> and (V, D) give (B, D). An empty bag gives 0."""
    return _call("embedding_bag", {"indices": indices, "table": table}, threads, mode=mode)


@overload
def cross_entropy(
    logits: _Form,
    target: _Batch,
    *,
    ignore_index: int = ...,
    reduction: Literal["none"],
    threads: int | None = ...,
) -> _Form: ...
@overload
def cross_entropy(
    logits: _Batch,
    target: _Batch,
    *,
    ignore_index: int = ...,
    reduction: Literal["mean"] = ...,
    threads: int | None = ...,
) -> Array: ...
def cross_entropy(
    logits: _Batch,
    target: _Batch,
    *,
    ignore_index: int = -100,
    reduction: Literal["mean", "none"] = "mean",
    threads: int | None = None,
) -> Any:
    """Of <L, C> and int64 <L>: the mean over all the rows that are not ignored, with no dims.

    With the reduction "none" it gives <L>, which holds 0 for a row that is ignored.
    """
    inputs = {"logits": logits, "target": target}
    return _call("cross_entropy", inputs, threads, ignore_index=ignore_index, reduction=reduction)


def lstm(
    x: _Form, w_ih: Array, w_hh: Array, bias: Array | None = None, *, threads: int | None = None
) -> tuple[_Form, Array, Array]:
    """<L, K> to <L, N>, and each item's last h and c as (B, N). The gates are i, f, g, o."""
    inputs = {"x": x, "w_ih": w_ih, "w_hh": w_hh, "bias": bias}
    return _call("lstm", inputs, threads)


def adamw(
    param: _Batch,
    grad: _Batch,
    exp_avg: _Batch,
    exp_avg_sq: _Batch,
    *,
    step: int,
    lr: float = 1e-3,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.01,
    threads: int | None = None,
) -> None:
    """Updates all but `grad` in place, as PyTorch's `AdamW`. `step` counts from 1."""
    inputs = {"param": param, "grad": grad, "exp_avg": exp_avg, "exp_avg_sq": exp_avg_sq}
    _call(
        "adamw",
        inputs,
        threads,
        updated=("param", "exp_avg", "exp_avg_sq"),
        step=step,
        lr=lr,
        beta1=beta1,
        beta2=beta2,
        eps=eps,
        weight_decay=weight_decay,
    )


def conv2d(
    image: list[Any],
    weight: Array,
    bias: Array | None = None,
    *,
    stride: int = 1,
    padding: int = 0,
    threads: int | None = None,
) -> list[Array]:
    """Float <H, W, C> to <H', W', N>, with zeros round each image. `weight` is (N, kh, kw, C).

    Channels come last in both, so give `permute(0, 2, 3, 1)` of an `nn.Conv2d`'s weight.
    """
    # The other forms take their ragged dim for the first, which could swap H and W unnoticed.
    if not isinstance(image, list):
        raise TypeError(f"conv2d: image is {_kind_of(image)}; give a list of images")
    inputs = {"image": image, "weight": weight, "bias": bias}
    return _call("conv2d", inputs, threads, stride=stride, padding=padding)


def resize(
    image: list[Any],
    size: Sequence[int],
    *,
    mode: Literal["bilinear", "bicubic", "nearest"] = "bilinear",
    antialias: bool = True,
    threads: int | None = None,
) -> Array:
    """uint8 or float32 <H, W, C> to (B, h, w, C). `size` is (h, w)."""
    return _call("resize", {"image": image}, threads, size=size, mode=mode, antialias=antialias)


def preprocess(
    image: list[Any],
    *,
    short: int = 256,
    crop: int = 224,
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    std: Sequence[float] = (0.229, 0.224, 0.225),
    threads: int | None = None,
) -> Array:
    """uint8 <H, W, C> to float32 (B, C, crop, crop): resized, cropped, scaled and normalised."""
    return _call(
        "preprocess", {"image": image}, threads, short=short, crop=crop, mean=mean, std=std
    )
