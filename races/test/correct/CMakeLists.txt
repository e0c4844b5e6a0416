# Added by ../corpus/CMakeLists.txt, whose flags and helpers it shares.
add_executable(
  race_correct
  flags.cu
  graph_nodes.cu
  kernel_features.cu
  library_calls.cu
  main.cpp
  neighbours.cu
  pinned_memory.cu
  processes.cu
  system_calls.cu
)
target_link_libraries(race_correct PRIVATE race_support CUDA::cublas CUDA::cufft)
