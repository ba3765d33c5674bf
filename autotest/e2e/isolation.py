"""Runs parts of a test in a process of their own, where CUDA has not started yet."""

import inspect
import os
import subprocess
import sys
import traceback
from pathlib import Path

from harness import Plugin

HERE = Path(__file__).resolve().parent


class Child:
    """New processes that work in `folder`. The plugin is loaded, and off until they say so."""

    def __init__(self, folder, **variables):
        self.folder = folder
        self.variables = {"GDAL_CUDA_MODE": "off", **variables}

    def environment(self, **variables):
        return {
            key: str(value) for key, value in {**os.environ, **self.variables, **variables}.items()
        }

    def start(self, function, *arguments, python=sys.executable, **variables):
        """Calls a module-level function with arguments that survive repr()."""
        source = Path(inspect.getfile(function))
        program = (
            f"import sys; sys.path[:0] = {[str(source.parent), str(HERE)]!r}; "
            f"import {source.stem}; {source.stem}.{function.__name__}(*{arguments!r})"
        )
        return subprocess.Popen(
            [python, "-X", "faulthandler", "-c", program],
            cwd=self.folder,
            env=self.environment(**variables),
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def __call__(self, function, *arguments, status=0, **variables):
        """The same, to its end. Returns what it printed."""
        return finish(self.start(function, *arguments, **variables), status)


def finish(process, status=0):
    """A process that hangs is killed, and fails the test."""
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, f"status {process.returncode}\n{output}{errors}"
    return output


def plugin_here(mode):
    """For a child: the plugin, with its report in the working folder."""
    return Plugin(mode, Path.cwd())


def forked(function, *arguments):
    """Calls `function` in a fork of this process. Returns its result, a number below 100."""
    pid = os.fork()
    if pid == 0:
        status = 100
        try:
            status = int(function(*arguments) or 0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert 0 <= status < 100, f"{function.__name__}{arguments} ended with status {status}"
    return status
