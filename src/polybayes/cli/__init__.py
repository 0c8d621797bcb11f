"""The command line. Nothing heavy is imported until the arguments have been understood."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout

from polybayes.cli.arguments import parse
from polybayes.cli.console import Console
from polybayes.errors import BadArgument, FitWarning, InputError

FAILED, INTERRUPTED = 1, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args, options = parse(sys.argv[1:] if argv is None else argv)
    console = Console(options, args.quiet)
    logging.disable(logging.INFO)  # PyMC narrates every stretch of a run
    try:
        # The readers print what they read.
        stdout = io.StringIO() if args.quiet else sys.stdout
        with warnings.catch_warnings(), redirect_stdout(stdout):
            warnings.simplefilter("always", FitWarning)
            warnings.showwarning = lambda message, *_, **__: console.warn(str(message))
            from polybayes.cli import commands

            command = getattr(commands, args.command.replace("-", "_"))
            return INTERRUPTED if command(args, console) else 0
    except KeyboardInterrupt as stop:
        console.fail(str(stop) or "Interrupted before there was a result to keep.")
        return INTERRUPTED
    except (InputError, OSError, MemoryError) as error:
        if os.environ.get("POLYBAYES_TRACEBACK"):
            raise
        console.fail(_sentence(error))
        return FAILED
    finally:
        logging.disable(logging.NOTSET)


def _sentence(error: Exception) -> str:
    if isinstance(error, BadArgument):
        return "`{}` {}".format(*error.args)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this; try a smaller model or `method='em'`."
    if isinstance(error, OSError) and error.strerror:
        name = error.filename2 or error.filename
        return f"{error.strerror}: '{name}'." if name else f"{error.strerror}."
    return str(error)
