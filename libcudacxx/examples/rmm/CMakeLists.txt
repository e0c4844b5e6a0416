# Put the site-packages folder that holds the librmm wheel, or an installation of RMM, on CMAKE_PREFIX_PATH.
# RMM's own package file is not used, since it stops any CMake older than 3.30.
set(prefixes ${CMAKE_PREFIX_PATH})
cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST inherited)
list(APPEND prefixes ${inherited})
find_path(CUDA_EVENTS_RMM_INCLUDE rmm/device_buffer.hpp HINTS ${prefixes} PATH_SUFFIXES librmm/include)
find_path(CUDA_EVENTS_RAPIDS_LOGGER_INCLUDE rapids_logger/logger.hpp HINTS ${prefixes} PATH_SUFFIXES rapids_logger/include)
find_library(CUDA_EVENTS_RMM rmm HINTS ${prefixes} PATH_SUFFIXES librmm/lib64)
find_library(CUDA_EVENTS_RAPIDS_LOGGER rapids_logger HINTS ${prefixes} PATH_SUFFIXES rapids_logger/lib64)

if(NOT CUDA_EVENTS_RMM_INCLUDE OR NOT CUDA_EVENTS_RMM OR NOT CUDA_EVENTS_RAPIDS_LOGGER_INCLUDE OR NOT CUDA_EVENTS_RAPIDS_LOGGER)
  cuda_events_skip_example(example_rmm "RMM is not on CMAKE_PREFIX_PATH")
  return()
elseif(NOT CUDA_EVENTS_KERNELS)
  cuda_events_skip_example(example_rmm "CUDA_EVENTS_KERNELS is off")
  return()
endif()

add_executable(example_rmm hand_over.cu)
target_include_directories(example_rmm PRIVATE ..)
target_include_directories(example_rmm SYSTEM PRIVATE ${CUDA_EVENTS_RMM_INCLUDE} ${CUDA_EVENTS_RAPIDS_LOGGER_INCLUDE})
target_compile_definitions(example_rmm PRIVATE LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
target_link_libraries(example_rmm PRIVATE cuda_events_dev ${CUDA_EVENTS_RMM} ${CUDA_EVENTS_RAPIDS_LOGGER})
# The wheel's librmm.so does not say where its logger is, and only the older kind of search path is inherited.
target_link_options(example_rmm PRIVATE LINKER:--disable-new-dtags)
if(EXISTS ${CUDA_EVENTS_RMM_INCLUDE}/rapids/cuda)
  target_compile_options(example_rmm PRIVATE -I${CUDA_EVENTS_RMM_INCLUDE}/rapids) # RMM's own CCCL, after our headers.
endif()
cuda_events_test_example(example_rmm)
