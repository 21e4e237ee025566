#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/debezium/connect_value.h"
#include "formats/debezium/envelope.h"
#include "formats/file_reader.h"
#include "types/variant/view.h"

namespace lakeload {

/// The columns that follow those of the source's table.
const Schema& ChangeColumns();

/// A clause for a notice.
inline constexpr std::string_view kCutTimesNote =
    "Cut timestamps to microseconds (schemaHints with STRING keeps all their digits)";

/// One of Debezium's events. The texts are padded.
struct ChangeRecord {
  /// Empty for a tombstone.
  std::string_view value;
  /// Only Kafka has these two.
  std::string_view key;
  std::optional<int64_t> sent_micros;
  /// Rises within a partition or a file.
  int64_t offset = 0;
};

/// Turns Debezium's events into rows of the request's columns. Not thread-safe.
class ChangeRows {
 public:
  enum class Outcome : uint8_t { kRow, kNoChange, kNoJson };

  /// The request must outlive it.
  explicit ChangeRows(const ReadRequest& request) : request_(request), values_(request.options.text.zone) {}

  /// If the event is a sound change, `visit` gets the columns of its table, unless the last call has given them.
  Result<Outcome> Survey(std::string_view value, const std::function<Status(const Schema&)>& visit);
  /// A change, and an event that is at fault, get a row. Fails only where no mode should pass over the event.
  Result<Outcome> Add(const ChangeRecord& record, ReadFaults& faults);
  void AddBroken(std::string why, ReadFaults& faults);
  [[nodiscard]] size_t size() const { return rows_.size(); }
  [[nodiscard]] bool is_full() const;
  /// Takes back the last row.
  void Pop() { rows_.pop_back(); }
  Result<BatchPtr> Finish();

  [[nodiscard]] bool has_cut_time() const { return values_.has_cut_time; }
  /// Without sourceTable, a file's changes must all be of one table.
  void StartFile();

 private:
  struct Change {
    Envelope envelope;
    char operation = 0;
    bool is_mongo = false;
    /// Of the table's rows. Null for MongoDB.
    const ConnectField* row = nullptr;
  };

  /// Nothing for an event that changes no wanted table.
  Result<std::optional<Change>> Classify(Envelope envelope);
  Result<bool> IsWanted(const JsonMembers& source);
  Status AddChange(const Change& change, const ChangeRecord& record, ReadFaults& faults);
  Status AddImage(std::string_view image, const ConnectField& row, bool is_delete, ReadFaults& faults);
  Status AddDocument(const Change& change, std::string_view key, ReadFaults& faults);
  Status AddKey(std::string_view key, ReadFaults& faults);
  void AddOrder(std::string_view type, int64_t micros, int64_t offset, ReadFaults& faults);
  /// Empty JSON stands for NULL.
  void AddValue(std::string_view json, const ConnectField& field, ReadFaults& faults);
  Status SetMongoId(const VariantView& id, ReadFaults& faults);
  void Set(std::string_view name, const Value& value, const DataType& type, ReadFaults& faults);
  void Report(const Error& error, std::string json, size_t slot, const DataType& type, ReadFaults& faults) const;
  const std::vector<size_t>& SlotsOf(std::string_view name);

  const ReadRequest& request_;
  EnvelopeParser parser_;
  EnvelopeParser key_parser_;
  ConnectValueReader values_;
  std::vector<Row> rows_;
  // The request's columns that read a name.
  std::map<std::string, std::vector<size_t>, std::less<>> slots_;
  std::shared_ptr<const ConnectField> shown_schema_;
  std::optional<std::string> only_table_;
};

}  // namespace lakeload
