"""The system libraries and programs that fanout is built on."""

load(":system.bzl", "system_repository")

def fanout_deps():
    """Declares @fanout_system. A word that starts with "-" is a linker flag, any other a pkg-config module."""
    system_repository(
        name = "fanout_system",
        libraries = {
            "absl": [
                "absl_flat_hash_map",
                "absl_flat_hash_set",
                "absl_random_random",
                "absl_status",
                "absl_statusor",
                "absl_str_format",
                "absl_strings",
                "absl_symbolize",
            ],
            "absl_flags": ["absl_flags", "absl_flags_parse"],
            "benchmark": ["benchmark"],
            "boost": ["-pthread"],
            "boost_context": ["-lboost_context"],
            "boost_fiber": ["-lboost_fiber", "-lboost_context"],
            "grpc++": ["grpc++", "protobuf"],
            "gtest_main": ["gmock_main"],
            "libprotoc": ["-lprotoc", "protobuf"],
            "nghttp2": ["libnghttp2"],
            "openssl": ["openssl"],
            "protobuf": ["protobuf"],
            "zlib": ["zlib"],
        },
        programs = ["grpc_cpp_plugin", "protoc"],
    )
