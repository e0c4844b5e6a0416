include(${PROJECT_SOURCE_DIR}/cmake/senders.cmake)

# It launches kernels, so it needs the sender library that nvcc can compile.
if(NOT "cudax" IN_LIST CUDA_EVENTS_SENDER_LIBRARIES)
  message(STATUS "Not building bench_senders: ${CUDA_EVENTS_NO_cudax}")
  return()
endif()
add_executable(bench_senders senders.cu)
target_include_directories(bench_senders PRIVATE ..)
target_link_libraries(bench_senders PRIVATE cuda_events_dev)
cuda_events_use_senders(bench_senders cudax)
