"""GDAL's own Python bindings, with exceptions and progress callbacks."""

import threading

import pytest
from operations import OPERATIONS, SMALL_TILES, make_source, references, without_position
from osgeo import gdal


@pytest.mark.parametrize("name", OPERATIONS)
def test_progress_comes_on_the_calling_thread_and_reaches_the_end(plugin, monkeypatch, name):
    monkeypatch.chdir(plugin.folder)
    (reference,) = references([name])

    def watch():
        calls = []

        def progress(share, _message, _data):
            calls.append((threading.get_ident(), share))
            return True

        reference.operation("source.tif", "out.tif", callback=progress)
        return {thread for thread, _ in calls}, round(
            max((share for _, share in calls), default=0), 2
        )

    want = watch()
    with plugin.on(GDAL_NUM_THREADS=3):
        assert watch() == want
    plugin.assert_did(reference.op)


@pytest.mark.parametrize("name", ["warp", "translate", "read"])
def test_a_read_error_is_stocks_exception(plugin, monkeypatch, name):
    monkeypatch.chdir(plugin.folder)
    gdal.Translate("source.tif", make_source(""), creationOptions=SMALL_TILES)
    with open("source.tif", "r+b") as file:
        file.truncate(file.seek(0, 2) // 2)
    with pytest.raises(RuntimeError) as stock:
        OPERATIONS[name]("source.tif", "out.tif")
    with plugin.on(), pytest.raises(RuntimeError) as ours:
        OPERATIONS[name]("source.tif", "out.tif")
    assert without_position(str(ours.value)) == without_position(str(stock.value))
    assert plugin.report()
