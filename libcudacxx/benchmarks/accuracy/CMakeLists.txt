find_library(CUDA_EVENTS_CUPTI_LIBRARY cupti HINTS "${CUDAToolkit_LIBRARY_DIR}"
                                                   "${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/lib64")
find_path(CUDA_EVENTS_CUPTI_INCLUDE cupti.h HINTS ${CUDAToolkit_INCLUDE_DIRS}
                                                  "${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include")
if(NOT CUDA_EVENTS_KERNELS OR NOT CUDA_EVENTS_CUPTI_LIBRARY OR NOT CUDA_EVENTS_CUPTI_INCLUDE OR NOT TARGET CUDA::cublas)
  message(STATUS "Skipping bench_accuracy: it needs CUDA_EVENTS_KERNELS, CUPTI and cuBLAS")
  return()
endif()

add_library(accuracy_workloads SHARED workloads.cu)
target_link_libraries(accuracy_workloads PRIVATE cuda_events_dev CUDA::cublas)

add_executable(bench_accuracy cold_cache.cpp errors.cpp loops.cpp main.cpp steadiness.cpp verdicts.cpp)
set_target_properties(bench_accuracy PROPERTIES UNITY_BUILD ON)
target_include_directories(bench_accuracy SYSTEM PRIVATE "${CUDA_EVENTS_CUPTI_INCLUDE}")
target_link_libraries(bench_accuracy PRIVATE cuda_events_dev accuracy_workloads "${CUDA_EVENTS_CUPTI_LIBRARY}")
