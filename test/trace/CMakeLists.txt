# Tracing across shared libraries, forks and exit, and into NVTX. None of this needs a driver.

foreach(plugin trace_plugin trace_quiet_plugin)
  add_library(${plugin} MODULE plugin.cpp)
  target_link_libraries(${plugin} PRIVATE cuda_events_dev)
  set_target_properties(${plugin} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endforeach()
target_compile_definitions(trace_quiet_plugin PRIVATE CUDA_EVENTS_DISABLE_TRACING)

add_library(trace_nvtx_tool MODULE nvtx_tool.cpp)
target_link_libraries(trace_nvtx_tool PRIVATE cuda_events_dev)
set_target_properties(trace_nvtx_tool PROPERTIES PREFIX "")

cuda_events_add_host_suite(test_trace_process suite process.cpp)
add_dependencies(${suite} trace_plugin trace_quiet_plugin trace_nvtx_tool)
