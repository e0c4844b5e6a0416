# A test double of the CUDA driver, built as <build>/sim/libcuda.so.1. Put that folder on LD_LIBRARY_PATH to use it.
cmake_minimum_required(VERSION 3.25)
if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  project(simulated_driver LANGUAGES CXX)
  find_package(CUDAToolkit REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(simulated_driver SHARED ${sources})
target_compile_features(simulated_driver PRIVATE cxx_std_17)
target_compile_options(simulated_driver PRIVATE -Wall -Wextra)
target_include_directories(simulated_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(simulated_driver PRIVATE pthread)
if(TARGET cuda_events_dev)
  target_link_libraries(simulated_driver PRIVATE cuda_events_dev) # For the sanitizers.
endif()
# Its threads outlive any dlclose.
target_link_options(simulated_driver PRIVATE LINKER:-z,nodelete)
set_target_properties(
  simulated_driver
  PROPERTIES OUTPUT_NAME cuda
             SUFFIX .so.1
             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/sim
             CXX_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON
             UNITY_BUILD ON
             UNITY_BUILD_BATCH_SIZE 0)
