# The installed tree, which can be moved: headers, CMake package, pkg-config file, debugger printers and licence.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

block()
  # A folder of our own: <prefix>/include is often a system folder, where the toolkit's headers could come first.
  set(headers "${CMAKE_INSTALL_INCLUDEDIR}/cuda-events")
  set(package "${CMAKE_INSTALL_DATADIR}/cmake/cuda_events")
  set(pkgconfig "${CMAKE_INSTALL_DATADIR}/pkgconfig")

  install(DIRECTORY libcudacxx/include/ DESTINATION "${headers}")
  install(
    DIRECTORY libcudacxx/share/
    DESTINATION "${CMAKE_INSTALL_DATADIR}/cuda_events"
    OPTIONAL
    PATTERN __pycache__ EXCLUDE)
  install(FILES README.md LICENSE DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/cuda_events")

  install(TARGETS cuda_events EXPORT cuda_events INCLUDES DESTINATION "${headers}")
  install(EXPORT cuda_events FILE cuda_events-targets.cmake NAMESPACE cuda_events:: DESTINATION "${package}")
  write_basic_package_version_file(cuda_events-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
  install(FILES cmake/cuda_events-config.cmake cmake/cuda_events-toolkit.cmake
                "${PROJECT_BINARY_DIR}/cuda_events-config-version.cmake" DESTINATION "${package}")

  file(RELATIVE_PATH pkgconfig_to_prefix "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
  file(RELATIVE_PATH prefix_to_headers "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}/cuda-events")
  configure_file(cmake/cuda_events.pc.in cuda_events.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/cuda_events.pc" DESTINATION "${pkgconfig}")
endblock()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
  set(CPACK_PACKAGE_FILE_NAME "cuda-events-${PROJECT_VERSION}")
  include(CPack)
endif()
