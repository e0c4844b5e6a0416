# The programs that the race checker is tested on. They need a GPU to run, but not to build:
#   cmake -S races/test/corpus -B DIR && cmake --build DIR
cmake_minimum_required(VERSION 3.25)

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 90)
endif()
project(race_corpus LANGUAGES CXX CUDA)

find_package(CUDAToolkit 13 REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# An object library, so that these kernels are launched from other translation units, as a real program's often are.
add_library(race_support OBJECT kernels.cu support.cpp)
target_include_directories(race_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_features(race_support PUBLIC cxx_std_17 cuda_std_17)
target_compile_options(
  race_support
  PUBLIC -O1
         -g
         "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror>"
         "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;-Werror=all-warnings;-Xcompiler=-Wall,-Wextra,-Werror>"
)
target_link_libraries(race_support PUBLIC CUDA::cudart Threads::Threads)

add_executable(
  race_corpus
  accesses.cu
  allocators.cu
  blocking_calls.cu
  bulk_copies.cu
  completion.cu
  constant_memory.cu
  copies.cu
  dependent_launches.cu
  graphs.cu
  host_memory.cu
  libraries.cu
  long_runs.cu
  main.cpp
  managed_memory.cu
  mixed_graphs.cu
  pageable_sources.cu
  stale_graphs.cu
  streams.cu
  zero_copy.cu
)
target_link_libraries(race_corpus PRIVATE race_support CUDA::cublas CUDA::nvrtc)

add_subdirectory(../correct correct)
