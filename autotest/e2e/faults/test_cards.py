"""Which card the plugin takes, and when it gives one up."""

import driver
import pytest
from harness import DOUBLE_DIR, ROOT, shell
from isolation import forked, plugin_here
from operations import references


def device_for(reference, options):
    reference.assert_done_by(plugin_here("gpu"), **options)
    return driver.chosen_device()


def choose_devices():
    (reference,) = references(["warp"])
    assert forked(device_for, reference, {"GDAL_CUDA_DEVICE": 2}) == 2
    seen = set()
    while len(seen) < 3:
        seen.add(forked(device_for, reference, {}))
    assert seen == {0, 1, 2}


def test_processes_spread_over_the_devices(double):
    double(choose_devices, CUDA_DOUBLE_DEVICES=3)


def always_choose(device):
    (reference,) = references(["warp"])
    assert {forked(device_for, reference, {}) for _ in range(8)} == {device}


@pytest.mark.parametrize(
    "cards",
    [
        {"CUDA_DOUBLE_HELD": "1,0,1"},
        {"CUDA_DOUBLE_CAPABILITY": "61,120,52"},
        {"CUDA_DOUBLE_DISPLAY": "1,0,1"},
        {
            "CUDA_DOUBLE_HELD": "1,0,0",
            "CUDA_DOUBLE_DISPLAY": "0,1,0",
            "CUDA_DOUBLE_CAPABILITY": "120,120,35",
        },
    ],
    ids=["held", "old", "display", "only the display's works"],
)
def test_the_usable_card_is_found(double, cards):
    double(always_choose, 1, CUDA_DOUBLE_DEVICES=3, **cards)


def fail_with(words):
    (reference,) = references(["warp"])
    with plugin_here("gpu").on(), pytest.raises(RuntimeError, match=words):
        reference.assert_repeats()


@pytest.mark.parametrize(
    ("card", "words"),
    [
        ({"CUDA_DOUBLE_HELD": 1}, "another process has the card"),
        ({"CUDA_DOUBLE_CAPABILITY": 52}, "compute capability 5.2"),
    ],
)
def test_an_unusable_card_is_named(double, card, words):
    double(fail_with, words, **card)


def device_under_context(reference, device):
    with driver.context(device):
        return device_for(reference, {})


def follow_the_thread():
    (reference,) = references(["warp"])
    for device in (2, 0, 1, 1, 2):
        assert forked(device_under_context, reference, device) == device


def test_the_card_of_the_threads_context_comes_first(double):
    double(follow_the_thread, CUDA_DOUBLE_DEVICES=3, CUDA_DOUBLE_DISPLAY="0,0,1")


def assert_none_is_taken(jobs):
    plugin = plugin_here("gpu")
    for reference in jobs:
        with plugin.on():
            reference.assert_repeats()
        for job in plugin.report(reference.op):
            assert job["ran"] != "gpu" and "context is lost" in job["reason"], job


def go_on_after_a_fault():
    jobs = references()
    with plugin_here("gpu").on():
        jobs[0].assert_repeats()
    assert driver.failed_call() == "cuLaunchKernel"
    assert_none_is_taken(jobs)


@pytest.mark.parametrize("code", [700, 702, 719])
def test_no_job_is_taken_after_a_sticky_error(double, code):
    double(go_on_after_a_fault, CUDA_DOUBLE_FAIL=f"cuLaunchKernel:1:{code}", CUDA_DOUBLE_STICKY=1)


def go_on_after_a_passing_error():
    (reference,) = references(["warp"])
    with plugin_here("gpu").on():
        reference.assert_repeats()
    assert driver.failed_call() == "cuLaunchKernel"
    reference.assert_done_by(plugin_here("gpu"))


def test_the_next_job_is_taken_after_any_other_error(double):
    double(go_on_after_a_passing_error, CUDA_DOUBLE_FAIL="cuLaunchKernel:1:701")


def go_on_after_a_reset(used_again):
    jobs = references()
    jobs[0].assert_done_by(plugin_here("gpu"), GDAL_CUDA_DEVICE=0)
    assert driver.library().cuDevicePrimaryCtxReset_v2(0) == 0
    if used_again:
        driver.used_bytes()
    assert_none_is_taken(jobs)


@pytest.mark.parametrize("used_again", [False, True])
def test_the_program_resets_the_context(cuda, used_again):
    cuda(go_on_after_a_reset, used_again)


def run_each():
    for reference in references():
        reference.assert_done_by(plugin_here("gpu"))


def test_a_driver_that_refuses_odd_pitches(double):
    double(run_each, CUDA_DOUBLE_PITCH=512)


def test_the_drivers_version_is_asked_of_the_driver(double):
    """nvidia-smi's banner changed with driver 610."""
    command = "source cmake/dependencies.sh && driver_cuda_version"
    variables = {"LD_LIBRARY_PATH": DOUBLE_DIR, "CUDA_DOUBLE_VERSION": 13030}
    assert shell(command, ROOT, **variables).stdout == "13\n"
