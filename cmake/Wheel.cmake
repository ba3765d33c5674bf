# What the wheel holds besides the Python package. pyproject.toml has the rest.

install(TARGETS gdal_CUDA LIBRARY DESTINATION gdal_cuda/gdalplugins)
install(FILES gdalplugin/apps/gdal_cuda.pth DESTINATION .)

# Where the extra puts nvJPEG2000. Unlike an RPATH, a RUNPATH yields to LD_LIBRARY_PATH.
set_target_properties(gdal_CUDA PROPERTIES INSTALL_RPATH "$ORIGIN/../../nvidia/nvjpeg2k/lib")
target_link_options(gdal_CUDA PRIVATE -Wl,--enable-new-dtags)
