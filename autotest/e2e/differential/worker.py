"""Processes that run the cases, with or without the plugin. This one never loads it."""

import multiprocessing
import os
import resource
import signal
import traceback

from osgeo import gdal
from steps import ROOMY_CACHE, configure

SECONDS_PER_CALL = 60
LARGEST_FILE = 1 << 28


def serve(connection, plugin_folder):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # GDAL's own threads print their errors
    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
    gdal.DontUseExceptions()
    configure([ROOMY_CACHE])
    if plugin_folder:
        configure([f"GDAL_DRIVER_PATH={plugin_folder}"])
        gdal.AllRegister()
    while True:
        function, arguments = connection.recv()
        signal.alarm(SECONDS_PER_CALL)
        try:
            result = function(*arguments)
        except Exception:
            result = traceback.format_exc(limit=-1)
        signal.alarm(0)
        connection.send(result)


def has_plugin():
    return bool(gdal.GetDriverByName("CUDA"))


class Worker:
    def __init__(self, plugin_folder=None):
        self.plugin_folder = plugin_folder
        self.process = None

    def start(self):
        context = multiprocessing.get_context("fork")
        self.connection, far_end = context.Pipe()
        self.process = context.Process(
            target=serve, args=(far_end, self.plugin_folder), daemon=True
        )
        self.process.start()
        far_end.close()
        if self(has_plugin) != bool(self.plugin_folder):
            raise SystemExit(f"the plugin must load from {self.plugin_folder} and nowhere else")

    def __call__(self, function, *arguments):
        """The function's result, or a text that says how it failed."""
        if not self.process:
            self.start()
        self.connection.send((function, arguments))
        try:
            return self.connection.recv()
        except EOFError:
            self.process.join()
            status, self.process = self.process.exitcode, None
            return signal.Signals(-status).name if status < 0 else f"exit {status}"

    def stop(self):
        """The next call gets a fresh process."""
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None
