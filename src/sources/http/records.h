#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/monitor.h"
#include "sources/http/reply_json.h"
#include "types/batch_stream.h"
#include "types/time_zone.h"

namespace lakeload {

/// How records become rows.
struct RecordLayout {
  /// Those whose types are given.
  Schema columns;
  /// The records' other fields become columns too.
  bool infers = false;
  /// Columns that were inferred for earlier records. They keep their types.
  Schema inferred;
  /// If set, a field that is inferred as `cursor_type`, even if it is a string.
  FieldPath cursor_field;
  DataType cursor_type;
  /// If set, the column for the values that fit no other. Otherwise such a value is an error.
  std::string rescued_column;

  [[nodiscard]] Schema ToSchema() const;
};

/// What was read of an API: JSON objects that wait on disk until their columns are known.
class Records {
 public:
  /// `origin` is for messages.
  explicit Records(std::string origin) : origin_(std::move(origin)) {}

  /// It has no line break.
  Status Add(std::string_view record);
  /// Leaves out each record for which `drops` is true.
  Status Drop(const std::vector<bool>& drops);
  [[nodiscard]] int64_t size() const { return size_; }

  /// Adds what all the records show to `layout.inferred`.
  Status Infer(RecordLayout& layout, const Monitor& monitor) const;
  /// It may outlive this. `rescued` counts the rows that have a value in the rescued column.
  [[nodiscard]] Result<StreamPtr> Read(const RecordLayout& layout, const TimeZone& zone,
                                       std::shared_ptr<std::atomic<int64_t>> rescued = {}) const;

 private:
  std::string origin_;
  std::shared_ptr<Spool> lines_ = std::make_shared<Spool>();
  int64_t size_ = 0;
};

/// Adds a member to the text of an object, which starts as `{` and which the caller closes.
void AddMember(std::string& object, std::string_view name, std::string_view json);

}  // namespace lakeload
