# A libcuda.so.1 that needs no GPU, and beside it a plugin that uses CUDA even if built without nvcc.

add_library(cuda_double SHARED driver.c faults.c memory.c)
add_host_kernels(cuda_double cuda_double_module ${kernel_sources})
target_link_libraries(cuda_double PRIVATE settings)
set_target_properties(cuda_double PROPERTIES PREFIX "" OUTPUT_NAME libcuda SUFFIX .so.1
  C_VISIBILITY_PRESET default)

add_library(plugin_for_double MODULE
  "${PROJECT_SOURCE_DIR}/gdalplugin/plugin.c"
  "${PROJECT_SOURCE_DIR}/gdalplugin/backend/cuda_context.c"
  "$<FILTER:$<TARGET_OBJECTS:plugin_objects>,EXCLUDE,/(plugin|cuda_context)\\.c>")
target_compile_definitions(plugin_for_double PRIVATE HAS_GPU_KERNELS=1)
set_up_plugin(plugin_for_double)
