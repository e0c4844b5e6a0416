# The compiled parts of the Python package. pip runs this through the pyproject.toml at the root.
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
add_compile_options(-Wall -Wextra)
# An extension of the user's may hold another build of the same inline functions.
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(cuda_events_headers INTERFACE)
target_compile_features(cuda_events_headers INTERFACE cxx_std_17)
target_include_directories(cuda_events_headers INTERFACE "${headers}")
target_include_directories(cuda_events_headers SYSTEM INTERFACE "${cuda_include}/cccl" "${cuda_include}")
target_link_libraries(cuda_events_headers INTERFACE dl pthread)

# The process may have loaded an older C++ library than ours needs, as conda's Python does. Each module's version script
# keeps its own copy to itself.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ has_static_library)
if(has_static_library)
  target_link_options(cuda_events_headers INTERFACE -static-libstdc++)
else()
  message(WARNING "There is no static C++ library, so this build will need the shared one of ${CMAKE_CXX_COMPILER}. On "
                  "Fedora and Red Hat, install libstdc++-static.")
endif()

add_subdirectory(../common common)
add_subdirectory(../races races)
add_subdirectory(../stalls stalls)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN cuda_events ${sources})
target_link_libraries(_native PRIVATE cuda_events_headers races_records stalls_model)
target_link_options(_native PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/bindings/exports.map")
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

install(TARGETS _native LIBRARY DESTINATION cuda_events)
install(DIRECTORY "${headers}/" DESTINATION cuda_events/include)
