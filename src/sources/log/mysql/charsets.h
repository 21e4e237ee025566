#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sources/database/client.h"

namespace lakeload::binlog {

inline constexpr uint32_t kBinaryCollation = 63;

/// Runs a query on the server.
using Ask = std::function<Result<std::vector<TextRow>>(const std::string&)>;

/// Converts one character set to UTF-8. MySQL's tables differ from ICU's here and there, so it learns each character
/// from the server when it first meets it.
class Charset {
 public:
  Charset(std::string name, Ask ask);

  Status Append(std::string_view bytes, std::string& out);

 private:
  // Of the first character, which it returns the size of. 0 if that is not known.
  size_t AppendKnown(std::string_view bytes, std::string& out) const;
  Status Learn(std::string_view bytes);

  std::string name_;
  Ask ask_;
  std::array<std::string, 256> of_one_byte_;
  absl::flat_hash_map<std::string, std::string> of_more_bytes_;
};

class Charsets {
 public:
  explicit Charsets(Ask ask) : ask_(std::move(ask)) {}

  /// Null where the bytes need no conversion.
  Result<Charset*> Of(uint32_t collation);
  Result<std::string> Convert(uint32_t collation, std::string_view bytes);

 private:
  Ask ask_;
  std::map<uint32_t, Charset*> by_collation_;
  std::map<std::string, Charset> by_name_;
};

}  // namespace lakeload::binlog
