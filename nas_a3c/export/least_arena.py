"""A program that prints the least arena in which `tflite-micro` loads the model on its input."""

import os
import resource
import sys
from bisect import bisect_left

SIZES = range(1024, 2**27, 16)


def main() -> None:
    from tflite_micro.python.tflite_micro import runtime

    content = sys.stdin.buffer.read()
    runtime.Interpreter.from_bytes(content, arena_size=SIZES[-1]).invoke()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def fits(size: int) -> bool:
        """Try the size in a copy of this process, which may crash."""
        if (child := os.fork()) == 0:
            try:
                runtime.Interpreter.from_bytes(content, arena_size=size)
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1] == 0

    print(SIZES[bisect_left(SIZES, True, key=fits)])


if __name__ == "__main__":
    main()
