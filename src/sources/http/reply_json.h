#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plan/functions/json_path.h"
#include "plan/functions/json_tree.h"
#include "storage/spool.h"

// Reading the JSON of a reply.

namespace lakeload {

inline constexpr std::string_view kUnexpectedReply = "API_REQUEST_FAILED.UNEXPECTED_REPLY";

using FieldPath = std::vector<PathStep>;

/// `data.items`, or a path of get_json_object such as `$['@odata.nextLink']`. `option` is for the error.
Result<FieldPath> ParseFieldPath(std::string_view option, std::string_view text);

/// These give a JSON null for what is absent.
const JsonNode& Member(const JsonNode& object, std::string_view name);
const JsonNode& Member(const JsonNode& root, const FieldPath& path);
/// The text of a member that is no object or array. Empty for null.
const std::string& TextOf(const JsonNode& node);
inline const std::string& TextOf(const JsonNode& object, std::string_view name) { return TextOf(Member(object, name)); }
inline bool IsTrue(const JsonNode& object, std::string_view name) { return TextOf(object, name) == "true"; }

/// For a reply that is small.
Result<JsonNode> ParseReply(Spool& body);

/// Takes the records out of JSON that comes in pieces, so that a reply of any size needs only the memory of one.
class RecordSplitter {
 public:
  /// It gets an object on one line, whose grammar has not been checked. Any other value comes as `{"value":...}`.
  using Handler = std::function<Status(std::string_view record)>;

  /// `path` leads to an array of records, or to a single one.
  RecordSplitter(FieldPath path, Handler handler) : path_(std::move(path)), handler_(std::move(handler)) {}

  Status Take(std::string_view piece);
  /// Gives all that is around the records.
  Result<JsonNode> Finish();

  [[nodiscard]] bool has_found() const { return has_found_; }

 private:
  struct Level {
    bool is_object = false;
    std::string key;
    int index = 0;
  };
  enum class List : uint8_t { kOutside, kAtStart, kAfterRecord, kAfterComma };

  [[nodiscard]] bool IsAtPath() const;
  /// True if `c` is the quote that ends the string.
  bool TakeInString(char c, std::string& text);
  Status TakeInRecord(char c);
  Status TakeInList(char c);
  Status TakeOutside(char c);
  Status EndRecord();

  FieldPath path_;
  Handler handler_;
  std::vector<Level> levels_;
  std::string around_;
  size_t string_start_ = 0;
  // Empty between records.
  std::string record_;
  int64_t record_depth_ = 0;
  List list_ = List::kOutside;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool expects_value_ = true;
  bool expects_key_ = false;
  bool has_found_ = false;
};

}  // namespace lakeload
