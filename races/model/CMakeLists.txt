file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(races_model STATIC ${sources})
target_compile_features(races_model PUBLIC cxx_std_17)
set_target_properties(races_model PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
