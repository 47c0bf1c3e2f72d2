"""onnxruntime: ONNX Runtime's CPU kernels, with its fused ops wherever they are faster."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._frameworks import Array
from ..._problem import Problem
from .graph import Affine, Attention, Graph, Value
from .onnx_session import REFUSALS, Model
from .peer import Engine

_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)
#: GroupQueryAttention takes only heads whose size is a multiple of this.
_GQA_HEAD_STEP = 8


class OnnxGraph(Graph):
    refusals = REFUSALS

    def __init__(self, problem: Problem, design: str) -> None:
        super().__init__(problem, design)
        self._model = Model(problem.dtype)
        self._node = self._model.node

    @classmethod
    def designs(cls, problem: Problem) -> Sequence[str]:
        """Each names the op for attention. ONNX's own is the fastest on short items, and takes any
        call. The others have tiled kernels, and GroupQueryAttention skips what is masked."""
        if problem.op == "decoder_layer" or problem.params.get("causal"):
            return "Attention", "GroupQueryAttention"
        if problem.op in ("attention", "encoder_layer"):
            return "Attention", "MultiHeadAttention"
        return super().designs(problem)

    def input(self, array: Array) -> Value:
        return self._model.input(array)

    def constant(self, array: Array) -> Value:
        return self._model.weight(array)

    def output(self, value: Value, array: Array) -> None:
        self._model.output(value, array)

    def compile(self) -> Callable[[], object]:
        return self._model.compile(self.problem.threads)

    def _integers(self, values: object, dtype: type = np.int64) -> Value:
        return self._model.literal(np.array(values, dtype))

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self._node("Reshape", x, self._integers(shape))

    def split(self, x: Value, rows: Sequence[int]) -> Sequence[Value]:
        if len(rows) == 1:
            return [x]
        return self._model.nodes("Split", len(rows), x, self._integers(rows))

    def concatenate(self, parts: Sequence[Value]) -> Value:
        return parts[0] if len(parts) == 1 else self._node("Concat", *parts, axis=0)

    def add(self, x: Value, other: Value) -> Value:
        return self._node("Add", x, other)

    def product(self, x: Value, other: Value, transposed: str = "nn") -> Value:
        first, second = (int(letter == "t") for letter in transposed)
        return self._node("com.microsoft.FusedMatMul", x, other, transA=first, transB=second)

    def linear(self, x: Value, layer: Affine) -> Value:
        return self._node("Gemm", x, *layer, transB=1)

    def linear_gelu(self, x: Value, layer: Affine) -> Value:
        hidden = self.linear(x, Affine(layer.weight))
        if layer.bias is None:
            return self._node("Gelu", hidden)
        return self._node("com.microsoft.BiasGelu", hidden, layer.bias)

    def layer_norm(self, x: Value, norm: Affine) -> Value:
        """After an Add, this takes a third of the time of SkipLayerNormalization, or less."""
        return self._node("LayerNormalization", x, *norm, epsilon=self._eps)

    @property
    def _eps(self) -> float:
        return float(self.problem.params["eps"])

    def rms_norm(self, x: Value, weight: Value) -> Value:
        return self._node("RMSNormalization", x, weight, epsilon=self._eps)

    def gated(self, gate: Value, up: Value) -> Value:
        return self._node("Mul", self._node("com.microsoft.QuickGelu", gate, alpha=1.0), up)

    def rotate(self, x: Value, heads: int, positions: Array, angles: Array) -> Value:
        """Each row is an item, since an item may be no longer than the tables."""
        rows = self.reshape(x, (len(positions), 1, -1))
        tables = (self.constant(each(angles).astype(np.float32)) for each in (np.cos, np.sin))
        return self._node(
            "RotaryEmbedding", rows, *tables, self._integers(positions[:, None]), num_heads=heads
        )

    def attend(self, q: Value, k: Value, v: Value, call: Attention) -> Value:
        if call.scale <= 0:
            # These ops refuse such a scale, or take 0 for the usual one.
            q = self._node("Mul", q, self._model.literal(np.array(call.scale, np.float32)))
            call = call._replace(scale=1.0)
        is_plain = call.mask is None and call.key_size == call.value_size
        if self.design == "MultiHeadAttention" and is_plain and call.heads == call.groups:
            op = "com.microsoft.MultiHeadAttention"
            return self._node(op, q, k, v, num_heads=call.heads, scale=call.scale)
        shared = {"kv_num_heads": call.groups, "scale": call.scale}
        suits_groups = is_plain and call.causal and call.key_size % _GQA_HEAD_STEP == 0
        if self.design == "GroupQueryAttention" and suits_groups:
            last_keys = self._integers([call.keys - 1] * call.items, np.int32)
            inputs = q, k, v, None, None, last_keys, self._integers(call.keys, np.int32)
            op = "com.microsoft.GroupQueryAttention"
            return self._model.nodes(op, 3, *inputs, num_heads=call.heads, **shared)[0]
        return self._node(
            "Attention", q, k, v, call.mask, q_num_heads=call.heads, is_causal=call.causal, **shared
        )

    def convolve(self, images: Value, filters: Affine, stride: int, padding: int) -> Value:
        """With constant filters, the optimiser makes all this one convolution in blocks of
        channels (NCHWc), between two reorders."""
        planes, weight = (
            self._node("Transpose", each, perm=_CHANNELS_FIRST) for each in (images, filters.weight)
        )
        y = self._node(
            "Conv", planes, weight, filters.bias, strides=[stride] * 2, pads=[padding] * 4
        )
        return self._node("Transpose", y, perm=_CHANNELS_LAST)


class OnnxRuntime(Engine):
    name = "onnxruntime"
    graph = OnnxGraph


BACKENDS = [OnnxRuntime]
