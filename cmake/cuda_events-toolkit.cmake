# Defines cuda_events::toolkit: what the headers need from the toolkit that find_package(CUDAToolkit) found.
# It is installed with the package, so that one installation serves every toolkit.

if(TARGET cuda_events::toolkit)
  return()
endif()

add_library(cuda_events::toolkit INTERFACE IMPORTED)

block()
  # CUDA 13 moved libcu++ into include/cccl, which older versions of CMake leave out.
  foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
    if(EXISTS "${folder}/cccl")
      target_include_directories(cuda_events::toolkit SYSTEM INTERFACE "${folder}/cccl")
    endif()
    target_include_directories(cuda_events::toolkit SYSTEM INTERFACE "${folder}")
  endforeach()

  # From CCCL 3.1 on the core is NVIDIA's, and that calls the runtime.
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.1)
    string(TOLOWER "${CMAKE_CUDA_RUNTIME_LIBRARY}" runtime)
    if(runtime STREQUAL "shared")
      target_link_libraries(cuda_events::toolkit INTERFACE CUDA::cudart)
    elseif(NOT runtime STREQUAL "none")
      target_link_libraries(cuda_events::toolkit INTERFACE CUDA::cudart_static)
    endif()
  endif()
endblock()
