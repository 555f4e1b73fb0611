"""The `nas-a3c` command. Commands import what is heavy only when they run."""

import time

STARTED = time.monotonic()
"""`--time` covers the whole command, imports included."""


def main() -> None:
    from nas_a3c.cli.app import run

    run()
