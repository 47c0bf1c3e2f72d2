"""openvino: OpenVINO's CPU plug-in, on the patterns that its compiler fuses."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import openvino
from openvino import opset13 as ops

from ..._frameworks import Array
from ..._problem import Problem
from . import threads
from .graph import Affine, Attention, Graph, Value
from .peer import Engine

_CHANNELS_FIRST, _CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
#: As the plug-in lists them among its capabilities, where the CPU has instructions for them.
_CAPABILITIES = {"bf16": "BF16", "f16": "FP16"}

_core = functools.cache(openvino.Core)


@functools.cache
def _precision(dtype: str) -> str:
    capabilities = _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return dtype if _CAPABILITIES.get(dtype) in capabilities else "f32"


def settings(problem: Problem) -> dict[str, Any]:
    """The plug-in would otherwise take bf16 for f32 where it can, and every core."""
    return {
        "INFERENCE_PRECISION_HINT": _precision(problem.dtype),
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
        "NUM_STREAMS": "1",
        "INFERENCE_NUM_THREADS": problem.threads,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": bool(threads.cores_to_pin(problem.threads)),
    }


class VinoGraph(Graph):
    """The graph is in f32, as a converted model is, and the plug-in lowers its precision."""

    refusals = (RuntimeError,)

    def __init__(self, problem: Problem, design: str) -> None:
        super().__init__(problem, design)
        self._type = getattr(openvino.Type, problem.dtype)
        self._inputs: list[tuple[Any, Array]] = []
        self._outputs: list[tuple[Any, Array]] = []

    @classmethod
    def designs(cls, problem: Problem) -> Sequence[str]:
        """With "snippets" the plug-in generates a kernel for attention, and with "primitives" it
        calls oneDNN for each step. Its grouped product takes only constant weights."""
        if problem.op in ("attention", "encoder_layer", "decoder_layer"):
            return "snippets", "primitives"
        if problem.op in ("bmm", "expert_mlp") and problem.constants:
            return "plain", "grouped"
        return super().designs(problem)

    def input(self, array: Array) -> Value:
        parameter = ops.parameter(array.shape, self._type)
        self._inputs.append((parameter, array))
        return parameter if self.problem.dtype == "f32" else ops.convert(parameter, "f32")

    def constant(self, array: Array) -> Value:
        return ops.constant(array)

    def output(self, value: Value, array: Array) -> None:
        if self.problem.dtype == "bf16" and _precision("bf16") == "f32":
            value = self._rounded_to_bf16(value)
        narrowed = value if self.problem.dtype == "f32" else ops.convert(value, self._type)
        self._outputs.append((ops.result(narrowed), array))

    def _rounded_to_bf16(self, x: Value) -> Value:
        """Without bf16 instructions the plug-in's cast truncates. Veltkamp's splitting first rounds
        to the nearest number of 8 bits, wherever its product cannot overflow."""
        scaled = ops.multiply(x, self._number(2**16 + 1))
        rounded = ops.add(ops.subtract(x, scaled), scaled)
        return ops.select(ops.less(ops.absolute(x), self._number(2.0**111)), rounded, x)

    def compile(self) -> Callable[[], object]:
        results, parameters = ([node for node, _ in each] for each in (self._outputs, self._inputs))
        chosen = {"SNIPPETS_MODE": "DISABLE"} if self.design == "primitives" else {}
        model = openvino.Model(results, parameters)
        compiled = _core().compile_model(model, "CPU", settings(self.problem) | chosen)
        request = compiled.create_infer_request()
        sides = (request.set_input_tensor, self._inputs), (request.set_output_tensor, self._outputs)
        for bind, ports in sides:
            for index, (_, array) in enumerate(ports):
                bind(index, openvino.Tensor(array, openvino.Shape(array.shape), self._type))
        # Python's wrapper would look over the inputs in every call. The outputs are not copied.
        compiled_request: Any = super(openvino.InferRequest, request)
        return functools.partial(compiled_request.infer, {}, True, False)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return ops.reshape(x, list(shape), special_zero=False)

    def split(self, x: Value, rows: Sequence[int]) -> Sequence[Value]:
        return [x] if len(rows) == 1 else list(ops.variadic_split(x, 0, list(rows)).outputs())

    def concatenate(self, parts: Sequence[Value]) -> Value:
        return parts[0] if len(parts) == 1 else ops.concat(list(parts), 0)

    def add(self, x: Value, other: Value | None) -> Value:
        return x if other is None else ops.add(x, other)

    def product(self, x: Value, other: Value, transposed: str = "nn") -> Value:
        return ops.matmul(x, other, *(letter == "t" for letter in transposed))

    def grouped_linear(self, x: Value, weights: Value, rows: Sequence[int]) -> Value:
        ends = np.array(list(itertools.accumulate(rows)), np.int32)
        return openvino.opset17.grouped_matmul(x, weights, ends)

    def linear(self, x: Value, layer: Affine) -> Value:
        return self.add(self.product(x, layer.weight, "nt"), layer.bias)

    def linear_gelu(self, x: Value, layer: Affine) -> Value:
        return ops.gelu(self.linear(x, layer), "erf")

    def layer_norm(self, x: Value, norm: Affine) -> Value:
        unit = ops.mvn(x, [1], True, float(self.problem.params["eps"]), "inside_sqrt")
        return self.add(ops.multiply(unit, norm.weight), norm.bias)

    def _number(self, value: float) -> Value:
        return ops.constant(np.array(value, np.float32))

    def rms_norm(self, x: Value, weight: Value) -> Value:
        squares = ops.reduce_mean(ops.power(x, self._number(2)), [-1], keep_dims=True)
        root = ops.sqrt(ops.add(squares, self._number(self.problem.params["eps"])))
        return ops.multiply(weight, ops.multiply(x, ops.power(root, self._number(-1))))

    def gated(self, gate: Value, up: Value) -> Value:
        return ops.multiply(ops.swish(gate), up)

    def rotate(self, x: Value, heads: int, positions: Array, angles: Array) -> Value:
        """As Llama's code has it, with each row as an item of one position."""
        half = angles.shape[1]
        x = self.reshape(x, (len(positions), heads, 1, 2 * half))
        cos, sin = (
            self.constant(np.tile(each(angles).astype(np.float32), 2)[positions, None, None])
            for each in (np.cos, np.sin)
        )
        first, second = ops.variadic_split(x, 3, [half, half]).outputs()
        turned = ops.concat([ops.multiply(second, self._number(-1)), first], -1)
        return ops.add(ops.multiply(x, cos), ops.multiply(turned, sin))

    def attend(self, q: Value, k: Value, v: Value, call: Attention) -> Value:
        sharing = call.heads // call.groups

        def by_head(x: Value, rows: int, heads: int) -> Value:
            x = ops.transpose(self.reshape(x, (call.items, rows, heads, -1)), [0, 2, 1, 3])
            if sharing == 1:
                return x
            if not call.causal and call.mask is None:
                # As further queries of their group, its heads read its keys once.
                return self.reshape(x, (call.items, call.groups, heads // call.groups * rows, -1))
            return self.reshape(x, (call.items * call.groups, heads // call.groups, rows, -1))

        q = by_head(q, call.queries, call.heads)
        k, v = (by_head(each, call.keys, call.groups) for each in (k, v))
        scale = None if call.scale == call.key_size**-0.5 else self._number(call.scale)
        # The scale is an input, which comes after the mask.
        mask = self._number(0) if call.mask is None and scale is not None else call.mask
        y = ops.scaled_dot_product_attention(q, k, v, mask, scale, call.causal)
        y = ops.transpose(self.reshape(y, (call.items, call.heads, call.queries, -1)), [0, 2, 1, 3])
        return self.reshape(y, (call.items, call.queries, -1))

    def convolve(self, images: Value, filters: Affine, stride: int, padding: int) -> Value:
        planes, weight = (ops.transpose(each, _CHANNELS_FIRST) for each in (images, filters.weight))
        y = ops.convolution(planes, weight, [stride] * 2, [padding] * 2, [padding] * 2, [1, 1])
        if filters.bias is not None:
            y = ops.add(y, self.reshape(filters.bias, (1, -1, 1, 1)))
        return ops.transpose(y, _CHANNELS_LAST)


class OpenVino(Engine):
    name = "openvino"
    graph = VinoGraph


BACKENDS = [OpenVino]
