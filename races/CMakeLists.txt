# The race checker's parts of the Python package. python/CMakeLists.txt adds this, and defines cuda_events_headers.

add_subdirectory(model)
set_target_properties(races_model PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_library(races_records STATIC records/records.cpp)
target_link_libraries(races_records PUBLIC races_model collectors_common)
set_target_properties(races_records PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

add_subdirectory(collect)
add_subdirectory(preload)
