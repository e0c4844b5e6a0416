include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit 12.0)

include("${CMAKE_CURRENT_LIST_DIR}/cuda_events-toolkit.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cuda_events-targets.cmake")
