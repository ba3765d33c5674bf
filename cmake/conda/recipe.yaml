# rattler-build build --recipe cmake/conda --channel conda-forge --output-dir /tmp/channel
context:
  version: "0.1.0"

package:
  name: libgdal-cuda
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not (linux and x86_64)
  script:
    - >-
      cmake -B "$SRC_DIR/conda-build" -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX="$PREFIX"
      -DGDAL_INCLUDE_DIR="$PREFIX/include" -DBUILD_TESTING=OFF -DGDAL_CUDA_NEEDS_KERNELS=ON
    - cmake --build "$SRC_DIR/conda-build" --parallel "$CPU_COUNT"
    - cmake --install "$SRC_DIR/conda-build" --strip

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - cuda-nvcc ${{ cuda_compiler_version }}.*
    - cmake
    - ninja
  host:
    - libgdal-core
  run:
    - libgdal-core >=3.9
    - python >=3.8
  # The plugin takes only headers from these: it links neither GDAL nor CUDA.
  ignore_run_exports:
    from_package:
      - libgdal-core
      - cuda-nvcc

tests:
  - script:
      - gdalinfo --format CUDA | grep GPU_KERNELS=YES
      # Status 3 says that all is well, but that there is no GPU.
      - gdal-cuda check || test $? = 3
      - gdal-cuda-check --help
    requirements:
      run:
        - sqlite >=3.50 # an older one overwrites the library of libsqlite, which libgdal needs

about:
  summary: Runs GDAL's warps, overviews and COGs on an NVIDIA GPU, with the same pixels
  license: MIT
  license_file: COPYING
