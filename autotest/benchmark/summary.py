"""A result in words."""

from bench import Result

WAYS = ("typed", "tuned", "plugin", "floor")
MEMORY = {"resident_mib": "resident", "heap_mib": "heap", "device_mib": "device"}


def speed_up(result: Result) -> float | None:
    """Over the faster of the stock runs that were timed."""
    stock = [result[way] for way in ("typed", "tuned") if way in result]
    return min(stock) / result["plugin"] if stock else None


def seconds_text(seconds: float) -> str:
    return f"{seconds:.3g}"


def match_text(result: Result) -> str:
    comparison = result.get("comparison")
    if not comparison:
        return "not compared"
    unit = "values" if "values" in comparison else "checksums"
    if not comparison["different"]:
        return f"all {comparison[unit]:,} {unit} identical"
    by = f", by up to {comparison['largest']:.3g}" if "largest" in comparison else ""
    return f"{comparison['different']:,} of {comparison[unit]:,} {unit} DIFFER{by}"


def describe(name: str, result: Result) -> str:
    times = [f"{way} {seconds_text(result[way])} s" for way in WAYS if way in result]
    ratio, target = speed_up(result), result.get("target")
    if ratio:
        verdict = (
            f" (target {target:.3g}×: {'met' if ratio >= target else 'MISSED'})" if target else ""
        )
        times.append(f"{ratio:.2f}×{verdict}")
    if "note" in result:
        times.append(result["note"])
    lines = ["  ".join(times)]
    if "ran" in result:
        pixels = ", ".join(f"{where} {count:,}" for where, count in result["pixels"].items())
        lines.append(f"ran on: {result['ran']} (pixels: {pixels}); {match_text(result)}")
        lines += [f"left to stock: {reason}" for reason in result["reasons"]]
    if result.get("ran", "stock") != "stock":
        stages = "  ".join(f"{stage} {seconds:.2f}" for stage, seconds in result["stages"].items())
        lines.append(f"thread-seconds in {result['calls']} call(s): {stages}")
        lines += filter(None, ["  ".join(resources(result))])
    return f"{name:<15} " + f"\n{'':<16}".join(lines)


def resources(result: Result) -> list[str]:
    parts = [f"{label} {result[key]} MiB" for key, label in MEMORY.items() if key in result]
    if "cpu_seconds" in result:
        parts.append(f"cpu {result['cpu_seconds']:.1f} s")
    if {"file_bytes", "stock_file_bytes"} <= result.keys():
        parts.append(f"file {result['file_bytes'] / result['stock_file_bytes']:.3f} of stock's")
    if len(result.get("plugin_runs", ())) > 1:
        parts.append("runs " + " ".join(map(seconds_text, result["plugin_runs"])))
    return parts
