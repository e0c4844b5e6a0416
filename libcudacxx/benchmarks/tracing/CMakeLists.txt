# The same calls are built with and without trace points, and timed in one process.
add_library(bench_untraced_calls OBJECT calls.cpp)
target_compile_definitions(bench_untraced_calls PRIVATE CUDA_EVENTS_DISABLE_TRACING)
target_link_libraries(bench_untraced_calls PRIVATE cuda_events_dev)

add_executable(bench_tracing tracing.cpp calls.cpp)
target_link_libraries(bench_tracing PRIVATE cuda_events_dev bench_untraced_calls)
