# Makes a test of an example. With HOST_ONLY it has no kernels, so the simulated driver can stand in for a GPU.
function(cuda_events_test_example target)
  cmake_parse_arguments(PARSE_ARGV 1 example HOST_ONLY "" "")
  add_test(NAME ${target} COMMAND ${target})
  set_tests_properties(${target} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120 LABELS example)
  if(example_HOST_ONLY AND (CUDA_EVENTS_TEST_DRIVER STREQUAL "simulated"
                            OR (CUDA_EVENTS_TEST_DRIVER STREQUAL "auto" AND NOT CUDA_EVENTS_HAS_GPU)))
    set_property(TEST ${target} PROPERTY ENVIRONMENT_MODIFICATION
                                         "LD_LIBRARY_PATH=path_list_prepend:${PROJECT_BINARY_DIR}/sim")
  endif()
endfunction()

cuda_events_add_programs(example examples)
foreach(example IN LISTS examples)
  get_target_property(source ${example} SOURCES)
  if(source MATCHES "\\.cpp$")
    cuda_events_test_example(${example} HOST_ONLY)
  else()
    cuda_events_test_example(${example})
  endif()
endforeach()

cuda_events_add_topics()
