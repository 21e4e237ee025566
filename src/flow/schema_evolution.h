#pragma once

#include <string>
#include <vector>

#include <map>
#include <set>
#include "delta/snapshot.h"

namespace lakeload {

/// Fits the columns of a query into a table's by name, and lets the table's schema grow where it may.
class SchemaEvolution {
 public:
  struct Rules {
    /// The table may gain columns and fields.
    bool may_grow = false;
    /// With that, its numbers may get wider types.
    bool widens = false;
    /// For the advice in errors. Otherwise it is a stream or a view.
    bool is_copy_into = false;
  };

  /// The schema must outlive it.
  SchemaEvolution(Schema& schema, Rules rules);

  /// Of a column that the table had, or has gained.
  [[nodiscard]] std::optional<size_t> Find(std::string_view name) const;
  /// The columns that only staged rows have may always be added.
  [[nodiscard]] bool MayGrow(std::string_view name) const;
  /// The index of the table's column. A new one is added without a type. Fails for a name that was taken before.
  Result<size_t> Take(const std::string& name);
  /// Gives the column the type or the fields that values of type `given` call for.
  Status Grow(size_t slot, const DataType& given);
  /// The error for something that the table lacks. `what` ends a sentence.
  [[nodiscard]] Failure Mismatch(std::string_view what) const;

 private:
  Schema& schema_;
  Rules rules_;
  // By their names in lower case.
  std::map<std::string, size_t> slots_;
  std::set<size_t> taken_;
};

/// The metadata to write rows under, once the table has grown to this schema. A table that gets its first columns is
/// partitioned by `partition_by`, and with `widens` allows wider types later.
Result<Metadata> EvolvedMetadata(Metadata metadata, const Schema& schema, const std::vector<std::string>& partition_by,
                                 bool widens, Clock& clock);

}  // namespace lakeload
