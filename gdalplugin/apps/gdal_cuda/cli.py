"""gdal-cuda runs GDAL's work on an NVIDIA GPU, or on all cores, with GDAL's own pixels."""

from __future__ import annotations

import argparse
import sys

from gdal_cuda import check, report, run, vrt

COMMANDS = {"check": check, "run": run, "report": report, "vrt": vrt}


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gdal-cuda", description=__doc__)
    commands = parser.add_subparsers(dest="name", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        about = module.__doc__ or ""
        module.add_arguments(
            commands.add_parser(
                name,
                help=about.partition("\n")[0],
                description=about,
                formatter_class=argparse.RawDescriptionHelpFormatter,
            )
        )
    arguments = parser.parse_args((sys.argv[1:] or ["--help"]) if words is None else words)
    try:
        return int(COMMANDS[arguments.name].main(arguments))
    except (OSError, ValueError) as error:
        print(f"gdal-cuda {arguments.name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def check_main() -> int:
    return main(["check", *sys.argv[1:]])
