# The extension module of the Python package. pip runs this through the pyproject.toml at the root.
cmake_minimum_required(VERSION 3.25)
project(cuda_events_python LANGUAGES CXX)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

# The CUDA headers come from NVIDIA's wheels, even if the machine has a toolkit.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import sys; print(*sys.path, sep=';', end='')"
  OUTPUT_VARIABLE python_path COMMAND_ERROR_IS_FATAL ANY)
find_path(
  cuda_include cccl/cuda/std/version
  PATHS ${python_path}
  PATH_SUFFIXES nvidia/cu13/include
  NO_DEFAULT_PATH NO_CACHE)
if(NOT cuda_include)
  message(FATAL_ERROR "NVIDIA's header wheels are missing. Install the build requirements that pyproject.toml lists, "
                      "or build without --no-build-isolation.")
endif()

set(headers "${CMAKE_CURRENT_SOURCE_DIR}/../libcudacxx/include")
file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN cuda_events ${sources})
target_compile_features(_native PRIVATE cxx_std_17)
target_compile_options(_native PRIVATE -Wall -Wextra)
target_include_directories(_native PRIVATE "${headers}")
target_include_directories(_native SYSTEM PRIVATE "${cuda_include}/cccl" "${cuda_include}")
target_link_libraries(_native PRIVATE dl pthread)
# An extension of the user's may hold another build of the same inline functions.
set_target_properties(_native PROPERTIES VISIBILITY_INLINES_HIDDEN ON)

install(TARGETS _native LIBRARY DESTINATION cuda_events)
install(DIRECTORY "${headers}/" DESTINATION cuda_events/include)
