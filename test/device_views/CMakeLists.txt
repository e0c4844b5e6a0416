# What device_ref returns views of outlives the plugin that asked for it.

add_library(device_views_plugin MODULE plugin.cpp)
target_link_libraries(device_views_plugin PRIVATE cuda_events_dev)
set_target_properties(device_views_plugin PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

cuda_events_add_host_suite(test_device_views suite cases.cpp)
add_dependencies(${suite} device_views_plugin)
