#!/usr/bin/env python3
"""gdal-cuda-check, where no wheel installed it."""

import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True  # which would outlast the package's removal
    from gdal_cuda.cli import check_main

    sys.exit(check_main())
