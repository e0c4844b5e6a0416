# Several copies of the library in one process: dlclose and fork.

# Two plugins of each kind. With default visibility g++ makes them share the library's variables, though not its code.
foreach(visibility default hidden)
  add_library(plugin_${visibility} OBJECT plugin.cpp)
  target_link_libraries(plugin_${visibility} PRIVATE cuda_events_dev)
  set_target_properties(plugin_${visibility} PROPERTIES CXX_VISIBILITY_PRESET ${visibility} POSITION_INDEPENDENT_CODE ON)
  foreach(copy a b)
    add_library(plugin_${visibility}_${copy} MODULE $<TARGET_OBJECTS:plugin_${visibility}>)
    target_link_libraries(plugin_${visibility}_${copy} PRIVATE cuda_events_dev)
    set_target_properties(plugin_${visibility}_${copy} PROPERTIES PREFIX "")
    list(APPEND plugins plugin_${visibility}_${copy})
  endforeach()
endforeach()
# Otherwise a variable of the standard library would keep the plugin loaded.
target_compile_options(plugin_hidden PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

add_executable(helper_plugin_host host.cpp)
target_link_libraries(helper_plugin_host PRIVATE cuda_events_dev)

cuda_events_add_host_suite(test_plugins suite cases.cpp)
add_dependencies(${suite} helper_plugin_host ${plugins})
