cuda_events_add_suite(test_soak soak.cpp)
