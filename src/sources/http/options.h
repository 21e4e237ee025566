#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sources/http/transport.h"

namespace lakeload {

/// The options of read_api. Their names ignore letter case and `_`, but for what follows `parameters.` or `headers.`.
class ApiOptions {
 public:
  Status Add(std::string_view name, const std::string& value);
  void Remove(std::string_view name);
  /// `names` has spaces between them, and may have `parameters.<name>` and `headers.<name>`. The options of every type
  /// of connection need not be listed.
  [[nodiscard]] Status AllowOnly(std::string_view names) const;

  [[nodiscard]] std::optional<std::string> Text(std::string_view name) const;
  [[nodiscard]] Result<bool> Flag(std::string_view name, bool otherwise = false) const;
  [[nodiscard]] Result<int64_t> Count(std::string_view name, int64_t otherwise) const;
  /// In microseconds.
  [[nodiscard]] Result<int64_t> Duration(std::string_view name, int64_t otherwise) const;
  [[nodiscard]] Result<std::vector<std::string>> Keys() const;
  [[nodiscard]] const NamedTexts& parameters() const { return parameters_; }
  [[nodiscard]] const NamedTexts& headers() const { return headers_; }

  /// The call of read_api that has them, as SQL.
  [[nodiscard]] std::string ToCall(std::string_view connection) const;

 private:
  std::map<std::string, std::string> values_;
  NamedTexts parameters_;
  NamedTexts headers_;
};

}  // namespace lakeload
