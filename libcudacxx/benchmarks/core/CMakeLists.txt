# These compare our core with NVIDIA's in one process, so they need a toolkit that lacks NVIDIA's and a CCCL that has it.
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.1 OR NOT CUDA_EVENTS_PEER_CCCL)
  message(STATUS "Skipping bench_core and bench_sync: they need a toolkit up to 13.0, and CUDA_EVENTS_PEER_CCCL")
  return()
endif()

add_library(bench_nvidia_cases OBJECT cases.cpp)
target_compile_definitions(bench_nvidia_cases PRIVATE BENCH_NVIDIA_CORE)
target_include_directories(bench_nvidia_cases SYSTEM BEFORE PRIVATE "${CUDA_EVENTS_PEER_CCCL}")
target_link_libraries(bench_nvidia_cases PRIVATE cuda_events_dev)

add_executable(bench_core core.cpp cases.cpp)
target_link_libraries(bench_core PRIVATE cuda_events_dev bench_nvidia_cases CUDA::cudart_static)

if(CUDA_EVENTS_KERNELS)
  add_executable(bench_sync sync.cu)
  target_link_libraries(bench_sync PRIVATE cuda_events_dev bench_nvidia_cases)
endif()
