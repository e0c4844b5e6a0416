# Finds Kokkos. If there is none to use, CUDA_EVENTS_NO_KOKKOS says why.

set(CUDA_EVENTS_NO_KOKKOS "")
set(CUDA_EVENTS_KOKKOS_CUDA OFF)
set(CUDA_EVENTS_KOKKOS_SHARED ON)

# Debian's package file names libraries that the package lacks, and stops CMake. So ask for a version that it is not.
find_package(Kokkos 4.0 QUIET COMPONENTS separable_compilation)

if(Kokkos_FOUND)
  set(CUDA_EVENTS_KOKKOS_LIBRARIES Kokkos::kokkos)
  get_target_property(kokkos_type Kokkos::kokkoscore TYPE)
  string(COMPARE EQUAL "${kokkos_type}" SHARED_LIBRARY CUDA_EVENTS_KOKKOS_SHARED)
  if("CUDA" IN_LIST Kokkos_DEVICES)
    set(CUDA_EVENTS_KOKKOS_CUDA ON)
    if(NOT CUDA_EVENTS_KERNELS)
      set(CUDA_EVENTS_NO_KOKKOS "this Kokkos has CUDA, and CUDA_EVENTS_KERNELS is off")
    endif()
  endif()
else()
  find_path(CUDA_EVENTS_TRILINOS_INCLUDE Kokkos_Core.hpp PATH_SUFFIXES trilinos)
  find_library(CUDA_EVENTS_TRILINOS_KOKKOS trilinos_kokkoscore)
  set(CUDA_EVENTS_KOKKOS_LIBRARIES ${CUDA_EVENTS_TRILINOS_KOKKOS})
  if(NOT CUDA_EVENTS_TRILINOS_INCLUDE OR NOT CUDA_EVENTS_TRILINOS_KOKKOS)
    set(CUDA_EVENTS_NO_KOKKOS "Kokkos is not on CMAKE_PREFIX_PATH")
  endif()
endif()

# Builds TARGET with Kokkos. If that has CUDA, nvcc compiles the target's sources, whatever their extension.
function(cuda_events_use_kokkos target)
  target_link_libraries(${target} PRIVATE ${CUDA_EVENTS_KOKKOS_LIBRARIES})
  if(NOT Kokkos_FOUND)
    target_include_directories(${target} SYSTEM PRIVATE ${CUDA_EVENTS_TRILINOS_INCLUDE})
  elseif(CUDA_EVENTS_KOKKOS_CUDA)
    get_target_property(sources ${target} SOURCES)
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CUDA)
    set_target_properties(
      ${target} PROPERTIES CUDA_ARCHITECTURES "${Kokkos_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY Shared LINKER_LANGUAGE CUDA)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr>")
  if("OPENMP" IN_LIST Kokkos_DEVICES)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fopenmp>")
  endif()
endfunction()
