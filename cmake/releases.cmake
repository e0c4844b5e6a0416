# Takes the headers of each earlier release from git. CUDA_EVENTS_RELEASES lists a target for each, such as
# release_1_0_0. A program that links one ahead of cuda_events_dev is built on that release.

set(CUDA_EVENTS_RELEASES "")

block(PROPAGATE CUDA_EVENTS_RELEASES)
  set(table "${PROJECT_SOURCE_DIR}/test/releases/releases.txt")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
  file(STRINGS "${table}" rows REGEX "^[0-9]")
  foreach(row IN LISTS rows)
    separate_arguments(row)
    list(POP_FRONT row version commit)
    string(MAKE_C_IDENTIFIER release_${version} release)
    if(NOT CUDA_EVENTS_TEST_RELEASES)
      cuda_events_skip_test(test_${release} "CUDA_EVENTS_TEST_RELEASES is off")
      continue()
    endif()

    set(folder "${PROJECT_BINARY_DIR}/releases/${commit}")
    if(NOT EXISTS "${folder}")
      execute_process(
        COMMAND git archive --output "${PROJECT_BINARY_DIR}/release.tar" ${commit} libcudacxx/include
        WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
        RESULT_VARIABLE failure
        ERROR_QUIET)
      if(failure)
        cuda_events_skip_test(test_${release} "git does not have its commit ${commit}, as a full clone does")
        continue()
      endif()
      file(ARCHIVE_EXTRACT INPUT "${PROJECT_BINARY_DIR}/release.tar" DESTINATION "${folder}")
    endif()
    add_library(${release} INTERFACE)
    target_include_directories(${release} INTERFACE "${folder}/libcudacxx/include")
    list(APPEND CUDA_EVENTS_RELEASES ${release})
  endforeach()
endblock()
