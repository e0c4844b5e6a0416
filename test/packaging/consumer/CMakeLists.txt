# A user's project. The packaging tests copy it out of the checkout.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(DEFINED GIT_URL)
  # [fetch]
  include(FetchContent)
  FetchContent_Declare(cuda_events GIT_REPOSITORY "${GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(cuda_events)
  # [/fetch]
elseif(DEFINED CHECKOUT)
  set_property(DIRECTORY PROPERTY SYSTEM ON) # As the keyword SYSTEM would. Our headers must still come first.
  # [subdirectory]
  add_subdirectory("${CHECKOUT}" cuda-events)
  # [/subdirectory]
else()
  # [find]
  find_package(cuda_events 1.0 REQUIRED)
  # [/find]
endif()

# The toolkit's own target comes first, and must not put its <cuda/stream_ref> ahead of ours.
find_package(CUDAToolkit REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE CUDA::toolkit cuda_events::cuda_events)

if(WITH_NVCC)
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual)
  enable_language(CUDA)
  configure_file(main.cpp main.cu COPYONLY)
  add_executable(my_program "${PROJECT_BINARY_DIR}/main.cu")
  # [link]
  target_link_libraries(my_program PRIVATE cuda_events::cuda_events)
  # [/link]
  set_target_properties(my_program PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
endif()
