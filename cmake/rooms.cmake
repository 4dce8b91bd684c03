# How a folder of sources becomes a target.

# Gives the build tree an include/fanout/, and lists its files in fanout_headers. Each header has a
# link of its own: a link to a folder would show Bazel a second copy of its package.
function(fanout_link_headers)
  list(TRANSFORM ARGN APPEND /*.h OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${patterns})
  list(APPEND headers fanout.h)
  foreach(header IN LISTS headers)
    set(link "${PROJECT_BINARY_DIR}/include/fanout/${header}")
    cmake_path(GET link PARENT_PATH folder)
    file(MAKE_DIRECTORY "${folder}")
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${header}" "${link}" SYMBOLIC)
  endforeach()
  set(fanout_headers ${headers} PARENT_SCOPE)
endfunction()

# fanout_compile(<target> SOURCES <pattern>... [EXCLUDE <regex>]). A pattern matches in subfolders too.
function(fanout_compile target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCLUDE SOURCES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" ${arg_SOURCES})
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
  endif()
  target_sources(${target} PRIVATE ${sources})
  target_compile_features(${target} PUBLIC cxx_std_20)
  if(PROJECT_IS_TOP_LEVEL)
    target_compile_options(${target} PRIVATE -Wall -Wextra)
  elseif(NOT FANOUT_INSTALL)
    # Inside another project, only what that project uses is built.
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# fanout_room(<name> <as fanout_compile> [PUBLIC <library>...] [PRIVATE <library>...]) defines
# fanout::<name>, and puts its target first in fanout_libraries, which is thus in link order.
function(fanout_room name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCLUDE "SOURCES;PUBLIC;PRIVATE")
  set(target fanout_${name})
  add_library(${target} STATIC)
  add_library(fanout::${name} ALIAS ${target})
  fanout_compile(${target} SOURCES ${arg_SOURCES} EXCLUDE ${arg_EXCLUDE})
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  # It can go into a shared library, and its functions are still inlined into each other.
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  set(fanout_libraries ${target} ${fanout_libraries} PARENT_SCOPE)
endfunction()
