"""What training needs of Keras's backend, and telling a network's failures from the machine's."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from nas_a3c.autodiff import Tensor, compiled, forbid_tf32, gpu_name, gradients, optimise_graphs
from nas_a3c.errors import NasError

__all__ = ["Tensor", "compiled", "forbid_tf32", "gpu_name", "gradients", "optimise_graphs"]


def training_policy() -> str:
    """Name the dtype policy of layers that learn. bfloat16 needs no loss scaling."""
    is_fast = gpu_name() and os.environ.get("NAS_A3C_BFLOAT16") == "1"
    return "mixed_bfloat16" if is_fast else "float32"


def is_out_of_memory(error: BaseException) -> bool:
    signs = "Resource_?Exhausted|Dst tensor is not initialized|OUT_OF_MEMORY|ALLOC_FAILED"
    described = f"{type(error).__name__} {error}"
    return isinstance(error, MemoryError) or bool(re.search(signs, described, re.IGNORECASE))


class NetworkFailed(Exception):  # noqa: N818
    """This training would fail on any machine."""


@contextmanager
def blaming_the_network() -> Iterator[None]:
    """Raise `NetworkFailed` for any error inside that is not the machine's fault."""
    try:
        yield
    except Exception as error:
        if _is_the_machines(error):
            raise
        raise NetworkFailed(f"{type(error).__name__}: {error}") from error


def _is_the_machines(error: Exception) -> bool:
    if isinstance(error, OSError | ImportError | NasError) or is_out_of_memory(error):
        return True
    # The frameworks' runtimes have errors of their own. Only two of them are about the graph.
    kind = type(error)
    from_runtime = kind.__module__.startswith("tensorflow") or kind.__name__.endswith(
        ("JaxRuntimeError", "XlaRuntimeError")
    )
    described = f"{kind.__name__} {error}".upper().replace("_", "")
    return from_runtime and not ("INVALIDARGUMENT" in described or "UNIMPLEMENTED" in described)
