# add_kernels(target file.cu...) compiles each file as C for the host back end and, if there is an
# nvcc, into a fatbin that the target embeds.

option(GDAL_CUDA_WITH_NVCC "Compile the kernels for the GPU if nvcc is found" ON)
option(GDAL_CUDA_NEEDS_KERNELS "Fail without nvcc, as a package for others should" OFF)
set(GDAL_CUDA_ARCHITECTURES "" CACHE STRING
  "Compute capabilities to compile for, such as 80;90. Default: each family from Turing on")
set(GDAL_CUDA_KERNELS_FROM "" CACHE PATH
  "A build folder of the same sources and options, whose GPU kernels are taken as they are")

if(GDAL_CUDA_WITH_NVCC)
  find_program(NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
endif()

if(GDAL_CUDA_WITH_NVCC AND NVCC)
  set(architectures ${GDAL_CUDA_ARCHITECTURES})
  if(NOT architectures)
    # Machine code also runs on later cards of its family: 80 serves 86 and 89.
    execute_process(COMMAND "${NVCC}" --list-gpu-code OUTPUT_VARIABLE known_codes)
    foreach(architecture 75 80 90 100 120)
      if(known_codes MATCHES "sm_${architecture}\n")
        list(APPEND architectures ${architecture})
      endif()
    endforeach()
  endif()
  # One PTX, of the oldest card, feeds every ptxas run and serves cards newer than the list.
  list(SORT architectures COMPARE NATURAL)
  list(GET architectures 0 oldest)
  list(TRANSFORM architectures PREPEND sm_ OUTPUT_VARIABLE codes)
  list(JOIN codes "," codes)
  set(nvcc_flags -fatbin -std=c++17 -fmad=false -Xfatbin=-compress-all
    -arch=compute_${oldest} -code=${codes},compute_${oldest} "-I${PROJECT_SOURCE_DIR}"
    -diag-suppress=177) # shared headers hold functions that a module does not use
  if(GDAL_CUDA_WERROR)
    list(APPEND nvcc_flags -Werror=all-warnings)
  endif()
  set(GDAL_CUDA_HAS_KERNELS ON)
  message(STATUS "GPU kernels: ${codes} and PTX, by ${NVCC}")
elseif(GDAL_CUDA_NEEDS_KERNELS)
  message(FATAL_ERROR "This build needs GPU kernels. Put the nvcc of CUDA Toolkit 12 or 13 on PATH.")
else()
  set(GDAL_CUDA_HAS_KERNELS OFF)
  set(oldest 75)
  message(STATUS "Building a host-only plugin. For the GPU, install CUDA Toolkit 12 or 13 "
    "(or conda-forge's cuda-nvcc), put its nvcc on PATH and run cmake again.")
endif()

string(REGEX MATCH "^[0-9]+" GDAL_CUDA_OLDEST_CAPABILITY "${oldest}")

function(add_kernels target)
  target_compile_definitions(${target} PUBLIC HAS_GPU_KERNELS=$<BOOL:${GDAL_CUDA_HAS_KERNELS}>)
  set_source_files_properties(gdalplugin/backend/cuda_card.c PROPERTIES
    COMPILE_DEFINITIONS OLDEST_CAPABILITY=${GDAL_CUDA_OLDEST_CAPABILITY})
  foreach(source ${ARGN})
    file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}" "${source}")
    string(MAKE_C_IDENTIFIER "${name}" module)
    set(fatbin "${PROJECT_BINARY_DIR}/kernels/${module}.fatbin")
    set(embedding "${PROJECT_BINARY_DIR}/kernels/${module}.c")
    configure_file("${PROJECT_SOURCE_DIR}/cmake/kernel_module.c.in" "${embedding}" @ONLY)
    # SSE4.1 makes floor() one instruction; every processor that hosts a CUDA 12 card has it.
    set_source_files_properties("${source}" PROPERTIES LANGUAGE C
      COMPILE_OPTIONS "-xc;-msse4.1" COMPILE_DEFINITIONS KERNEL_MODULE=${module})
    target_sources(${target} PRIVATE "${source}" "${embedding}")
    if(GDAL_CUDA_HAS_KERNELS AND GDAL_CUDA_KERNELS_FROM)
      configure_file("${GDAL_CUDA_KERNELS_FROM}/kernels/${module}.fatbin" "${fatbin}" COPYONLY)
      set_source_files_properties("${embedding}" PROPERTIES OBJECT_DEPENDS "${fatbin}")
    elseif(GDAL_CUDA_HAS_KERNELS)
      file(GLOB_RECURSE headers "${PROJECT_SOURCE_DIR}/cuda/*.h")
      set(dependencies DEPFILE "${fatbin}.d")
      if(CMAKE_VERSION VERSION_LESS 3.20)
        set(dependencies DEPENDS ${headers})
      endif()
      add_custom_command(OUTPUT "${fatbin}"
        COMMAND "${NVCC}" ${nvcc_flags} -MD -MF "${fatbin}.d" -o "${fatbin}" "${source}"
        DEPENDS "${source}" ${dependencies} COMMENT "Compiling ${name} for the GPU" VERBATIM)
      set_source_files_properties("${embedding}" PROPERTIES OBJECT_DEPENDS "${fatbin}")
    endif()
  endforeach()
endfunction()
