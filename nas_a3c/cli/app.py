"""The commands, and how errors and signals become one line and an exit status."""

import io
import os
import pkgutil
import signal
import sys
from importlib import metadata
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from nas_a3c.errors import InputError, NasError
from nas_a3c.text import printable

COMMANDS = {
    "inspect": "inspect",
    "search": "search",
    "resume": "search",
    "train": "search",
    "show": "show",
    "report": "show",
    "export": "export",
    "predict": "predict",
    "evaluate": "evaluate",
    "replay": "replay",
}

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Folder = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help="A run's folder, by default the latest under runs/."),
]


def make_app(asked: str | None) -> typer.Typer:
    """Make the app with only the command that was `asked` for, as others are slow to import."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_about)
    for name in [asked] if asked in COMMANDS else COMMANDS:
        app.command()(pkgutil.resolve_name(f"nas_a3c.cli.{COMMANDS[name]}:{name}"))
    return app


def _about(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find and train the best small Keras model that your time can buy."""
    if version:
        print(metadata.version("nas-a3c"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class name may be in any script
    try:
        app = make_app(next(iter(sys.argv[1:]), None))
        status = app(prog_name="nas-a3c", standalone_mode=False) or 0
    except typer.TyperException as error:
        status = _complain(error.format_message(), error.exit_code)
    except NasError as error:
        status = _complain(str(error), 2 if isinstance(error, InputError) else 1)
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    sys.exit(status)


def _complain(message: str, status: int) -> int:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return status
