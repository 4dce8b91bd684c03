# `cpack` in the build folder makes libfanout-dev, for the release of Debian that it was built on.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The fanout authors" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION "Headers, static libraries and the protoc plugin of fanout, for C++20.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_NAME libfanout-dev)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)  # Those of the plugin.

# The libraries hold Asio's inline code, so their users need the very same Boost.
set(boost ${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR})
set(depends libabsl-dev libboost${boost}-dev libboost-context${boost}-dev libicu-dev
            libisal-dev libnghttp2-dev libprotobuf-dev libssl-dev pkgconf protobuf-compiler zlib1g-dev)
if(TARGET fanout_grpc)
  # gRPC's CMake package does not load without its plugins.
  list(APPEND depends libgrpc++-dev protobuf-compiler-grpc)
endif()
list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)

include(CPack)
