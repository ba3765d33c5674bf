cmake_minimum_required(VERSION 3.18)
# Without this, Ninja does not match nvcc's lists of headers, and compiles every kernel every time.
if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()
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
find_path(GDAL_INCLUDE_DIR gdalwarper.h HINTS ENV CONDA_PREFIX
  PATH_SUFFIXES include include/gdal gdal)
if(NOT GDAL_INCLUDE_DIR)
  message(FATAL_ERROR "GDAL's headers were not found. Install libgdal-dev or conda-forge's "
    "libgdal-core, or name their folder with -DGDAL_INCLUDE_DIR=...")
endif()
string(REGEX REPLACE "/include(/gdal)?/?$" "" gdal_prefix "${GDAL_INCLUDE_DIR}")
file(STRINGS "${GDAL_INCLUDE_DIR}/gdal_version.h" gdal_release REGEX "define +GDAL_RELEASE_NAME")
string(REGEX MATCH "[0-9][0-9.]+" gdal_release "${gdal_release}")
if(gdal_release VERSION_LESS 3.6)
  message(FATAL_ERROR "GDAL ${gdal_release} is too old: 3.6 or later is needed. "
    "docs/install.md shows how to get one from conda-forge.")
endif()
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
  # With every check inlined into every specialisation, the kernels compile very slowly.
  target_compile_definitions(settings INTERFACE always_inline=unused)
  target_link_options(settings INTERFACE -fsanitize=${GDAL_CUDA_SANITIZE})
endif()

file(GLOB_RECURSE plugin_sources CONFIGURE_DEPENDS gdalplugin/*.c)
add_library(plugin_objects OBJECT ${plugin_sources})
target_link_libraries(plugin_objects PUBLIC settings)

include(Kernels)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cuda/*.cu)
add_kernels(plugin_objects ${kernel_sources})

function(set_up_plugin target)
  target_link_libraries(${target} PRIVATE settings)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME gdal_CUDA
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/gdalplugins")
  # Rebound slots point into the plugin, so it must never be unloaded.
  target_link_options(${target} PRIVATE -Wl,-z,nodelete)
  if(NOT GDAL_CUDA_SANITIZE)
    target_link_options(${target} PRIVATE -Wl,--no-undefined)
  endif()
endfunction()

add_library(gdal_CUDA MODULE $<TARGET_OBJECTS:plugin_objects>)
set_up_plugin(gdal_CUDA)

# The commands run from the build folder too.
file(GLOB command_modules CONFIGURE_DEPENDS gdalplugin/apps/gdal_cuda/*.py)
foreach(module ${command_modules})
  get_filename_component(name "${module}" NAME)
  configure_file("${module}" "gdal_cuda/${name}" COPYONLY)
endforeach()
configure_file(gdalplugin/apps/gdal_cuda_main.py gdal-cuda COPYONLY)
configure_file(gdalplugin/apps/gdal_cuda_check.py gdal-cuda-check COPYONLY)

if(SKBUILD)
  include(Wheel)
else()
  include(Packaging)
endif()

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(autotest)
endif()
