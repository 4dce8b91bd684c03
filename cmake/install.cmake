# What `cmake --install` puts under the prefix. No installed file names the prefix, so it can be moved.

include(CMakePackageConfigHelpers)

# Lists the public headers, and of the private ones only those that they reach.
function(fanout_list_installed_headers result)
  get_property(to_read GLOBAL PROPERTY fanout_headers)
  list(FILTER to_read EXCLUDE REGEX "^(base|json|net)/|/internal/")
  set(reached)
  while(to_read)
    list(POP_BACK to_read header)
    if(NOT header IN_LIST reached)
      list(APPEND reached ${header})
      file(STRINGS ${header} included REGEX "^#include \"fanout/")
      list(TRANSFORM included REPLACE "^#include \"fanout/([^\"]+)\".*" "\\1")
      list(APPEND to_read ${included})
    endif()
  endwhile()
  set(${result} ${reached} PARENT_SCOPE)
endfunction()

set_target_properties(protoc-gen-fanout PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS fanout ${fanout_libraries} protoc-gen-fanout EXPORT fanout-targets)
fanout_list_installed_headers(installed_headers)
foreach(header IN LISTS installed_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/fanout/${folder}")
endforeach()
install(FILES tools/fanout-gdb.py DESTINATION "${CMAKE_INSTALL_DATADIR}/fanout")
install(FILES LICENSE TYPE DOC RENAME copyright)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/fanout")
install(EXPORT fanout-targets NAMESPACE fanout:: DESTINATION "${package}")
write_basic_package_version_file(fanout-config-version.cmake COMPATIBILITY SameMajorVersion)
install(
  FILES cmake/fanout-config.cmake cmake/fanout-dependencies.cmake cmake/fanout-protos.cmake
        "${PROJECT_BINARY_DIR}/fanout-config-version.cmake"
  DESTINATION "${package}")

file(RELATIVE_PATH pc_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH pc_libdir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH pc_includedir "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
string(REGEX REPLACE "/$" "" pc_prefix "${pc_prefix}")
list(TRANSFORM abseil REPLACE "::" "_" OUTPUT_VARIABLE pc_requires)
if(TARGET fanout_grpc)
  list(APPEND pc_requires grpc++)
endif()
list(JOIN pc_requires " " pc_requires)
list(JOIN fanout_libraries " -l" pc_libraries)
# Boost has no .pc file.
get_target_property(boost_includes Boost::headers INTERFACE_INCLUDE_DIRECTORIES)
list(JOIN boost_includes " -I" boost_includes)
configure_file(cmake/fanout.pc.in fanout.pc.in @ONLY)
file(GENERATE OUTPUT fanout.pc INPUT "${PROJECT_BINARY_DIR}/fanout.pc.in")
install(FILES "${PROJECT_BINARY_DIR}/fanout.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
