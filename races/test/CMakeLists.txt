# The model's tests. The collector's need a GPU: see run_corpus.py.

add_subdirectory(../model model)
target_link_libraries(races_model PRIVATE cuda_events_dev)
set_target_properties(races_model PROPERTIES UNITY_BUILD ${CUDA_EVENTS_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)

file(GLOB sources CONFIGURE_DEPENDS model/*.cpp)
add_executable(test_race_model ${sources})
target_link_libraries(test_race_model PRIVATE races_model cuda_events_dev Catch2::Catch2WithMain)
set_target_properties(test_race_model PROPERTIES UNITY_BUILD ${CUDA_EVENTS_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 0)
catch_discover_tests(test_race_model DISCOVERY_MODE PRE_TEST TEST_PREFIX "test_race_model: ")

if(CUDA_EVENTS_BUILD_BENCHMARKS)
  file(GLOB sources CONFIGURE_DEPENDS ../model/*.cpp)
  add_executable(bench_race_model ../benchmarks/model.cpp ${sources})
  target_compile_options(bench_race_model PRIVATE -O2)
  target_link_libraries(bench_race_model PRIVATE cuda_events_dev)
  set_target_properties(bench_race_model PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
