# `cmake --install`, and CPack's .deb and .tar.gz.

if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
  set(CMAKE_INSTALL_PREFIX "${gdal_prefix}" CACHE PATH "Default: where GDAL is installed" FORCE)
endif()

# GDAL looks for plugins beside its library. Only the install step knows the prefix for certain.
install(CODE [[
  set(plugin_folder lib/gdalplugins)
  foreach(folder lib64 lib/x86_64-linux-gnu)
    file(GLOB libgdal "${CMAKE_INSTALL_PREFIX}/${folder}/libgdal.so*")
    if(libgdal)
      set(plugin_folder ${folder}/gdalplugins)
    endif()
  endforeach()
  # The .deb is for Debian's GDAL, whichever GDAL this machine has.
  if(CMAKE_INSTALL_PREFIX MATCHES "/_CPack_Packages/[^/]+/DEB/")
    set(plugin_folder lib/x86_64-linux-gnu/gdalplugins)
  endif()
]])
install(TARGETS gdal_CUDA LIBRARY DESTINATION "\${plugin_folder}")

# Python looks for modules beside the script that a link leads to, so any python3 finds these.
install(FILES ${command_modules} DESTINATION share/gdal-cuda/gdal_cuda)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/links")
foreach(command gdal-cuda gdal-cuda-check)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/${command}" DESTINATION share/gdal-cuda)
  file(CREATE_LINK "../share/gdal-cuda/${command}" "${PROJECT_BINARY_DIR}/links/${command}" SYMBOLIC)
  install(FILES "${PROJECT_BINARY_DIR}/links/${command}" DESTINATION bin)
endforeach()

install(FILES README.md COPYING DESTINATION share/doc/gdal-cuda)
install(DIRECTORY docs DESTINATION share/doc/gdal-cuda)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The gdal-cuda project")
set(CPACK_PACKAGE_DESCRIPTION "A GDAL plugin that runs warps, resampled reads, overviews and VRT
pixel functions on an NVIDIA GPU, with the pixels that stock GDAL gives.")
set(CPACK_PACKAGE_FILE_NAME "gdal-cuda-${PROJECT_VERSION}-linux-x86_64")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gdal-bin (>= 3.6), python3")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
