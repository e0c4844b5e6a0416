if(CUDA_EVENTS_PYTORCH_INCLUDE)
  add_library(pytorch_extension OBJECT extension.cpp)
  target_link_libraries(pytorch_extension PRIVATE cuda_events_dev)
  target_include_directories(pytorch_extension SYSTEM PRIVATE ${CUDA_EVENTS_PYTORCH_INCLUDE})
  target_compile_definitions(pytorch_extension PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE) # A CPU build lacks that file.
endif()

# PyTorch builds the extension itself, when the script runs.
find_package(Python3 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  cuda_events_skip_example(example_pytorch "there is no Python")
  return()
endif()
add_test(NAME example_pytorch COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/use_extension.py)
set_tests_properties(
  example_pytorch PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 LABELS example ENVIRONMENT
                             "TORCH_EXTENSIONS_DIR=${CMAKE_CURRENT_BINARY_DIR}")
