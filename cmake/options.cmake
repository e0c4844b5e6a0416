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
set(CUDA_EVENTS_PYTORCH_INCLUDE "" CACHE PATH "Include folder of any PyTorch, to compile its example without running it")

execute_process(COMMAND nvidia-smi -L OUTPUT_VARIABLE gpus ERROR_QUIET)
if(gpus MATCHES "GPU 0")
  set(CUDA_EVENTS_HAS_GPU ON)
else()
  set(CUDA_EVENTS_HAS_GPU OFF)
endif()

# The ENVIRONMENT_MODIFICATION that puts a test on the chosen driver.
if(CUDA_EVENTS_TEST_DRIVER STREQUAL "simulated" OR (CUDA_EVENTS_TEST_DRIVER STREQUAL "auto" AND NOT CUDA_EVENTS_HAS_GPU))
  set(CUDA_EVENTS_TEST_ENVIRONMENT "LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim")
elseif(CUDA_EVENTS_TEST_DRIVER MATCHES "^(auto|gpu)$")
  set(CUDA_EVENTS_TEST_ENVIRONMENT "CUDA_EVENTS_TEST_NEEDS_GPU=set:1")
else()
  message(FATAL_ERROR "CUDA_EVENTS_TEST_DRIVER is '${CUDA_EVENTS_TEST_DRIVER}', not auto, simulated or gpu")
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
