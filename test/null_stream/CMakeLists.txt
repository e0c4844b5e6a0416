# One source, built with each meaning of the null stream and without inlining, and linked in both orders.
foreach(meaning legacy per_thread)
  add_library(null_stream_${meaning} OBJECT uses.cpp)
  target_link_libraries(null_stream_${meaning} PRIVATE cuda_events_dev)
  target_compile_options(null_stream_${meaning} PRIVATE -O0)
  target_compile_definitions(null_stream_${meaning} PRIVATE MEANING=${meaning})
endforeach()
target_compile_definitions(null_stream_per_thread PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM=1)

add_library(null_stream_cases OBJECT cases.cpp)
target_link_libraries(null_stream_cases PRIVATE cuda_events_test_support)

set(cases $<TARGET_OBJECTS:null_stream_cases>)
set(legacy $<TARGET_OBJECTS:null_stream_legacy>)
set(per_thread $<TARGET_OBJECTS:null_stream_per_thread>)
cuda_events_add_suite(test_null_stream_legacy_first ${legacy} ${per_thread} ${cases})
cuda_events_add_suite(test_null_stream_per_thread_first ${per_thread} ${legacy} ${cases})
