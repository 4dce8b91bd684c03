#pragma once

#include <string>

#include "fanout/web/page.h"
#include "fanout/web/request.h"

namespace fanout::web::internal {

// The files of one folder. They are read on the loop's thread, so the folder should be local.
class StaticFiles {
 public:
  // Throws std::invalid_argument if there is no such folder.
  explicit StaticFiles(const std::string& folder);

  // `path` is decoded, and relative to the folder. Throws HttpError(404) for anything but a regular
  // file inside it.
  void serve(std::string path, const Request& request, Page& page) const;

 private:
  std::string root_;  // With no link in it, and a final "/".
};

}  // namespace fanout::web::internal
