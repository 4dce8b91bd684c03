#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <variant>

#include "fanout/web/internal/template/check/check_expression.h"
#include "fanout/web/internal/template/parse/syntax.h"
#include "fanout/web/internal/template/program.h"
#include "fanout/web/internal/template/source.h"
#include "fanout/web/template_error.h"

namespace fanout::web::internal::templates {

using ParsedFiles = std::map<std::string, Template, std::less<>>;

struct CheckedPage {
  const Template* file;
  Program whole;

  // A block that uses a variable of a loop around it, say, cannot be rendered alone. That is an
  // error only for whoever tries.
  std::map<std::string, std::variant<Program, TemplateError>, std::less<>> blocks{};
};

// Throws TemplateError. The result points into `files` and `functions`.
CheckedPage check_page(const Template& page, const ParsedFiles& files, const Functions& functions);

// A folder of templates as it was at one time, with every page checked. It never changes, so any
// number of threads may render from it.
struct Library {
  // Throws TemplateError. Needs more stack than a coroutine has.
  Library(Files given_files, Functions given_functions)
      : files(std::move(given_files)), functions(std::move(given_functions)) {
    for (const auto& [name, bytes] : files)
      parsed.emplace(name, parse(sources.emplace_back(name, bytes)));
    for (const auto& [name, file] : parsed) {
      if (file.parameters) pages.emplace(name, check_page(file, parsed, functions));
    }
  }
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  Files files;
  Functions functions;
  std::deque<Source> sources;
  ParsedFiles parsed;
  std::map<std::string, CheckedPage, std::less<>> pages;
};

}  // namespace fanout::web::internal::templates
