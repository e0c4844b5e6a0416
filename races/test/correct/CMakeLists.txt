# Added by ../corpus/CMakeLists.txt, whose flags and helpers it shares.
add_executable(
  race_correct
  constant_buffers.cu
  dependent_chains.cu
  flags.cu
  graph_nodes.cu
  kernel_features.cu
  library_calls.cu
  main.cpp
  managed_sharing.cu
  managed_thrust.cu
  neighbours.cu
  pinned_memory.cu
  polling.cu
  processes.cu
  system_calls.cu
  unmarked_launches.cu
)
target_link_libraries(race_correct PRIVATE race_support CUDA::cublas CUDA::cufft)

# At -O1, GCC takes an empty member of CUB's scan for an uninitialised one.
set_source_files_properties(managed_thrust.cu PROPERTIES COMPILE_OPTIONS -Xcompiler=-Wno-maybe-uninitialized)
