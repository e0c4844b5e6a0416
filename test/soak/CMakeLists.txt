cuda_events_add_host_suite(test_soak suite soak.cpp)
