c_compiler: [gcc]
c_compiler_version: ["14"]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
# Kernels from CUDA 12 run on drivers from 525 on, and 12.9 knows every card up to Blackwell.
cuda_compiler_version: ["12.9"]
