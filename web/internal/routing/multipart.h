#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fanout::web::internal {

struct FormPart {
  std::string name{};
  std::string filename{};
  std::string content_type{};
  std::string_view bytes{};

  // The bytes as valid UTF-8.
  [[nodiscard]] std::string text() const;
};

// A body of type multipart/form-data (RFC 7578). It points into that body.
class MultipartForm {
 public:
  // Throws HttpError(400), with the cause, if the body or its boundary is malformed.
  MultipartForm(std::string_view content_type, std::string_view body);

  // The parts of that name, in the order in which they were sent.
  [[nodiscard]] std::span<const FormPart> fields(std::string_view name) const;
  [[nodiscard]] std::span<const FormPart> files(std::string_view name) const;

 private:
  void add_part(std::string_view text);

  // Sorted by name, so that reading every field of a large form takes no quadratic time.
  std::vector<FormPart> fields_;
  std::vector<FormPart> files_;
};

}  // namespace fanout::web::internal
