# The library that the command preloads into every process of a checked program. It must not bring a C++ library along,
# since that would take the place of the program's own.
add_library(cuda_events_races_preload MODULE io.cpp memory.cpp process.cpp)
target_compile_features(cuda_events_races_preload PRIVATE cxx_std_17)
target_compile_options(cuda_events_races_preload PRIVATE -fno-exceptions -fasynchronous-unwind-tables)
target_link_options(cuda_events_races_preload PRIVATE -nodefaultlibs LINKER:-z,defs,-z,now)
target_link_libraries(cuda_events_races_preload PRIVATE dl c gcc)
# Before glibc 2.34, the functions that we stand in front of need these two to be loaded.
target_link_libraries(cuda_events_races_preload PRIVATE -Wl,--no-as-needed pthread rt -Wl,--as-needed)
set_target_properties(cuda_events_races_preload PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON)
install(TARGETS cuda_events_races_preload LIBRARY DESTINATION cuda_events)
