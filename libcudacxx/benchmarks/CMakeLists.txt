# Benchmarks are optimised whatever the build type.
add_compile_options(-O2)
add_compile_definitions(NDEBUG)

cuda_events_add_programs(bench benchmarks)
cuda_events_add_topics()
