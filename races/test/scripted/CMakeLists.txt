# A stand-in for the CUDA driver and the Compute Sanitizer API, on which the race checker's collector runs without a
# GPU, and the program of test cases. python/tests/scripted_driver.py builds this project.
#
#   cmake -S races/test/scripted -B FOLDER -DNVIDIA_WHEELS=.../site-packages/nvidia/cu13 && cmake --build FOLDER -j

cmake_minimum_required(VERSION 3.25)
project(scripted_driver CXX)

find_path(sanitizer_include sanitizer.h PATHS ${NVIDIA_WHEELS} PATH_SUFFIXES compute-sanitizer/include
          NO_DEFAULT_PATH REQUIRED)
# Either header must be that of CUDA 13, as the collector's is.
find_path(cuda_include cuda.h HINTS ${NVIDIA_WHEELS} ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES include REQUIRED)
find_path(nvtx_include nvtx3/nvToolsExt.h HINTS ${NVIDIA_WHEELS} ENV CUDA_HOME PATHS /usr/local/cuda
          PATH_SUFFIXES include REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# The program runs on a GPU unless LD_LIBRARY_PATH names the stand-in.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/cupy" "$ORIGIN/cupy_backends")
add_compile_options(-O0 -g -Wall -Wextra -Werror)
include_directories(SYSTEM "${sanitizer_include}" "${cuda_include}" "${nvtx_include}")
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS driver/*.cpp)
add_library(cuda SHARED ${sources} ../../collect/code/cubin.cpp)
set_target_properties(cuda PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY driver)
target_link_options(cuda PRIVATE LINKER:-z,defs,-z,nodelete,-Bsymbolic)

find_program(nvcc nvcc HINTS ${NVIDIA_WHEELS} ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin REQUIRED)
add_custom_command(
  OUTPUT kernels.cubin
  COMMAND "${nvcc}" --cubin -arch=sm_90 -lineinfo -std=c++17 "${PROJECT_SOURCE_DIR}/kernels.cu" -o kernels.cubin
  DEPENDS kernels.cu touch.h
  VERBATIM)

# A driver announces a module of PTX with the code that it has compiled from that.
file(READ touch.h header)
string(REGEX MATCH "R\"ptx\\((.*)\\)ptx\"" ptx "${header}")
set(ptx "${CMAKE_MATCH_1}")
set_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS touch.h)
foreach(name touch ncclDevKernel_AllReduce)
  string(REPLACE "touch(" "${name}(" named "${ptx}")
  file(CONFIGURE OUTPUT ${name}.ptx CONTENT "${named}" @ONLY)
  add_custom_command(
    OUTPUT ${name}.cubin
    COMMAND "${nvcc}" --cubin -arch=sm_90 ${name}.ptx -o ${name}.cubin
    DEPENDS touch.h
    VERBATIM)
  target_sources(cuda PRIVATE ${name}.cubin)
endforeach()

# A program that prints what the collector reads from machine code, and kernels for it.
foreach(architecture 75 80 90 100 120)
  list(APPEND listed_kernels inputs_${architecture}.cubin)
  add_custom_command(
    OUTPUT inputs_${architecture}.cubin
    COMMAND "${nvcc}" --cubin -arch=sm_${architecture} "${PROJECT_SOURCE_DIR}/inputs/kernels.cu" -o
            inputs_${architecture}.cubin
    DEPENDS inputs/kernels.cu
    VERBATIM)
endforeach()
set(sources backward_slice basic_blocks cubin footprint_inputs operands)
list(TRANSFORM sources REPLACE ".+" "../../collect/code/\\0.cpp")
add_executable(print_inputs inputs/print.cpp ${sources} ${listed_kernels})

file(GLOB sources CONFIGURE_DEPENDS cases/*.cpp)
add_executable(scripted_cases ${sources} kernels.cubin)
set_target_properties(scripted_cases PROPERTIES ENABLE_EXPORTS ON) # A case is found by its name.
target_link_libraries(scripted_cases PRIVATE cuda)
# A finding is located at the first frame that has a line, which must be the case's and not a helper's.
set_source_files_properties(cases/support.cpp PROPERTIES COMPILE_OPTIONS -g0 SKIP_UNITY_BUILD_INCLUSION ON)

foreach(name c10 c10_cuda torch_cuda nccl cublas pinned_memory runtime)
  add_library(${name} SHARED libraries/${name}.cpp)
  target_link_libraries(${name} PRIVATE cuda)
  target_compile_options(${name} PRIVATE -g0)
  set_target_properties(${name} PROPERTIES SUFFIX .stand-in.so) # No real library can take its place.
  target_link_libraries(scripted_cases PRIVATE ${name})
endforeach()
target_link_libraries(c10_cuda PRIVATE c10)
set_target_properties(pinned_memory PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY cupy)
set_target_properties(runtime PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY cupy_backends)

# Autograd, with each of the two kinds of pointer to a node.
foreach(pointer shared intrusive)
  add_library(autograd_${pointer} SHARED libraries/torch_cpu.cpp)
  target_compile_definitions(autograd_${pointer} PRIVATE "IS_SHARED=$<STREQUAL:${pointer},shared>")
  target_compile_options(autograd_${pointer} PRIVATE -g0)
  set_target_properties(autograd_${pointer} PROPERTIES OUTPUT_NAME torch_cpu LIBRARY_OUTPUT_DIRECTORY ${pointer})
endforeach()

# The same library without the functions that tell a block's stream.
add_library(unrecognised SHARED libraries/c10_cuda.cpp)
target_compile_definitions(unrecognised PRIVATE UNRECOGNISED_VERSION)
target_compile_options(unrecognised PRIVATE -g0)
target_link_libraries(unrecognised PRIVATE cuda c10)
set_target_properties(unrecognised PROPERTIES OUTPUT_NAME c10_cuda SUFFIX .stand-in.so LIBRARY_OUTPUT_DIRECTORY
                                              unrecognised)
