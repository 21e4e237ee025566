#include "query/duckdb_library.h"

#include <dlfcn.h>

#include <algorithm>

#include "base/text.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

DuckDbLibrary library;

Status Load() {
  // cmake/plugins.cmake puts it on the search path, under a name that no other package uses.
  void* handle = dlopen("ll_duckdb.so", RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return Fail("INTERNAL_ERROR", "Cannot load the query engine: {}.", dlerror());
  bool complete = true;
#define LAKELOAD_LOOK_UP(name)                                                             \
  library.name = reinterpret_cast<decltype(library.name)>(dlsym(handle, "duckdb_" #name)); \
  complete &= library.name != nullptr;
  LAKELOAD_DUCKDB_FUNCTIONS(LAKELOAD_LOOK_UP)
#undef LAKELOAD_LOOK_UP
  if (!complete) return Fail("INTERNAL_ERROR", "The query engine's library is too old.");
  return {};
}

bool IsErrorClass(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return (c >= 'A' && c <= 'Z') || IsDigit(c) || c == '_' || c == '.'; });
}

}  // namespace

Status LoadDuckDb() {
  static const Status kLoaded = Load();
  return kLoaded;
}

const DuckDbLibrary& Duck() { return library; }

std::string ToDuckDbMessage(const Error& error) {
  return Format("[{}.{}] {}", error.error_class, int{std::to_underlying(error.kind)}, error.message);
}

Failure FromDuckDbMessage(std::string_view message) {
  constexpr std::string_view kEndOfKind = " Error: ";
  constexpr std::string_view kWrapped = "Attempting to execute an unsuccessful or closed pending query result\nError: ";
  if (const size_t at = message.find(kWrapped); at != std::string_view::npos)
    message.remove_prefix(at + kWrapped.size());
  message = message.substr(0, message.find("\n\nLINE "));
  const size_t kind_size = message.find(kEndOfKind);
  const std::string_view kind = message.substr(0, kind_size);
  const std::string_view detail =
      kind_size == std::string_view::npos ? message : message.substr(kind_size + kEndOfKind.size());
  if (const size_t close = detail.find("] ");
      detail.starts_with('[') && close != std::string_view::npos && IsErrorClass(detail.substr(1, close - 1))) {
    const std::string_view name = detail.substr(1, close - 1);
    const size_t dot = name.rfind('.');
    // Errors that a form raises have no kind.
    const std::optional<int64_t> number = ParseCount(name.substr(dot + 1));
    return Fail(number ? ErrorClass(name.substr(0, dot), static_cast<ErrorKind>(*number)) : name, "{}",
                detail.substr(close + 2));
  }
  if (kind == "Out of Range" || kind == "Conversion") {
    return Fail("ARITHMETIC_OVERFLOW",
                "A result is out of the range of its type. Cast to a wider type first, or use a try_ function to get "
                "NULL instead.");
  }
  if (detail.starts_with("More than one row returned")) {
    return Fail("SCALAR_SUBQUERY_TOO_MANY_ROWS", "A subquery that is used as a value gave more than one row.");
  }
  const std::string_view first_line = detail.substr(0, detail.find('\n'));
  if (kind == "Out of Memory")
    return Fail(kOutOfMemory, "The query needs more memory than LAKELOAD_MEMORY and LAKELOAD_QUERY_MEMORY allow: {}",
                first_line);
  if (kind == "IO") return Fail("IO_ERROR", "The query cannot spill to disk: {}", first_line);
  return Fail(kind == "Not implemented" ? "UNSUPPORTED_FEATURE" : "INTERNAL_ERROR",
              "The query engine cannot run this: {}", first_line);
}

}  // namespace lakeload
