# The printers of libcudacxx/share/gdb, in real gdb on the simulated driver.
find_program(CUDA_EVENTS_GDB gdb)
if(CUDA_EVENTS_GDB)
  execute_process(COMMAND ${CUDA_EVENTS_GDB} -nx -batch -ex "python pass" RESULT_VARIABLE lacks_python ERROR_QUIET)
endif()
if(NOT CUDA_EVENTS_GDB OR lacks_python)
  cuda_events_skip_test(gdb_printers "no gdb with Python was found")
  return()
elseif(CUDA_EVENTS_SANITIZE MATCHES thread)
  cuda_events_skip_test(gdb_printers "the builds without TSan test the printers")
  return()
endif()

add_executable(helper_gdb_printers subjects.cpp)
target_link_libraries(helper_gdb_printers PRIVATE cuda_events_dev)
target_compile_options(helper_gdb_printers PRIVATE -g -O0 $<$<CXX_COMPILER_ID:Clang>:-fstandalone-debug>)
add_dependencies(helper_gdb_printers simulated_driver)
add_test(
  NAME gdb_printers
  COMMAND
    ${CUDA_EVENTS_GDB} -nx -batch -ex "set environment LD_LIBRARY_PATH ${PROJECT_BINARY_DIR}/sim" -x
    ${PROJECT_SOURCE_DIR}/libcudacxx/share/gdb/cuda_events_printers.py -x ${CMAKE_CURRENT_SOURCE_DIR}/check.py
    $<TARGET_FILE:helper_gdb_printers>)
# gdb's exit status says nothing of a script that fails.
set_tests_properties(gdb_printers PROPERTIES PASS_REGULAR_EXPRESSION "all [0-9]+ values print as expected"
                                             SKIP_REGULAR_EXPRESSION "skipped: ")
