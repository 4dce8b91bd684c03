# Builds and installs the library for its users. Tests, examples and benchmarks build with Bazel.
cmake_minimum_required(VERSION 3.22...3.31)

set_property(DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS MODULE.bazel bazel/deps.bzl)
file(STRINGS MODULE.bazel fanout_version REGEX "^ +version = ")
string(REGEX MATCH "[0-9.]+" fanout_version "${fanout_version}")
project(fanout
  VERSION ${fanout_version}
  DESCRIPTION "Lazy proxies for web front ends that call many gRPC backends"
  LANGUAGES CXX)

option(FANOUT_INSTALL "Define the rules that install and package fanout" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel" FORCE)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/fanout-dependencies.cmake)
include(cmake/fanout-protos.cmake)
include(cmake/rooms.cmake)

fanout_find_dependencies(REQUIRED)
file(STRINGS bazel/deps.bzl abseil REGEX "^ +\"absl_[a-z_]+\",$")
list(TRANSFORM abseil REPLACE ".*\"absl_(.*)\"," "absl::\\1")

fanout_link_headers(client loop proxy web)

fanout_room(loop
  SOURCES loop/*.cc
  PUBLIC ${abseil} Boost::headers Threads::Threads
  PRIVATE Boost::context)
# Without it, a large array in a coroutine steps over the guard page into another's stack.
target_compile_options(fanout_loop PUBLIC "$<$<COMPILE_LANGUAGE:C,CXX>:-fstack-clash-protection>")
fanout_room(proxy
  SOURCES proxy/*.cc
  PUBLIC fanout::loop)
# All that generated code needs, so that a server which shares that code does not link the client.
fanout_room(method
  SOURCES client/internal/field_kinds.cc
  PUBLIC ${abseil} protobuf::libprotobuf)
fanout_room(client
  SOURCES client/*.cc
  EXCLUDE "/field_kinds|/grpc|/testing/"
  PUBLIC fanout::method fanout::proxy
  PRIVATE OpenSSL::SSL PkgConfig::fanout_nghttp2 ZLIB::ZLIB)
fanout_room(web
  SOURCES web/*.cc
  EXCLUDE "/testing/"
  PUBLIC fanout::proxy
  PRIVATE ZLIB::ZLIB)

# Parsing these is most of the work of compiling a file.
foreach(room IN ITEMS client loop proxy web)
  target_precompile_headers(fanout_${room} PRIVATE
    <absl/status/status.h> <absl/strings/str_cat.h> <functional> <map> <mutex> <optional> <stop_token>)
endforeach()
target_precompile_headers(fanout_client PRIVATE <google/protobuf/message.h>)

add_library(fanout INTERFACE)
add_library(fanout::fanout ALIAS fanout)
target_link_libraries(fanout INTERFACE fanout::client fanout::web)

fanout_room(testing
  SOURCES client/testing/*.cc web/testing/*.cc
  PUBLIC fanout::fanout)
fanout_find_grpc(QUIET)
if(TARGET gRPC::grpc++)
  fanout_room(grpc
    SOURCES client/grpc*.cc
    PUBLIC fanout::client gRPC::grpc++)
else()
  message(STATUS "gRPC was not found, so there is no fanout::grpc. Nothing else needs it.")
endif()

add_executable(protoc-gen-fanout)
add_executable(fanout::protoc-gen-fanout ALIAS protoc-gen-fanout)
fanout_compile(protoc-gen-fanout SOURCES proto/*.cc)
target_include_directories(protoc-gen-fanout PRIVATE .)
target_link_libraries(protoc-gen-fanout PRIVATE ${abseil} protobuf::libprotoc protobuf::libprotobuf)

if(FANOUT_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/debian.cmake)
  endif()
endif()
