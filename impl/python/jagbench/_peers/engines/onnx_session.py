"""Builds an ONNX model node by node, and runs it in ONNX Runtime on arrays that are bound once."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from ..._frameworks import Array
from . import threads

_OPSETS = {"": 23, "com.microsoft": 1}
_IR_VERSION = 11
_TYPES = {"f32": TensorProto.FLOAT, "f16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}
_ONLY_FATAL = 4
#: What they make is slower on the CPU than the ops that they replace.
SLOWER_FUSIONS = ("SkipLayerNormFusion",)

_state = onnxruntime.capi.onnxruntime_pybind11_state
REFUSALS = (
    RuntimeError,
    _state.Fail,
    _state.InvalidArgument,
    _state.NotImplemented,
    _state.RuntimeException,
)


def session_options(count: int) -> Any:
    """For so many threads."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = count
    # A refusal is raised too, and becomes the cell's reason.
    options.log_severity_level = _ONLY_FATAL
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(threads.SPINS)))
    if cores := threads.cores_to_pin(count):
        # It counts cores from 1. The first thread is the caller's, which it does not pin.
        places = ";".join(str(core + 1) for core in cores[1:])
        options.add_session_config_entry("session.intra_op_thread_affinities", places)
    return options


class Model:
    """A tensor is known by its name. The CPU's products have no 16-bit kernels, so inputs and
    outputs of such a dtype are cast."""

    def __init__(self, dtype: str) -> None:
        self._type = _TYPES[dtype]
        self._names = map("t{}".format, itertools.count())
        self._nodes: list[Any] = []
        self._initializers: list[Any] = []
        self._weights: dict[str, Any] = {}
        self._inputs: dict[str, Array] = {}
        self._outputs: dict[str, Array] = {}

    def nodes(self, op: str, outputs: int, *inputs: str | None, **attributes: Any) -> list[str]:
        """`op` may have a domain before a dot. An input that is None is left out."""
        domain, _, kind = op.rpartition(".")
        names = list(itertools.islice(self._names, outputs))
        given = [name or "" for name in inputs]
        while not given[-1]:
            given.pop()
        self._nodes.append(helper.make_node(kind, given, names, domain=domain, **attributes))
        return names

    def node(self, op: str, *inputs: str | None, **attributes: Any) -> str:
        return self.nodes(op, 1, *inputs, **attributes)[0]

    def input(self, array: Array) -> str:
        self._inputs[name := next(self._names)] = array
        is_f32 = self._type == TensorProto.FLOAT
        return name if is_f32 else self.node("Cast", name, to=TensorProto.FLOAT)

    def output(self, name: str, array: Array) -> None:
        if self._type != TensorProto.FLOAT:
            name = self.node("Cast", name, to=self._type)
        self._outputs[name] = array

    def literal(self, array: Array) -> str:
        """A constant within the model, where the inference of shapes can read it."""
        self._initializers.append(numpy_helper.from_array(array, name := next(self._names)))
        return name

    def weight(self, array: Array) -> str:
        """A constant of f32 that is handed over beside the model, which may not pass 2 GB."""
        name = next(self._names)
        stub = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=array.shape)
        stub.data_location = TensorProto.EXTERNAL
        stub.external_data.add(key="location", value=name)
        self._initializers.append(stub)
        self._weights[name] = onnxruntime.OrtValue.ortvalue_from_numpy(array)
        return name

    def compile(self, thread_count: int) -> Callable[[], object]:
        inputs, outputs = (
            [helper.make_tensor_value_info(name, self._type, each.shape) for name, each in ports]
            for ports in (self._inputs.items(), self._outputs.items())
        )
        model = helper.make_model(
            helper.make_graph(self._nodes, "batch", inputs, outputs, self._initializers),
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=_IR_VERSION,
        )
        options = session_options(thread_count)
        options.add_external_initializers(list(self._weights), list(self._weights.values()))
        session = onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            ["CPUExecutionProvider"],
            enable_fallback=False,
            disabled_optimizers=SLOWER_FUSIONS,
        )
        binding = session.io_binding()
        for bind, ports in (binding.bind_input, self._inputs), (binding.bind_output, self._outputs):
            for name, array in ports.items():
                bind(name, "cpu", 0, self._type, array.shape, array.ctypes.data)
        # The session may point into the weights, and does not own them.
        session.weights = self._weights
        return functools.partial(session.run_with_iobinding, binding)
