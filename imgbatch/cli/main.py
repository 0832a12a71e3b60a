"""The entry point, which turns errors into messages and exit statuses."""

import enum
import logging
import signal
import sys
from typing import NoReturn

import click

import imgbatch
from imgbatch import system
from imgbatch.cli import streams
from imgbatch.cli.commands import run_command, step_command
from imgbatch.cli.console import say
from imgbatch.cli.help import OrderedGroup
from imgbatch.cli.inspection import check_command, devices_command
from imgbatch.errors import ImgbatchError, UsageError
from imgbatch.steps import STEPS


class Exit(enum.IntEnum):
    FAILED = 1
    REFUSED = 2
    INTERRUPTED = 128 + signal.SIGINT
    PIPE_CLOSED = 141  # as if by SIGPIPE, which Windows lacks


class _Imgbatch(OrderedGroup):
    def invoke(self, ctx: click.Context) -> NoReturn:
        ctx.exit(self._status(ctx))

    def _status(self, ctx: click.Context) -> int:
        try:
            return int(super().invoke(ctx))
        except ImgbatchError as error:
            streams.abandon_standard_output()
            say(f"imgbatch: {error}")
            return Exit.REFUSED if isinstance(error, UsageError) else Exit.FAILED
        except KeyboardInterrupt:
            say("imgbatch: interrupted; run the same command to finish")
            return Exit.INTERRUPTED
        except BrokenPipeError:
            streams.abandon_standard_output()
            return Exit.PIPE_CLOSED
        except OSError as error:  # even an import may find no descriptor left
            say(f"imgbatch: {error}")
            return Exit.FAILED


def build() -> click.Group:
    group = _Imgbatch(
        "imgbatch",
        [*map(step_command, STEPS.values()), run_command(), check_command(), devices_command],
        help="Prepare image datasets: Pillow's exact pixels, on all cores or a GPU.\n\n"
        "For example: imgbatch resize --min-size 512 in/ out/",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    return click.version_option(imgbatch.__version__)(group)


def main() -> None:
    streams.fill_closed_streams()
    system.expect_signals()
    logging.getLogger().addHandler(logging.NullHandler())  # libraries log what they then raise
    group, words = build(), sys.argv[1:]
    if sys.platform == "win32":
        from imgbatch.cli import windows_shell

        windows_shell.reopen_streams()
        words = windows_shell.expanded(words, group)
    group.main(words, prog_name="imgbatch")
