"""No launch is long, and a job that drags on goes back to stock."""

import pytest
from harness import assert_same_dataset, make_raster, noise
from isolation import plugin_here
from osgeo import gdal


def warp_and_report(side, options, mode="gpu"):
    source = make_raster(noise(1, (side, side), "uint16"), nodata=0)
    options = f"-of MEM -t_srs EPSG:3857 {options}"
    want = gdal.Warp("", source, options=options)
    plugin = plugin_here(mode)
    with plugin.on(GDAL_NUM_THREADS=1):
        assert_same_dataset(want, gdal.Warp("", source, options=options))
    (job,) = plugin.report("warp")
    return job


def divide_launches(expected):
    job = warp_and_report(1500, "-r med -ts 300 300")
    assert (job["ran"], job["stock_pixels"]) == ("gpu", 0), job
    assert ("divided_launches" in job) == expected, job


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_slow_card_with_a_display_gets_short_launches(double, is_slow):
    card = {"CUDA_DOUBLE_DISPLAY": 1, "CUDA_DOUBLE_RATIO": 512} if is_slow else {}
    double(divide_launches, is_slow, **card)


def decline_long_threads(method):
    job = warp_and_report(1500, f"-r {method} -ts 1 1")
    assert job["ran"] == "stock" and "one output pixel" in job["reason"], job


@pytest.mark.parametrize("method", ["average", "mode", "med", "lanczos"])
def test_a_pixel_of_millions_of_taps_is_left_to_stock(double, method):
    double(decline_long_threads, method)


def give_up():
    warp_and_report(20, "")  # once CUDA runs, small jobs go to it
    job = warp_and_report(1200, "-r cubic -wm 0.2", "auto")
    assert job["stock_pixels"] > 0 and "far longer" in job["reason"], job


def test_a_job_far_over_its_estimate_goes_back_to_stock(double):
    double(give_up, CUDA_DOUBLE_WAIT_MS=100)
