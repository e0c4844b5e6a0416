include(${PROJECT_SOURCE_DIR}/cmake/kokkos.cmake)

if(CUDA_EVENTS_NO_KOKKOS)
  cuda_events_skip_test(test_kokkos "${CUDA_EVENTS_NO_KOKKOS}")
  return()
endif()

if(CUDA_EVENTS_KOKKOS_CUDA)
  cuda_events_add_suite(test_kokkos any_space.cpp cuda_space.cu)
else()
  cuda_events_add_suite(test_kokkos any_space.cpp)
  cuda_events_skip_test("test_kokkos: Kokkos::Cuda" "this Kokkos has no CUDA")
  target_compile_features(test_kokkos PRIVATE cxx_std_20) # For the concept. The example is built as C++17.
endif()
target_include_directories(test_kokkos PRIVATE ${PROJECT_SOURCE_DIR}/libcudacxx/examples)
cuda_events_use_kokkos(test_kokkos)
