#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "formats/file_reader.h"
#include "types/text/text_column.h"
#include "types/variant/builder.h"

// For formats whose records name their fields: gathers each leaf's texts, and converts them a column at a time.

namespace lakeload {

/// The text that led up to a field's value, from the end of the value before or from the start of its struct.
struct FieldLead {
  std::array<char, 32> text{};
  /// A bit for each byte that counts. A longer text is not kept.
  uint32_t mask = 0;
  uint8_t size = 0;
  bool is_first = false;

  /// `lead` must be padded.
  void Set(std::string_view lead, bool starts_struct) {
    std::memcpy(text.data(), lead.begin(), text.size());
    size = lead.size() <= text.size() ? static_cast<uint8_t>(lead.size()) : 0;
    mask = static_cast<uint32_t>((uint64_t{1} << size) - 1);
    is_first = starts_struct;
  }
};

/// The values so far of one column, field or element.
class ColumnNode {
 public:
  /// Records tend to name their fields in one order, so each field remembers which came after it.
  struct Successor {
    ColumnNode* field = nullptr;
    /// For the format to set.
    FieldLead lead;
  };

  /// `declared` is the part of the field's type that `column.declared` has.
  ColumnNode(ColumnNode* parent, const Field& field, const DataType& declared, const ReadColumn& column,
             const ReadRequest& request);

  [[nodiscard]] const DataType& type() const { return type_; }
  /// A value of another shape is schema drift.
  [[nodiscard]] bool is_inferred() const { return rules_.conversion == Conversion::kInferred; }
  [[nodiscard]] size_t size() const { return cells_.size(); }

  void AddNull() { Add({}); }
  /// For a leaf. The text must be padded, and stay until the batch is finished. `marks` are the format's own.
  void AddText(std::string_view text, uint8_t marks = 0) {
    cells_.emplace_back(text.begin(), text.size());
    marks_ |= marks;
  }
  /// Starts a struct, an array or a map.
  void Open() {
    Add("");
    likely_next_ = &first_field_;
  }

  /// An array's element, or a map's key and value. Each value that is added to it belongs to the open one.
  [[nodiscard]] ColumnNode& child(size_t index) const { return *children_[index]; }
  /// The open struct's field of that name. Null if it has none.
  [[gnu::always_inline]] ColumnNode* FindField(std::string_view name) {
    if (likely_next_->field == nullptr || !likely_next_->field->IsNamed(name)) [[unlikely]] {
      if (!Seek(name)) return nullptr;
    }
    return TakeLikely();
  }
  /// Of the open struct.
  [[nodiscard]] Successor& likely_next() { return *likely_next_; }
  /// In place of FindField, where it would give that one.
  [[gnu::always_inline]] ColumnNode* TakeLikely() {
    ColumnNode& field = *likely_next_->field;
    likely_next_ = &field.successor_;
    if (field.size() + 1 < size()) field.PadTo(size() - 1);
    return &field;
  }
  [[nodiscard]] bool HasField(std::string_view name) const { return by_key_.contains(request_.MatchKey(name)); }
  /// Of a field: whether the open struct has a value for it already.
  [[nodiscard]] bool IsFilled() const { return size() == parent_->size(); }
  /// Of a struct: whether a field that it lacks is a ReadFault.
  [[nodiscard]] bool IsExtra(std::string_view name) const {
    return parent_ == nullptr ? request_.IsExtra(name) : is_whole_;
  }

  /// Completes a fault with the row and the path of this node's last value, and perhaps a name below that.
  [[nodiscard]] ReadFault Locate(ReadFault fault, std::optional<std::string_view> below = {}) const;
  /// Adds NULL, and gives the fault, for a value whose shape the type cannot hold.
  ReadFault AddMisshapen(std::string json);

 private:
  friend class ColumnTree;

  [[gnu::always_inline]] void Add(std::string_view cell) {
    cells_.emplace_back(cell.begin(), cell.size());
    if (is_list_) starts_.push_back(CountItems());
  }
  [[nodiscard]] int32_t CountItems() const { return converted_count_ + static_cast<int32_t>(children_[0]->size()); }
  void AddChild(const Field& field, const DataType& declared, const ReadColumn& column);
  [[nodiscard, gnu::always_inline]] bool IsNamed(std::string_view name) const {
    if (name.size() != name_.size()) return false;
    // Two overlapping words cover most names, and need no call.
    const auto same = [&]<typename Word>(size_t at, Word mine, Word theirs) {
      std::memcpy(&mine, name_.data() + at, sizeof mine);
      std::memcpy(&theirs, name.begin() + at, sizeof theirs);
      return mine == theirs;
    };
    if (name.size() - 8 <= 8) return same(0, uint64_t{}, uint64_t{}) && same(name.size() - 8, uint64_t{}, uint64_t{});
    if (name.size() - 4 < 4) return same(0, uint32_t{}, uint32_t{}) && same(name.size() - 4, uint32_t{}, uint32_t{});
    if (name.size() - 2 < 2) return same(0, uint16_t{}, uint16_t{}) && same(name.size() - 2, uint16_t{}, uint16_t{});
    return name == name_;
  }
  bool Seek(std::string_view name);
  void PadTo(size_t count);
  void Truncate(size_t count);
  void LocateAt(size_t index, ReadFault& fault) const;

  ColumnNode* parent_;
  const ReadRequest& request_;
  std::string name_;
  DataType type_;
  std::shared_ptr<arrow::DataType> layout_;
  TextRules rules_;
  bool is_list_;
  bool is_whole_;
  std::vector<std::unique_ptr<ColumnNode>> children_;
  // By MatchKey, and by the spellings that were met. The number of children stands for none.
  absl::flat_hash_map<std::string, size_t> by_key_;
  absl::flat_hash_map<std::string, size_t> by_spelling_;
  Successor successor_;
  Successor first_field_;
  Successor* likely_next_ = &first_field_;

  // Of a nested type, only whether each is NULL.
  std::vector<std::string_view> cells_;
  std::vector<int32_t> starts_;
  uint8_t marks_ = 0;
  // Of an array: its first elements, where ColumnTree::Condense has taken them from the child.
  arrow::ArrayVector converted_;
  int32_t converted_count_ = 0;
  // From the last batch in which no record had this field.
  std::shared_ptr<arrow::ArrayData> nulls_;
};

/// What a format's own syntax says of a leaf's texts. By default, nothing.
class LeafSyntax {
 public:
  virtual ~LeafSyntax() = default;

  /// `marks` are those of all the cells.
  virtual Result<std::shared_ptr<arrow::ArrayData>> Convert(Cells cells, uint8_t marks, const DataType& type,
                                                            const TextRules& rules, std::vector<CellMisfit>& misfits);
  /// For a cell that did not fit.
  virtual ReadFault Explain(std::string_view cell, Misfit misfit, const DataType& type, const TextRules& rules);
};

class ColumnTree {
 public:
  /// Both must outlive the tree.
  ColumnTree(const ReadRequest& request, LeafSyntax& syntax);

  /// A struct with a value for each row.
  [[nodiscard]] ColumnNode& root() { return root_; }
  /// Bounds the memory of records that leave most of many fields out.
  [[nodiscard]] size_t most_rows() const { return most_rows_; }
  /// Forgets the rows from `count` on, and the faults in them.
  void Truncate(size_t count, ReadFaults& faults);

  /// To be called after each element of an array. A cell takes many times the memory of its value, so the elements of
  /// a very long record are converted as they come.
  [[gnu::always_inline]] void Condense(ColumnNode& array, ReadFaults& faults) {
    if (array.child(0).size() >= kMostWaitingElements) [[unlikely]]
      ConvertElements(array, faults);
  }
  /// To be called after the last entry of a map. If two of its keys are equal, the map becomes NULL, with a fault that
  /// holds what `json` gives.
  void CheckKeys(ColumnNode& map, const std::function<std::string()>& json, ReadFaults& faults);

  /// For a leaf of that type, whose cells are encoded values in place of texts.
  VariantBuilder& StartVariant();
  /// Adds what was built. If a VARIANT cannot hold it, adds NULL and a fault with what `json` gives.
  void FinishVariant(ColumnNode& leaf, const std::function<std::string()>& json, ReadFaults& faults);

  /// Padded room for text that the file does not hold as it is, until the batch is finished.
  char* Allocate(size_t size);
  std::string_view Keep(std::string_view text);

  /// Converts the rows, and starts the next batch.
  Result<BatchPtr> Finish(ReadFaults& faults);

 private:
  static constexpr size_t kMostWaitingElements = 1 << 17;

  void ConvertElements(ColumnNode& array, ReadFaults& faults);
  std::optional<Value> FindEqualKey(const ColumnNode& map);
  Result<std::shared_ptr<arrow::ArrayData>> BuildField(ColumnNode& field, size_t count, ReadFaults& faults);
  Result<std::shared_ptr<arrow::ArrayData>> BuildItems(ColumnNode& list, ColumnNode& items, ReadFaults& faults);
  Result<std::shared_ptr<arrow::ArrayData>> Build(ColumnNode& node, const DataType& type, const TextRules& rules,
                                                  ReadFaults& faults);

  const ReadRequest& request_;
  LeafSyntax& syntax_;
  std::shared_ptr<arrow::Schema> schema_;
  ColumnNode root_;
  // For each of the request's columns.
  std::vector<std::pair<ColumnNode*, TextRules>> columns_;
  size_t most_rows_;
  std::deque<ByteBuffer> kept_;
  VariantBuilder variant_;
  std::vector<CellMisfit> misfits_;
  // Of ConvertElements in this batch. Its faults are not in the order of the rows.
  std::optional<Status> condensed_;
};

}  // namespace lakeload
