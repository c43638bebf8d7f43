"""Options and files in, text out."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

import click

from ..errors import SymfitRelError
from .commands import program
from .wording import error_message, usage_message


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and give its exit status."""
    if arguments is None:
        # The process is ours. Collecting among sympy's many objects frees nothing, and is slow.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        # click itself ends quietly on a broken pipe.
        return program.main(arguments, "symfit-rel", standalone_mode=False) or 0
    except click.Abort:
        return 130
    except click.exceptions.NoArgsIsHelpError as request:
        request.show()
        return 2
    except click.ClickException as error:
        message = usage_message(error)
    except SymfitRelError as error:
        message = error_message(error)
    except OSError as error:
        message = f"{error.filename or 'a standard stream'} failed: {error.strerror}"
        # Or else Python would try the unwritten text again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    click.echo(f"symfit-rel: {message}", err=True)
    return 2
