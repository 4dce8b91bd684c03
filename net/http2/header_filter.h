#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace fanout::internal {

// Stands before nghttp2, which drops a whole connection for one header of more than 64 KiB. A
// server that ignores our SETTINGS_MAX_HEADER_LIST_SIZE sends one as soon as it echoes a long text
// in an error message. The filter cuts such a header short, so that only its own call need fail.
// All other bytes pass through without a copy.
class HeaderFilter {
 public:
  // nghttp2's limit on a name or a value, as it is encoded.
  static constexpr std::size_t kLongestString = std::size_t{64} << 10;

  class Receiver {
   public:
    // Returns whether to go on.
    virtual bool filtered(std::string_view bytes) = 0;

    // Comes before the header block that was cut.
    virtual void header_too_large(std::int32_t stream_id, std::size_t bytes) = 0;

   protected:
    ~Receiver() = default;
  };

  explicit HeaderFilter(Receiver& receiver) : receiver_(receiver) {}

  // An error, for a header block too large even to be cut, must end the connection.
  absl::Status feed(std::string_view bytes);

 private:
  enum class Route : std::uint8_t {
    kPass,
    kCollect,      // The frame is part of a header block that may be large.
    kCollectLast,  // It ends that block.
  };

  std::size_t passable(std::string_view bytes);
  void begin_frame(std::string_view bytes);
  bool release_block();

  Receiver& receiver_;
  Route route_ = Route::kPass;    // Of the current frame.
  std::size_t payload_left_ = 0;  // Of the current frame.
  std::string header_;            // Of the next frame, as far as it has come.
  std::string collected_;         // Whole frames, from a HEADERS on.
};

}  // namespace fanout::internal
