# One source, built without inlining on an earlier release and on today's headers, and linked in both orders.
if(NOT CUDA_EVENTS_RELEASES)
  return()
endif()

# Makes the object library NAME, which defines FUNCTION, on the headers of the target HEADERS.
function(add_library_on name function headers)
  add_library(${name} OBJECT library.cpp)
  target_link_libraries(${name} PRIVATE ${headers} cuda_events_dev)
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE LIBRARY=${function})
endfunction()

add_library_on(current_library current_library cuda_events)
add_library(release_cases OBJECT cases.cpp)
target_link_libraries(release_cases PRIVATE cuda_events_test_support)
find_package(Python3 QUIET COMPONENTS Interpreter)

foreach(release IN LISTS CUDA_EVENTS_RELEASES)
  add_library_on(${release}_library earlier_library ${release})
  set(earlier $<TARGET_OBJECTS:${release}_library>)
  set(current $<TARGET_OBJECTS:current_library>)
  cuda_events_add_suite(test_${release}_first ${earlier} ${current} $<TARGET_OBJECTS:release_cases>)
  cuda_events_add_suite(test_${release}_last ${current} ${earlier} $<TARGET_OBJECTS:release_cases>)

  if(CUDA_EVENTS_SANITIZE OR NOT Python3_FOUND)
    cuda_events_skip_test(symbols_${release} "it needs Python, and a build without a sanitizer")
  else()
    add_test(NAME symbols_${release} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/compare_symbols.py
                                             ${earlier} ${current})
  endif()
endforeach()
