"""The command-line interface. Each command calls the Python function of the same name."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

from cyclopts import App, Parameter

import factloom
from factloom.cli import experiments, pipeline, review
from factloom.execution import launch
from factloom.reporting.terminal import strip_control_characters
from factloom.utils import progress

COMMANDS: list[Callable[..., None]] = [
    pipeline.run,
    pipeline.check,
    pipeline.align,
    pipeline.train,
    experiments.evaluate,
    pipeline.predict,
    pipeline.extract,
    review.ask,
    review.refit,
    review.serve,
    review.export,
    experiments.explain,
    experiments.compare,
    experiments.embed,
]

app = App("factloom", help=factloom.__doc__, default_parameter=Parameter(negative=()))
for index, command in enumerate(COMMANDS):
    app.command(command, sort_key=index)


@app.meta.default
def _dispatch_command(
    *arguments: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    encoding: Annotated[
        str, Parameter(help="The encoding of all text, CSV and TSV input files.")
    ] = "utf-8",
) -> None:
    world_size = launch.get_process_rank().world_size
    if world_size > 1 and arguments[:1] not in (("train",), ("run",)):
        raise factloom.FactloomError(
            f"Only `train` and `run` work under torchrun (the world size is {world_size}). "
            "Start this command without it."
        )
    with factloom.encoding(encoding):
        app(arguments)


class _ConsoleLogHandler(logging.Handler):
    """Prints log records above the progress bars."""

    def emit(self, record: logging.LogRecord) -> None:
        style = {logging.WARNING: "yellow", logging.ERROR: "red"}.get(record.levelno)
        message = strip_control_characters(record.getMessage())
        progress.console.out(message, style=style, highlight=False)


def main() -> None:
    # Without this, Python spends up to a second at exit collecting PyTorch's objects.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal may not encode every name.
    progress.log.addHandler(_ConsoleLogHandler())
    progress.log.setLevel(logging.INFO)
    try:
        app.meta(sys.argv[1:])
    except (factloom.FactloomError, OSError) as error:
        progress.log.error("Error: %s", error)
        sys.exit(1)
