"""A file in LiteRT for Microcontrollers: its operators, and the arena it needs."""

import importlib.util
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from nas_a3c.errors import InputError

ALIGNMENT = 16

_KERNELS = """
    Add AveragePool2D BatchMatMul BatchToSpaceNd Concatenation Conv2D DepthwiseConv2D ExpandDims
    FullyConnected HardSwish LeakyRelu Logistic MaxPool2D Maximum Mean Minimum Mul Pad PadV2 Prelu
    Quantize ReduceMax Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor ReverseV2 Rsqrt Slice
    Softmax SpaceToBatchNd Split SquaredDifference Squeeze StridedSlice Sub Sum Tanh Transpose
    Dequantize
"""
KERNELS = {name.upper(): name for name in _KERNELS.split()}
"""The kernels with an int8 form, as `MicroMutableOpResolver` spells them after "Add"."""

_IN_FLOATS = "AddN Div Exp Gather L2Normalization Log Neg Pack ReduceMin Shape Sqrt Square"
FLOAT_KERNELS = KERNELS | {name.upper(): name for name in _IN_FLOATS.split()}


@dataclass(frozen=True)
class Arena:
    bytes: int
    is_measured: bool

    def __str__(self) -> str:
        how = "measured in LiteRT for Microcontrollers" if self.is_measured else "an estimate"
        return f"{self.bytes:,} bytes, {how}"


def operators(content: bytes) -> list[str]:
    """List the operators that a program must register. Refuse a file with any that it could not."""
    from ai_edge_litert import schema_py_generated as schema

    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    model = schema.ModelT.InitFromPackedBuf(content)
    is_integer = any(each.type == schema.TensorType.INT8 for each in model.subgraphs[0].tensors)
    used = {names[max(e.builtinCode, e.deprecatedBuiltinCode)] for e in model.operatorCodes}
    kernels = KERNELS if is_integer else FLOAT_KERNELS
    if lacking := sorted(name for name in used if name.replace("_", "") not in kernels):
        raise InputError(
            f"LiteRT for Microcontrollers has no {'int8' if is_integer else 'float'} kernel for "
            f"{', '.join(lacking)}. Search with --max-ram, which offers only layers that have one."
        )
    return sorted(kernels[name.replace("_", "")] for name in used)


def output_scale(content: bytes) -> tuple[float, int] | None:
    """Return the output's scale and zero point, or None for a file that gives floats."""
    from ai_edge_litert import schema_py_generated as schema

    graph = schema.Model.GetRootAs(content).Subgraphs(0)
    if (tensor := graph.Tensors(graph.Outputs(0))).Type() != schema.TensorType.INT8:
        return None
    return tensor.Quantization().Scale(0), tensor.Quantization().ZeroPoint(0)


def arena(content: bytes, estimate: int) -> Arena:
    """Measure the least arena that the file runs in. Without `tflite-micro`, take the estimate."""
    if not importlib.util.find_spec("tflite_micro"):
        return Arena(estimate, is_measured=False)
    # In a process of its own, as an arena that is too small can crash it.
    command = [sys.executable, "-P", str(Path(__file__).with_name("least_arena.py"))]
    done = subprocess.run(command, input=content, capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"LiteRT for Microcontrollers cannot run this model: {cause}")
    return Arena(int(done.stdout), is_measured=True)
