cuda_events_add_host_suite(test_soak suite soak.cpp)
add_dependencies(${suite} plugin_hidden_a plugin_hidden_b)
