#pragma once

#include <list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "formats/options.h"
#include "types/data_type.h"
#include "types/text/inference.h"

namespace lakeload {

inline constexpr int kMaxDataNesting = 128;

/// What some files show of their records or, below that, of one field.
class SchemaEvidence {
 public:
  /// A field of this one, which is added if it is new. Letter case is ignored, and the first spelling is kept. The
  /// reference stays valid.
  SchemaEvidence& Column(std::string_view name);
  /// Notes that this one was an array, and gives its elements.
  SchemaEvidence& Element();
  /// For a type that a file states.
  void Declare(const DataType& type);
  void Merge(const SchemaEvidence& later);
  /// Gives a field a name that no other has.
  void Rename(std::string_view from, std::string_view to);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::list<SchemaEvidence>& columns() { return columns_; }
  /// Calls `visit` for this one and for all that is below it.
  void ForEach(const std::function<void(SchemaEvidence&)>& visit);
  [[nodiscard]] size_t size() const { return order_.size(); }
  [[nodiscard]] bool empty() const { return order_.empty() && !has_broken_record; }
  /// Of its fields, in the order in which they were met; for JSON and XML, by name. One without values is VOID.
  [[nodiscard]] Result<Schema> ToSchema(const ReadOptions& options) const;

  /// Of values whose spelling shows their type.
  TextEvidence text;
  /// Where the example of `text` stands, such as `/in/a.csv, line 3`.
  std::string place;
  /// A value was a string, whatever it spells.
  bool is_string = false;
  /// A value was an object, perhaps without fields.
  bool is_struct = false;
  /// XML: one parent had it several times, so it is an array of whatever else is known.
  bool repeats = false;
  /// Of the records.
  bool has_broken_record = false;

  SchemaEvidence() = default;
  SchemaEvidence(SchemaEvidence&&) = default;
  SchemaEvidence& operator=(SchemaEvidence&&) = default;

 private:
  [[nodiscard]] Result<DataType> Type(const ReadOptions& options) const;
  [[nodiscard]] DataType PrimitiveType(const ReadOptions& options) const;

  std::string name_;
  std::list<SchemaEvidence> columns_;
  std::vector<SchemaEvidence*> order_;
  std::map<std::string, size_t> by_lower_name_;
  // Records tend to name their fields in one order.
  size_t likely_next_ = 0;
  // None or one.
  std::list<SchemaEvidence> element_;
  DataType declared_;
  // A stated type that cannot be merged with `declared_`.
  DataType clashing_;
};

}  // namespace lakeload
