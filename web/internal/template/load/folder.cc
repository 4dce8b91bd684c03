#include "fanout/web/internal/template/load/folder.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "fanout/web/internal/html/html_rules.h"
#include "fanout/web/internal/template/source.h"
#include "fanout/web/template_error.h"

namespace fanout::web::internal::templates {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFolderDepth = 16;

std::optional<std::string> read_template(const fs::directory_entry& entry) {
  std::ifstream file(entry.path(), std::ios::binary);
  if (!file) return std::nullopt;
  std::string bytes(std::min<std::uintmax_t>(entry.file_size(), kMaxFileBytes + 1), '\0');
  file.read(bytes.data(), std::ssize(bytes));
  if (file.bad()) return std::nullopt;
  bytes.resize(file.gcount());
  return bytes;
}

}  // namespace

Files read_folder(const fs::path& folder) try {
  Files files;
  // Bazel and Kubernetes both lay files out as links.
  for (fs::recursive_directory_iterator entry(folder,
                                              fs::directory_options::follow_directory_symlink);
       entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    if (entry.depth() > kMaxFolderDepth) {
      throw TemplateError(path.string() + ": folders nest more than 16 deep");
    }
    if (path.filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (is_one_of(path.extension().native(),
                         {".html", ".htm", ".svg", ".j2", ".jinja", ".jinja2"}) &&
               entry->is_regular_file()) {
      files[path.lexically_relative(folder).generic_string()] = read_template(*entry);
    }
  }
  if (files.empty()) throw TemplateError(fs::absolute(folder).string() + " has no .html file");
  return files;
} catch (const fs::filesystem_error& error) {
  const fs::path& path = error.path1().empty() ? folder : error.path1();
  throw TemplateError(absl::StrCat("cannot read the templates at ",
                                   (fs::current_path() / path).string(), ": ",
                                   error.code().message()));
}

}  // namespace fanout::web::internal::templates
