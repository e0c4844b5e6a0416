# What the collectors of races and stalls share. python/CMakeLists.txt adds this, and defines cuda_events_headers.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(collectors_common STATIC ${sources})
target_link_libraries(collectors_common PUBLIC cuda_events_headers)
set_target_properties(collectors_common PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                   UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
