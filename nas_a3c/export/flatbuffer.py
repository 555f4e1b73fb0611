"""Changes to a converted LiteRT model that the converter cannot make."""

from collections.abc import Collection
from copy import copy
from typing import Any

import numpy as np
from flatbuffers import Builder
from tensorflow.lite.python import schema_py_generated as schema

from nas_a3c.export.micro import ALIGNMENT
from nas_a3c.export.runtimes import INPUT_NAME, OUTPUT_NAME

Code = schema.BuiltinOperator

_FILTER_AXES = {Code.CONV_2D: 0, Code.DEPTHWISE_CONV_2D: 3, Code.FULLY_CONNECTED: 0}
_FEWEST_ROUNDED = 1024
"""The fewest weights in a kernel whose rounding saves more bytes than its scales take."""


class _AlignedBuffer(schema.BufferT):
    """The schema asks for this alignment, and its generated Python code ignores that."""

    def Pack(self, builder: Builder) -> int:  # noqa: N802
        if self.data is not None:
            builder.Prep(ALIGNMENT, len(self.data))
        return super().Pack(builder)


class _SharingBuilder(Builder):
    """This builder stores equal vectors once. Zero points would take 16 bytes for each channel."""

    def __init__(self) -> None:
        super().__init__()
        self._places: dict[tuple, int] = {}

    def CreateNumpyVector(self, x: np.ndarray) -> int:  # noqa: N802
        if (key := (x.dtype, x.tobytes())) not in self._places:
            self._places[key] = super().CreateNumpyVector(x)
        return self._places[key]


def unpacked(content: bytes) -> schema.ModelT:
    return schema.ModelT.InitFromPackedBuf(content)


def packed(model: schema.ModelT) -> bytes:
    """Return the file's bytes, with its tensors named by number.

    The converter names each after all the operations fused into it. That wastes kilobytes, and
    makes the size of the file depend on how many layers the process has built before.
    """
    graph, builder = model.subgraphs[0], _SharingBuilder()
    names = {graph.inputs[0]: INPUT_NAME, graph.outputs[0]: OUTPUT_NAME}
    for index, tensor in enumerate(graph.tensors):
        tensor.name = names.get(index, str(index))
    model.buffers = [_made(_AlignedBuffer, data=each.data) for each in model.buffers]
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def put_before(whole: schema.ModelT, first: schema.ModelT) -> None:
    """Move all of the `first` model into the `whole`, whose input its output becomes."""
    ours, theirs = whole.subgraphs[0], first.subgraphs[0]
    places = {n: len(ours.tensors) + n for n in range(len(theirs.tensors))}
    places |= {-1: -1, theirs.outputs[0]: ours.inputs[0]}
    for tensor in theirs.tensors:
        tensor.buffer += len(whole.buffers)
    for each in theirs.operators:
        each.opcodeIndex += len(whole.operatorCodes)
        each.inputs, each.outputs = ([places[n] for n in e] for e in (each.inputs, each.outputs))
    ours.tensors += theirs.tensors
    ours.operators, ours.inputs = theirs.operators + ours.operators, [places[theirs.inputs[0]]]
    whole.buffers += first.buffers
    whole.operatorCodes += first.operatorCodes
    whole.signatureDefs[0].inputs[0].tensorIndex = ours.inputs[0]


def prepend(model: schema.ModelT, code: int, constant: np.ndarray) -> None:
    """Apply an operator to the input first, in floats. The converter would round before it."""
    graph = model.subgraphs[0]
    first = _operator(model, code, given := graph.inputs[0], constant)
    for each in graph.operators:
        each.inputs = [first.outputs[0] if tensor == given else tensor for tensor in each.inputs]
    graph.operators.insert(0, first)


def append(model: schema.ModelT, code: int, constant: np.ndarray | None = None) -> None:
    """Apply an operator last, in floats, to the output and a constant, or to the output twice."""
    graph = model.subgraphs[0]
    graph.operators.append(last := _operator(model, code, graph.outputs[0], constant))
    graph.outputs, model.signatureDefs[0].outputs[0].tensorIndex = last.outputs, last.outputs[0]


def end_at_logits(model: schema.ModelT) -> bool:
    """Make the input of a final softmax or sigmoid the output. Return False if there is none."""
    graph = model.subgraphs[0]
    for last in graph.operators[-2:]:
        if _code(model, last) in (Code.SOFTMAX, Code.LOGISTIC):
            graph.outputs, model.signatureDefs = last.inputs[:1], []
            del graph.operators[graph.operators.index(last) :]
            return True
    return False


def kernels(model: schema.ModelT) -> dict[int, tuple[np.ndarray, int]]:
    """Return each float kernel that is worth rounding, and its filters' axis, by tensor index."""
    graph, found = model.subgraphs[0], {}
    for each in graph.operators:
        if (axis := _FILTER_AXES.get(_code(model, each))) is not None:
            tensor = graph.tensors[index := int(each.inputs[1])]
            data = model.buffers[tensor.buffer].data
            if data is not None and len(data) >= 4 * _FEWEST_ROUNDED:
                found[index] = data.view("<f4").reshape(tensor.shape), axis
    return found


def round_kernels(model: schema.ModelT, indices: Collection[int]) -> None:
    """Store these kernels as int8, with a scale for each filter. The arithmetic stays in floats."""
    graph, found = model.subgraphs[0], kernels(model)
    opcode = _opcode(model, Code.DEQUANTIZE, version=5)
    for index in indices:
        (kernel, axis), tensor = found[index], graph.tensors[index]
        others = tuple(n for n in range(kernel.ndim) if n != axis)
        steps = np.abs(kernel).max(axis=others, keepdims=True).clip(min=1e-30) / 127
        scales = {"scale": steps.ravel(), "zeroPoint": [0] * steps.size, "quantizedDimension": axis}
        stored = _constant(model, np.rint(kernel / steps).astype(np.int8), schema.TensorType.INT8)
        graph.tensors[stored].quantization = _made(schema.QuantizationParametersT, **scales)
        tensor.buffer = 0
        widening = _made(schema.OperatorT, opcodeIndex=opcode, inputs=[stored], outputs=[index])
        graph.operators.insert(0, widening)
    used = {each.buffer for each in (*graph.tensors, *model.metadata)}
    model.buffers = [e if n in used else schema.BufferT() for n, e in enumerate(model.buffers)]


def _operator(model: schema.ModelT, code: int, given: int, constant: np.ndarray | None) -> Any:
    """Make a binary operator. Its result is a new tensor like the given one."""
    tensors = model.subgraphs[0].tensors
    other = given if constant is None else _constant(model, constant.astype("<f4"))
    tensors.append(copy(tensors[given]))
    ends = {"inputs": [given, other], "outputs": [len(tensors) - 1]}
    return _made(schema.OperatorT, opcodeIndex=_opcode(model, code), **ends)


def _constant(model: schema.ModelT, values: np.ndarray, kind: int = 0) -> int:
    """Add a tensor of floats, or of another `kind`, and return its index."""
    tensors = model.subgraphs[0].tensors
    tensors.append(_made(schema.TensorT, shape=values.shape, type=kind, buffer=len(model.buffers)))
    model.buffers.append(_made(schema.BufferT, data=values.ravel().view(np.uint8)))
    return len(tensors) - 1


def _opcode(model: schema.ModelT, code: int, version: int = 1) -> int:
    fields = {"deprecatedBuiltinCode": code, "builtinCode": code, "version": version}
    model.operatorCodes.append(_made(schema.OperatorCodeT, **fields))
    return len(model.operatorCodes) - 1


def _code(model: schema.ModelT, operator: schema.OperatorT) -> int:
    return model.operatorCodes[operator.opcodeIndex].builtinCode


def _made(kind: type, **fields: object) -> Any:
    vars(made := kind()).update(fields)
    return made
