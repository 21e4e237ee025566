#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "types/data_type.h"

namespace lakeload {

/// A field of a Kafka Connect schema, as its JSON converter writes that beside each payload.
struct ConnectField {
  /// How the payload spells a value.
  enum class Spelling : uint8_t {
    kPlain,
    /// The unscaled value in two's complement, as base64.
    kDecimal,
    /// An object with those bytes and their scale.
    kVariableDecimal,
    /// A count of units since 1970, or since midnight.
    kDate,
    kTime,
    kLocalTimestamp,
    /// ISO 8601. A date and a local timestamp end in a `Z` that means nothing.
    kIsoDate,
    kIsoLocalTimestamp,
    kIsoTimestamp,
  };

  std::string name;
  /// Of its column.
  DataType type;
  Spelling spelling = Spelling::kPlain;
  int scale = 0;
  int64_t unit_nanos = 0;
  /// As those of the type.
  std::vector<ConnectField> children;

  [[nodiscard]] const ConnectField* Find(std::string_view child) const;
};

/// An error's message is a sentence about the event.
Result<ConnectField> ParseConnectSchema(std::string_view json);

}  // namespace lakeload
