# fanout_add_protos(<target> <file.proto>... [IMPORT_DIRS <folder>...] [GRPC])
#
# Compiles the files into <target>, which becomes a static library if it does not exist yet. The
# target, and whatever links it, can include "PATH.pb.h" and "PATH.fanout.h" for each PATH.proto.
#
# PATH, in imports and includes alike, is relative to the first of these that holds the file: each of
# IMPORT_DIRS, the current source folder, the file's own folder. Well-known types need no folder.
# GRPC adds "PATH.grpc.pb.h", for grpc++ servers and stubs.
function(fanout_add_protos target)
  cmake_parse_arguments(PARSE_ARGV 1 arg GRPC "" IMPORT_DIRS)
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "fanout_add_protos(${target}) was given no .proto file.")
  endif()
  if(NOT TARGET ${target})
    add_library(${target} STATIC)
  endif()

  set(out "${CMAKE_CURRENT_BINARY_DIR}/${target}.protos")
  file(MAKE_DIRECTORY "${out}")
  fanout_find_protobuf(REQUIRED)
  set(libraries fanout::method)
  set(tools protobuf::protoc fanout::protoc-gen-fanout)
  set(suffixes fanout.h pb.cc pb.h)
  set(flags "--cpp_out=${out}" "--fanout_out=${out}"
            "--plugin=protoc-gen-fanout=$<TARGET_FILE:fanout::protoc-gen-fanout>")
  if(arg_GRPC)
    fanout_find_grpc(REQUIRED)
    list(APPEND libraries gRPC::grpc++)
    list(APPEND tools gRPC::grpc_cpp_plugin)
    list(APPEND suffixes grpc.pb.cc grpc.pb.h)
    list(APPEND flags "--grpc_out=${out}" "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
  endif()

  set(roots)
  foreach(root IN LISTS arg_IMPORT_DIRS CMAKE_CURRENT_SOURCE_DIR)
    cmake_path(ABSOLUTE_PATH root NORMALIZE)
    list(APPEND roots "${root}")
  endforeach()
  set(well_known "$<TARGET_PROPERTY:protobuf::libprotobuf,INTERFACE_INCLUDE_DIRECTORIES>")

  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    cmake_path(ABSOLUTE_PATH file NORMALIZE)
    if(NOT file MATCHES "\\.proto$")
      message(FATAL_ERROR "fanout_add_protos(${target}): ${file} is not a .proto file.")
    endif()
    _fanout_import_path("${file}" roots path)
    string(REGEX REPLACE "proto$" "" stem "${out}/${path}")
    list(TRANSFORM suffixes PREPEND "${stem}" OUTPUT_VARIABLE outputs)
    list(TRANSFORM roots PREPEND -I OUTPUT_VARIABLE imports)
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc ${flags} ${imports} "-I$<JOIN:${well_known},:>"
              "--dependency_out=${stem}d" "${file}"
      DEPENDS "${file}" ${tools}
      DEPFILE "${stem}d"
      COMMENT "Generating code from ${path}"
      VERBATIM)
    target_sources(${target} PRIVATE ${outputs})
    set_source_files_properties(${outputs} PROPERTIES COMPILE_OPTIONS -w)
  endforeach()

  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${out}>")
  # Not target_link_libraries, which would bind the caller to its form with keywords.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${libraries})
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})
endfunction()

# Sets <result> to the name by which <file> is imported. If no folder of the list <roots_name> holds
# it, its own is added.
function(_fanout_import_path file roots_name result)
  foreach(root IN LISTS ${roots_name})
    cmake_path(IS_PREFIX root "${file}" inside)
    if(inside)
      file(RELATIVE_PATH path "${root}" "${file}")
      set(${result} "${path}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file FILENAME name)
  set(${roots_name} ${${roots_name}} "${folder}" PARENT_SCOPE)
  set(${result} "${name}" PARENT_SCOPE)
endfunction()
