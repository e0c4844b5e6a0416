# The printers of libcudacxx/share/gdb, in real gdb on the simulated driver.
find_program(CUDA_EVENTS_GDB gdb)
if(CUDA_EVENTS_GDB)
  execute_process(COMMAND ${CUDA_EVENTS_GDB} -nx -batch -ex "python pass" RESULT_VARIABLE lacks_python ERROR_QUIET)
endif()
if(NOT CUDA_EVENTS_GDB OR lacks_python)
  cuda_events_skip_test(gdb_printers "no gdb with Python was found")
  return()
elseif(CUDA_EVENTS_SANITIZE)
  cuda_events_skip_test(gdb_printers "the builds without a sanitizer test the printers")
  return()
endif()

# Makes the test NAME, of a program that is built on the headers of the target LIBRARY.
function(add_printer_test name library)
  add_executable(helper_${name} subjects.cpp)
  target_link_libraries(helper_${name} PRIVATE ${library} cuda_events_dev)
  target_compile_options(helper_${name} PRIVATE -g -O0)
  add_dependencies(helper_${name} simulated_driver)
  add_test(
    NAME ${name}
    COMMAND
      ${CUDA_EVENTS_GDB} -nx -batch -ex "set environment LD_LIBRARY_PATH ${PROJECT_BINARY_DIR}/sim" -x
      ${PROJECT_SOURCE_DIR}/libcudacxx/share/gdb/cuda_events_printers.py -x ${CMAKE_CURRENT_SOURCE_DIR}/check.py
      $<TARGET_FILE:helper_${name}>)
  # gdb's exit status says nothing of a script that fails.
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "all [0-9]+ values print as expected"
                                          SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

add_printer_test(gdb_printers cuda_events)
target_compile_definitions(helper_gdb_printers PRIVATE HAS_FENCES) # Release 1.0 has none.
foreach(release IN LISTS CUDA_EVENTS_RELEASES)
  add_printer_test(gdb_printers_${release} ${release})
endforeach()
