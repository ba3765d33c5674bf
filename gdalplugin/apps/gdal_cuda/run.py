"""Runs a command with the plugin, then says what ran where.

    gdal-cuda run -- gdalwarp -r cubic -t_srs EPSG:3857 in.tif out.tif
    gdal-cuda run -- python3 script.py

The command and its children keep the drivers that they have. The table goes to standard error, and
the exit status is the command's. If GDAL_CUDA_REPORT is set, that file gets the report too.
"""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gdal_cuda import plugin, report

CANNOT_RUN, NOT_FOUND, SIGNALLED = 126, 127, 128


class Command(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        assert isinstance(values, list)
        namespace.command = values[1:] if values[:1] == ["--"] else values
        if not namespace.command:
            parser.error("name a command")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] -- COMMAND [ARGUMENT...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, action=Command, help=argparse.SUPPRESS)


def wait_for(process: subprocess.Popen[bytes]) -> int:
    """The terminal sends Ctrl-C to the command too. What it has done by then is still shown."""
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: process.send_signal(received))
    status = process.wait()
    return status if status >= 0 else SIGNALLED - status


def main(arguments: argparse.Namespace) -> int:
    command = arguments.command
    with tempfile.TemporaryDirectory(prefix="gdal-cuda-") as scratch:
        path = Path(scratch, "report.jsonl")
        path.touch()
        variables = {
            "GDAL_DRIVER_PATH": plugin.driver_path(command[0], Path(scratch)),
            "GDAL_CUDA_REPORT": str(path),
        }
        began = time.perf_counter()
        try:
            process = subprocess.Popen(command, env={**os.environ, **variables}, close_fds=False)
        except OSError as error:
            print(f"gdal-cuda run: {command[0]}: {error.strerror}", file=sys.stderr)
            return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN
        status = wait_for(process)
        seconds = time.perf_counter() - began
        written = path.read_bytes()
    try:
        if kept := os.environ.get("GDAL_CUDA_REPORT"):
            with open(kept, "ab") as file:
                file.write(written)
        print("\n" + report.table(written.splitlines(), seconds), file=sys.stderr)
    except (OSError, ValueError) as error:
        print(f"gdal-cuda run: {error}", file=sys.stderr)
    return status
