# A libcuda.so.1 that needs no GPU, and beside it a plugin that uses CUDA even if built without nvcc.

set(objects "$<TARGET_OBJECTS:plugin_objects>")
set(kernels "$<FILTER:${objects},INCLUDE,\\.cu\\.o$>")
set(modules "$<FILTER:${objects},INCLUDE,_cu\\.c\\.o$>")
add_custom_command(OUTPUT kernels.def
  COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOBJECTS=${kernels}" -DOUTPUT=kernels.def
    -P "${CMAKE_CURRENT_SOURCE_DIR}/list_kernels.cmake"
  DEPENDS plugin_objects "${kernels}" list_kernels.cmake VERBATIM)
configure_file(kernels.c.in kernels.c COPYONLY)

add_library(cuda_double SHARED driver.c faults.c memory.c kernels.def
  "${CMAKE_CURRENT_BINARY_DIR}/kernels.c" "${kernels}" "${modules}")
target_link_libraries(cuda_double PRIVATE settings)
set_target_properties(cuda_double PROPERTIES PREFIX "" OUTPUT_NAME libcuda SUFFIX .so.1
  C_VISIBILITY_PRESET default)

add_library(nvjpeg2k_double MODULE nvjpeg2k.c)
target_link_libraries(nvjpeg2k_double PRIVATE settings cuda_double)
set_target_properties(nvjpeg2k_double PROPERTIES PREFIX "" OUTPUT_NAME libnvjpeg2k SUFFIX .so.0
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/nvjpeg2k")

add_library(plugin_for_double MODULE
  "${PROJECT_SOURCE_DIR}/gdalplugin/plugin.c"
  "${PROJECT_SOURCE_DIR}/gdalplugin/backend/cuda_context.c"
  "$<FILTER:${objects},EXCLUDE,/(plugin|cuda_context)\\.c>")
target_compile_definitions(plugin_for_double PRIVATE HAS_GPU_KERNELS=1)
set_up_plugin(plugin_for_double)
