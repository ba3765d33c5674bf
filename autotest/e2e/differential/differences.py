"""Compares what two runs of a case gave."""

import numpy as np

FAILURES = ("crash", "status", "files", "pixels", "metadata")
# "wreckage" is what a job leaves behind after an error in stock.
NOTES = ("wreckage", "messages", "repeats", "size", "bytes")


def pixel_difference(stock, ours):
    if stock is None or ours is None or stock.shape != ours.shape:
        return None if stock is ours else "readable on one side only"
    with np.errstate(invalid="ignore"):
        differs = (stock != ours) & ~((stock != stock) & (ours != ours))
    if differs.any():
        at = differs.argmax()
        return f"{differs.sum()} of {differs.size} differ, first {stock[at]} -> {ours[at]}"
    return None


def differences(stock, ours):
    """What differs, by kind."""
    if isinstance(ours, str):
        return {"crash": ours}
    found = {}
    if stock["status"] != ours["status"]:
        found["status"] = f"{stock['status']} -> {ours['status']}"
    if stock["bytes"].keys() != ours["bytes"].keys():
        found["files"] = str(stock["bytes"].keys() ^ ours["bytes"].keys())
    for key in stock["pixels"].keys() & ours["pixels"].keys():
        if text := pixel_difference(stock["pixels"][key], ours["pixels"][key]):
            found["pixels"] = min(found.get("pixels", "~"), f"{key}: {text}")
    for key in stock["metadata"].keys() & ours["metadata"].keys():
        if lines := set(stock["metadata"][key].splitlines()) ^ set(
            ours["metadata"][key].splitlines()
        ):
            found["metadata"] = f"{key}: {sorted(lines)[:4]}"
    said, say = set(stock["messages"]), set(ours["messages"])
    errors, our_errors = (
        {text for text in texts if text.startswith("ERROR ")} for texts in (said, say)
    )
    # With -multi, the errors of a job that fails are raised on threads that have no handler.
    if our_errors and not errors and False not in stock["status"].values():
        found.setdefault("status", f"new {sorted(our_errors)[:2]}")
    if errors and found:  # what a job that failed in stock leaves behind is not promised
        found = {"wreckage": str(found)}
    if said != say:
        found["messages"] = f"lost {sorted(said - say)[:2]}, new {sorted(say - said)[:2]}"
    elif len(stock["messages"]) != len(ours["messages"]):
        found["repeats"] = (
            f"{len(stock['messages'])} -> {len(ours['messages'])}: {sorted(said)[:2]}"
        )
    for name, size in stock["size"].items():
        if ours["size"].get(name, 0) > 1.2 * size + 4096:
            found["size"] = f"{name}: {size} -> {ours['size'][name]} bytes"
    if stock["bytes"] != ours["bytes"]:
        found["bytes"] = str(
            [name for name, digest in stock["bytes"].items() if ours["bytes"].get(name) != digest]
        )
    return found
