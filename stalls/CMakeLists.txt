# The stall finder's parts of the Python package. python/CMakeLists.txt adds this.

file(GLOB sources CONFIGURE_DEPENDS model/*.cpp)
add_library(stalls_model STATIC ${sources})
target_compile_features(stalls_model PUBLIC cxx_std_17)
set_target_properties(stalls_model PROPERTIES POSITION_INDEPENDENT_CODE ON)

# The library that the driver loads into a program. It links neither the driver nor CUPTI.
file(GLOB sources CONFIGURE_DEPENDS collect/*.cpp)
add_library(cuda_events_stalls MODULE ${sources})
target_link_libraries(cuda_events_stalls PRIVATE collectors_common)
target_link_options(cuda_events_stalls PRIVATE LINKER:-z,defs,-z,nodelete,--gc-sections
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/collect/exports.map")
install(TARGETS cuda_events_stalls LIBRARY DESTINATION cuda_events)

set_target_properties(stalls_model cuda_events_stalls PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON
                                                                 UNITY_BUILD_BATCH_SIZE 0)
