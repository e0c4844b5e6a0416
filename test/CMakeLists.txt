# The Catch2 suites. support/support.h says how to write a test.

set(CUDA_EVENTS_TEST_SUITES "*" CACHE STRING "Glob patterns: which files of test/suites to build, such as pool*;ipc")

if(NOT TARGET simulated_driver)
  add_subdirectory(sim)
endif()

# Two false drivers, which hide a real one: a file that cannot be loaded, and a library without cuGetProcAddress_v2.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/sim/unloadable/libcuda.so.1 CONTENT "not a library\n")
add_library(old_driver MODULE sim/old/driver.cpp)
set_target_properties(old_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim/old)

# Before 3.8 the exit status for "skipped" could also be a count of failures.
find_package(Catch2 3.8 QUIET GLOBAL)
if(Catch2_FOUND)
  include(${Catch2_DIR}/Catch.cmake)
  # A conda environment's Catch2 needs the newer C++ runtime that lies beside it.
  cmake_path(SET runtime NORMALIZE "${Catch2_DIR}/../../libstdc++.so.6")
  if(EXISTS "${runtime}" AND EXISTS "${Catch2_DIR}/../../../conda-meta")
    target_link_libraries(Catch2::Catch2 INTERFACE "${runtime}")
  endif()
else()
  include(FetchContent)
  FetchContent_Declare(Catch2 GIT_REPOSITORY https://github.com/catchorg/Catch2.git GIT_TAG v3.8.1 GIT_SHALLOW ON)
  FetchContent_MakeAvailable(Catch2)
  set_target_properties(Catch2 PROPERTIES SYSTEM ON) # CMake 3.25.1 cannot fetch with the keyword SYSTEM.
  include(${catch2_SOURCE_DIR}/extras/Catch.cmake)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(cuda_events_test_support STATIC ${support_sources})
target_include_directories(cuda_events_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(cuda_events_test_support PUBLIC cuda_events_dev Catch2::Catch2)
# No try block around each assertion: an unexpected exception still fails the test case, and also ends it.
target_compile_definitions(cuda_events_test_support PUBLIC CATCH_CONFIG_FAST_COMPILE)
set_target_properties(cuda_events_test_support PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(cuda_events_test_support simulated_driver old_driver)

# Makes the Catch2 program NAME (test_...) of the sources that follow, with the fixture, and a CTest test of each case.
function(cuda_events_add_suite name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE cuda_events_test_support)
  catch_discover_tests(
    ${name}
    DISCOVERY_MODE PRE_TEST
    TEST_PREFIX "${name}: "
    PROPERTIES SKIP_RETURN_CODE 4 ENVIRONMENT_MODIFICATION "${CUDA_EVENTS_TEST_ENVIRONMENT}")
endfunction()

# The same for a suite that needs no flags of its own. A unity build adds it to test_host instead, since the library's
# templates cost more to compile than most suites. Sets TARGET_VARIABLE to the program that it is in.
function(cuda_events_add_host_suite name target_variable)
  if(CUDA_EVENTS_UNITY_BUILD AND TARGET test_host)
    set(name test_host)
    target_sources(${name} PRIVATE ${ARGN})
  else()
    cuda_events_add_suite(${name} ${ARGN})
  endif()
  set(${target_variable} ${name} PARENT_SCOPE)
endfunction()

# Makes CTest report NAME as skipped, for that reason.
function(cuda_events_skip_test name reason)
  add_test(NAME "${name}" COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties("${name}" PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

# Each programs/name.cpp is a program helper_name, which suites start.
cuda_events_add_programs(helper helpers programs/)

foreach(pattern IN LISTS CUDA_EVENTS_TEST_SUITES)
  file(GLOB found CONFIGURE_DEPENDS suites/${pattern}.cpp)
  list(APPEND host_suites ${found})
  file(GLOB found CONFIGURE_DEPENDS suites/${pattern}.cu)
  list(APPEND kernel_suites ${found})
endforeach()

if(host_suites)
  cuda_events_add_suite(test_host ${host_suites})
  if(CUDA_EVENTS_UNITY_BUILD)
    set_target_properties(test_host PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  else()
    target_precompile_headers(test_host PRIVATE support/support.h)
  endif()
  if(host_suites MATCHES missing_work) # It has a mock of the runtime's last error.
    target_link_options(test_host PRIVATE
                        LINKER:--wrap=cudaPeekAtLastError,--wrap=cudaGetLastError,--wrap=cudaGetDeviceCount)
  endif()
  add_dependencies(test_host ${helpers})
endif()

if(kernel_suites AND CUDA_EVENTS_KERNELS)
  cuda_events_add_suite(test_kernels ${kernel_suites})
elseif(kernel_suites)
  cuda_events_skip_test(test_kernels "CUDA_EVENTS_KERNELS is off")
endif()

cuda_events_add_topics(sim)
add_subdirectory(../races/test races)
