# What a top-level build contains. A project that consumes the library sees none of this.

option(CUDA_EVENTS_BUILD_TESTS "Build the Catch2 suites" OFF)
option(CUDA_EVENTS_BUILD_EXAMPLES "Build the examples" OFF)
option(CUDA_EVENTS_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(CUDA_EVENTS_KERNELS "Build the programs that need nvcc" ON)
set(CUDA_EVENTS_SANITIZE "" CACHE STRING "Sanitizers for host code, such as address,undefined or thread")
set(CUDA_EVENTS_TEST_DRIVER auto CACHE STRING "What ctest runs on: auto, simulated or gpu")
set_property(CACHE CUDA_EVENTS_TEST_DRIVER PROPERTY STRINGS auto simulated gpu)
set(CUDA_EVENTS_PEER_CCCL "" CACHE PATH "Include folder of a CCCL 3.2, whose core the benchmarks measure beside ours")
set(CUDA_EVENTS_CUDAX_INCLUDE "" CACHE PATH "Include folder of a CCCL that has cuda/experimental/execution.cuh")

execute_process(COMMAND nvidia-smi -L OUTPUT_VARIABLE gpus ERROR_QUIET)
if(gpus MATCHES "GPU 0")
  set(CUDA_EVENTS_HAS_GPU ON)
else()
  set(CUDA_EVENTS_HAS_GPU OFF)
endif()

if(CUDA_EVENTS_KERNELS AND (CUDA_EVENTS_BUILD_TESTS OR CUDA_EVENTS_BUILD_EXAMPLES OR CUDA_EVENTS_BUILD_BENCHMARKS))
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    if(CUDA_EVENTS_HAS_GPU)
      set(CMAKE_CUDA_ARCHITECTURES native)
    else()
      set(CMAKE_CUDA_ARCHITECTURES 75-virtual) # The quickest to compile, and any later GPU can run it.
    endif()
  endif()
  enable_language(CUDA)
endif()
