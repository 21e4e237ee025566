#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "plan/plan.h"
#include "storage/spool.h"
#include "types/text/text_column.h"

// A cell is a value in a form that every log can give: text as CAST reads it, BINARY as its bytes, and an ARRAY as
// kArrayMark and its elements, each written by AppendCell.

namespace lakeload {

enum class ChangeType : uint8_t {
  kSnapshot,
  kInsert,
  kUpdate,
  kDelete,
  kTruncate,
  /// The insert of a row whose keys were updated. It comes right after the delete of the old keys.
  kMove,
};

struct Change {
  ChangeType type = ChangeType::kInsert;
  int64_t sequence = 0;
  int64_t commit_micros = 0;
};

inline constexpr char kArrayMark = '\1';
/// Stands for a large value that an update has left alone, and that the log therefore omits.
inline constexpr std::string_view kUnchanged = "unchanged";
inline bool IsUnchanged(std::string_view cell) { return cell.begin() == kUnchanged.begin(); }
void AppendCell(std::string_view cell, std::string& out);
/// The cell of a value that is not NULL.
std::string CellOf(const Value& value, const DataType& type);
/// The elements of an ARRAY's cell.
std::vector<std::string_view> ElementsOf(std::string_view cell);

/// A source's value that no column of its type can hold.
inline constexpr ErrorClass kValueDoesNotFit{"DATABASE_VALUE_DOES_NOT_FIT", ErrorKind::kTypeMismatch};

/// The columns that follow a table's own: `_change_type`, `_sequence` and `_commit_timestamp`.
const Schema& ChangeFields();
/// Their values.
Row ValuesOf(const Change& change);

/// One table's changes in their order, in blocks that each fit the cache. Its const methods are thread-safe.
class ChangeBlocks : public std::enable_shared_from_this<ChangeBlocks> {
 public:
  struct Block {
    const Schema* layout = nullptr;
    std::vector<Change> changes;
    /// For each column of the layout. They point into `bytes`.
    std::vector<std::vector<std::string_view>> cells;
    ByteBuffer bytes;
  };

  /// Times without a zone are taken to be in `zone`.
  ChangeBlocks(std::shared_ptr<Spool> spool, Schema columns, TimeZone zone);
  /// With the same columns, and no changes.
  [[nodiscard]] std::shared_ptr<ChangeBlocks> EmptyCopy() const;

  /// The columns of the changes that follow. Those that are new join columns().
  Status SetLayout(const Schema& layout);
  Status Add(const Change& change, Cells cells);
  /// Must follow the last Add.
  Status Flush();
  void Clear();

  [[nodiscard]] const Schema& columns() const { return columns_; }
  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] size_t size() const { return stored_.size(); }
  [[nodiscard]] Result<Block> Load(size_t index) const;
  /// One of columns(). It is NULL where the block's layout lacks it.
  [[nodiscard]] Result<ArrayPtr> Convert(const Block& block, const Field& column) const;
  /// With columns() and ChangeFields().
  [[nodiscard]] std::shared_ptr<RowSource> ToRows() const;

 private:
  struct StoredBlock {
    const Schema* layout = nullptr;
    int64_t offset = 0;
    size_t size = 0;
    size_t rows = 0;
  };

  [[nodiscard]] Result<BatchPtr> ToBatch(size_t index, const Schema& all, std::span<const size_t> slots) const;

  std::shared_ptr<Spool> spool_;
  Schema columns_;
  TextRules rules_;
  std::deque<Schema> layouts_;
  std::vector<StoredBlock> stored_;
  ByteBuffer open_;
  size_t open_rows_ = 0;
  int64_t rows_ = 0;
};

}  // namespace lakeload
