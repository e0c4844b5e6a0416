# The library that the driver loads into a checked program, with its device code embedded.

# The toolchain and headers come from NVIDIA's wheels, which pyproject.toml pins.
find_program(nvcc nvcc PATHS ${python_path} PATH_SUFFIXES nvidia/cu13/bin NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_path(
  sanitizer_include sanitizer_patching.h
  PATHS ${python_path}
  PATH_SUFFIXES nvidia/cu13/compute-sanitizer/include
  NO_DEFAULT_PATH NO_CACHE REQUIRED)

set(architectures 75 80 86 87 89 90 100 103 110 120 121)
list(TRANSFORM architectures REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0")
file(GLOB device_headers CONFIGURE_DEPENDS footprints/device/*.h footprints/device/*.cuh)

function(embed_device_code name)
  set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin")
  add_custom_command(
    OUTPUT "${fatbin}"
    COMMAND "${nvcc}" --fatbin -std=c++17 -ccbin "${CMAKE_CXX_COMPILER}" --allow-unsupported-compiler ${architectures}
            ${ARGN} "$<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:-Werror=all-warnings>" -isystem "${sanitizer_include}"
            "${CMAKE_CURRENT_SOURCE_DIR}/footprints/device/${name}.cu" -o "${fatbin}"
    DEPENDS footprints/device/${name}.cu ${device_headers}
    COMMAND_EXPAND_LISTS VERBATIM)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}_code.cpp")
  file(
    CONFIGURE
    OUTPUT "${source}"
    CONTENT [=[asm(R"(.pushsection .rodata; .balign 16; .globl races_@name@_code
races_@name@_code: .incbin "@fatbin@"; .popsection)");
]=]
    @ONLY)
  set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${fatbin}" SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(cuda_events_races PRIVATE "${source}")
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_events_races MODULE ${sources})
set_target_properties(cuda_events_races PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
embed_device_code(patches --compile-as-tools-patch)
embed_device_code(read_back)
set_source_files_properties(session/small_objects.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(cuda_events_races PRIVATE "$<$<BOOL:${has_static_library}>:RACES_HAS_OWN_CXX_LIBRARY>")
target_include_directories(cuda_events_races SYSTEM PRIVATE "${sanitizer_include}")
target_link_libraries(cuda_events_races PRIVATE races_records)
target_link_options(cuda_events_races PRIVATE LINKER:-z,defs,-z,nodelete,--gc-sections
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
install(TARGETS cuda_events_races LIBRARY DESTINATION cuda_events)
