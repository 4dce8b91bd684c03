# What find_package(fanout) loads.

include("${CMAKE_CURRENT_LIST_DIR}/fanout-dependencies.cmake")

fanout_find_dependencies()
if(NOT fanout_nghttp2_FOUND)
  set(fanout_FOUND FALSE)
  set(fanout_NOT_FOUND_MESSAGE "fanout needs libnghttp2, which pkg-config cannot find.")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/fanout-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/fanout-protos.cmake")

if(TARGET fanout::grpc)
  fanout_find_grpc(QUIET)  # Only those who link fanout::grpc need it.
endif()
