# Finds the sender libraries. CUDA_EVENTS_SENDER_LIBRARIES lists those that can be used, of stdexec and cudax, and
# CUDA_EVENTS_NO_<library> says why one cannot.

set(CUDA_EVENTS_SENDER_LIBRARIES "")

# stdexec is only headers, so a checkout serves as well as an installation.
find_path(CUDA_EVENTS_STDEXEC_INCLUDE stdexec/execution.hpp DOC "Include folder of stdexec")
if(CUDA_EVENTS_STDEXEC_INCLUDE)
  list(APPEND CUDA_EVENTS_SENDER_LIBRARIES stdexec)
else()
  set(CUDA_EVENTS_NO_stdexec "stdexec is not on CMAKE_PREFIX_PATH")
endif()

unset(cudax_folder)
find_path(
  cudax_folder cuda/experimental/execution.cuh
  HINTS ${CUDA_EVENTS_CUDAX_INCLUDE}
  PATH_SUFFIXES cccl
  NO_CACHE)
if(NOT cudax_folder)
  set(CUDA_EVENTS_NO_cudax "no cuda/experimental/execution.cuh: set CUDA_EVENTS_CUDAX_INCLUDE")
elseif(NOT CUDA_EVENTS_KERNELS)
  set(CUDA_EVENTS_NO_cudax "CCCL's senders need nvcc, and CUDA_EVENTS_KERNELS is off")
else()
  list(APPEND CUDA_EVENTS_SENDER_LIBRARIES cudax)
endif()

# Sets VARIABLE to SOURCE, a .cu file without kernels, in the form that LIBRARY needs: nvcc cannot compile stdexec.
function(cuda_events_sender_source variable library source)
  if(library STREQUAL "stdexec")
    cmake_path(GET source STEM name)
    configure_file(${source} ${name}_stdexec.cpp COPYONLY)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}_stdexec.cpp)
  endif()
  set(${variable} ${source} PARENT_SCOPE)
endfunction()

function(cuda_events_use_senders target library)
  if(library STREQUAL "stdexec")
    target_compile_features(${target} PRIVATE cxx_std_20)
    target_include_directories(${target} SYSTEM PRIVATE ${CUDA_EVENTS_STDEXEC_INCLUDE})
  else()
    # Not as a system folder, which nvcc would search after its own CCCL; and last, so that our headers come first.
    target_compile_options(${target} PRIVATE -I${cudax_folder})
  endif()
endfunction()
