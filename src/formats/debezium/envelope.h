#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/debezium/connect_schema.h"
#include "formats/json/cursor.h"

namespace lakeload {

/// The members of an object, each with the JSON of its value.
struct JsonMembers {
  std::vector<std::pair<std::string, std::string_view>> all;

  /// Empty if it is absent or null.
  [[nodiscard]] std::string_view Get(std::string_view name) const;
};

/// A key or a value, as Kafka Connect's JSON converter writes it.
struct Envelope {
  /// Null if the converter leaves schemas out.
  std::shared_ptr<const ConnectField> schema;
  JsonMembers payload;
  /// A tombstone.
  bool is_null = false;
};

/// Takes events apart. Texts must be padded, and outlive the results. Not thread-safe.
class EnvelopeParser {
 public:
  /// Nothing if the text is not one JSON object. An error's message is a sentence about the event.
  Result<std::optional<Envelope>> Parse(std::string_view text);
  std::optional<JsonMembers> MembersOf(std::string_view object);
  /// Nothing for any other value than a string.
  std::optional<std::string> StringOf(std::string_view json);

 private:
  JsonOptions options_;
  JsonCursor in_{options_};
  // A schema is most of an event, and is the same in nearly all. So this text before the payload is only compared.
  std::string lead_;
  std::shared_ptr<const ConnectField> schema_of_lead_;
  std::map<std::string, std::shared_ptr<const ConnectField>, std::less<>> schemas_;
};

}  // namespace lakeload
