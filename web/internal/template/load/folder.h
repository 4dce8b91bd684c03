#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace fanout::web::internal::templates {

// The bytes of each template, by its path within the folder, or nothing if it cannot be read. Of a
// file that is too large, there is just enough to show that.
using Files = std::map<std::string, std::optional<std::string>, std::less<>>;

// Blocks. Leaves out hidden files and those with other extensions, which editors' backups have.
Files read_folder(const std::filesystem::path& folder);

}  // namespace fanout::web::internal::templates
