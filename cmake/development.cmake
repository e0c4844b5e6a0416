# How the project's own programs are built: the target cuda_events_dev, and helpers that find sources by glob.

foreach(language CXX CUDA)
  if(NOT DEFINED CMAKE_${language}_STANDARD)
    set(CMAKE_${language}_STANDARD 17)
  endif()
  set(CMAKE_${language}_EXTENSIONS OFF)
endforeach()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_library(cuda_events_dev INTERFACE)
target_link_libraries(cuda_events_dev INTERFACE cuda_events::cuda_events)
target_compile_options(
  cuda_events_dev
  INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror>"
            "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Wall,-Wextra,-Werror>")
if(CUDA_EVENTS_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ is a tenth quicker if it collects no garbage below 1 GiB.
  target_compile_options(cuda_events_dev INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>--param=ggc-min-heapsize=1048576")
endif()

block()
  # One flag for each, since nvcc splits what it forwards at commas.
  string(REPLACE "," ";" flags "${CUDA_EVENTS_SANITIZE}")
  list(TRANSFORM flags PREPEND -fsanitize=)
  if(flags)
    target_link_options(cuda_events_dev INTERFACE ${flags})
    foreach(flag IN LISTS flags ITEMS -fno-sanitize-recover=all -fno-omit-frame-pointer)
      target_compile_options(cuda_events_dev INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>${flag}")
    endforeach()
  endif()
endblock()

# Makes a program PREFIX_name of each name.cpp and name.cu in this folder, or in the SUBFOLDER/ that follows, and lists
# them in TARGETS_VARIABLE.
function(cuda_events_add_programs prefix targets_variable)
  set(patterns ${ARGN}*.cpp)
  if(CUDA_EVENTS_KERNELS)
    list(APPEND patterns ${ARGN}*.cu)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(targets "")
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${prefix}_${name} "${source}")
    target_link_libraries(${prefix}_${name} PRIVATE cuda_events_dev)
    list(APPEND targets ${prefix}_${name})
  endforeach()
  set(${targets_variable} ${targets} PARENT_SCOPE)
endfunction()

# Adds each sub-folder of this folder that has a CMakeLists.txt, but for those named.
function(cuda_events_add_topics)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    if(NOT name IN_LIST ARGN)
      add_subdirectory("${folder}")
    endif()
  endforeach()
endfunction()

# Reports an example whose dependency is missing: as a skipped test too, if there are tests.
function(cuda_events_skip_example name reason)
  message(STATUS "Not building ${name}: ${reason}")
  if(COMMAND cuda_events_skip_test)
    cuda_events_skip_test(${name} "${reason}")
  endif()
endfunction()
