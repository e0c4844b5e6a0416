cmake_minimum_required(VERSION 3.25)

include(cmake/version.cmake)
project(
  cuda_events
  VERSION ${CUDA_EVENTS_VERSION}
  DESCRIPTION "CUDA events, streams and timing for C++"
  LANGUAGES CXX)

option(CUDA_EVENTS_INSTALL "Install the headers and the package files" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/options.cmake)
endif()

find_package(CUDAToolkit 12.0 REQUIRED)
include(cmake/cuda_events-toolkit.cmake)

add_library(cuda_events INTERFACE)
add_library(cuda_events::cuda_events ALIAS cuda_events)
target_compile_features(cuda_events INTERFACE cxx_std_17 cuda_std_17)
target_link_libraries(cuda_events INTERFACE cuda_events::toolkit dl pthread)
# Our <cuda/stream_ref> must be found before the toolkit's. Compilers search system folders last, so ours is never one.
target_include_directories(cuda_events INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/libcudacxx/include>")
set_target_properties(cuda_events PROPERTIES SYSTEM OFF EXPORT_NO_SYSTEM ON)
# A program and the plugins that it loads share one list of trace listeners through this symbol.
set(CUDA_EVENTS_LINKER_FLAG --export-dynamic-symbol=cuda_events_trace_v1)
target_link_options(cuda_events INTERFACE "$<HOST_LINK:LINKER:${CUDA_EVENTS_LINKER_FLAG}>")

if(CUDA_EVENTS_INSTALL)
  include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/development.cmake)
  enable_testing()
  if(CUDA_EVENTS_BUILD_TESTS)
    add_subdirectory(test)
  elseif(CUDA_EVENTS_BUILD_EXAMPLES)
    add_subdirectory(test/sim) # Without a GPU, the examples run on it.
  endif()
  if(CUDA_EVENTS_BUILD_EXAMPLES)
    add_subdirectory(libcudacxx/examples)
  endif()
  if(CUDA_EVENTS_BUILD_BENCHMARKS)
    add_subdirectory(libcudacxx/benchmarks)
  endif()
endif()
