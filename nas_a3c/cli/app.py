"""The commands, and how errors and signals become one line and an exit status."""

import os
import signal
import sys
from importlib import metadata
from typing import Annotated, NoReturn

import typer

from nas_a3c.cli.export import export
from nas_a3c.cli.predict import predict
from nas_a3c.cli.replay import replay
from nas_a3c.cli.report import report
from nas_a3c.cli.search import resume, search
from nas_a3c.cli.show import show
from nas_a3c.errors import InputError, NasError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for _command in (search, resume, show, report, export, predict, replay):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _about(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find and train the best small Keras image classifier that your time can buy."""
    if version:
        print(metadata.version("nas-a3c"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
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
    print(f"Error: {message}", file=sys.stderr)
    return status
