import sys

from gdal_cuda.cli import main

sys.exit(main())
