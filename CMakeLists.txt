cmake_minimum_required(VERSION 3.18)
project(gdal-cuda VERSION 0.1.0 DESCRIPTION "GDAL's resampling on the GPU" LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(GDAL_CUDA_WERROR "Treat compiler warnings as errors" OFF)
set(GDAL_CUDA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")

# Only GDAL's headers are needed: the plugin uses whichever libgdal loads it.
find_path(GDAL_INCLUDE_DIR gdalwarper.h PATH_SUFFIXES gdal REQUIRED)
find_package(Threads REQUIRED)

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(settings SYSTEM INTERFACE "${GDAL_INCLUDE_DIR}")
target_compile_definitions(settings INTERFACE _GNU_SOURCE GDAL_CUDA_VERSION="${PROJECT_VERSION}")
# A fused multiply-add rounds once where stock GDAL rounds twice.
target_compile_options(settings INTERFACE -ffp-contract=off -fno-math-errno -fno-strict-aliasing
  -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
  $<$<BOOL:${GDAL_CUDA_WERROR}>:-Werror>)
target_link_libraries(settings INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)
if(GDAL_CUDA_SANITIZE)
  target_compile_options(settings INTERFACE -fsanitize=${GDAL_CUDA_SANITIZE} -g
    -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(settings INTERFACE -fsanitize=${GDAL_CUDA_SANITIZE})
endif()

file(GLOB_RECURSE plugin_sources CONFIGURE_DEPENDS gdalplugin/*.c)
add_library(plugin_objects OBJECT ${plugin_sources})
target_link_libraries(plugin_objects PUBLIC settings)

include(Kernels)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cuda/*.cu)
add_kernels(plugin_objects ${kernel_sources})

add_library(gdal_CUDA MODULE)
target_link_libraries(gdal_CUDA PRIVATE plugin_objects)
set_target_properties(gdal_CUDA PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/gdalplugins")
# Rebound slots point into the plugin, so it must never be unloaded.
target_link_options(gdal_CUDA PRIVATE -Wl,-z,nodelete
  $<$<NOT:$<BOOL:${GDAL_CUDA_SANITIZE}>>:-Wl,--no-undefined>)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(autotest)
endif()
