#!/usr/bin/env python3
"""gdal-cuda, where no wheel installed it."""

import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True  # which would outlast the package's removal
    from gdal_cuda.cli import main

    sys.exit(main())
