#include "sources/log/change_blocks.h"

#include <arrow/array/array_base.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include <array>
#include <cstring>

#include "base/text.h"
#include "types/cast.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

using enum TypeKind;
using DataPtr = std::shared_ptr<arrow::ArrayData>;

constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kBlocksInPart = 16;

// In the place of a cell's length.
constexpr uint32_t kNullLength = UINT32_MAX;
constexpr uint32_t kUnchangedLength = UINT32_MAX - 1;

// Writes at most 4 bytes more than the cell has.
char* PutCell(std::string_view cell, char* out) {
  const uint32_t length = cell.begin() == nullptr ? kNullLength : (IsUnchanged(cell) ? kUnchangedLength : cell.size());
  std::memcpy(out, &length, sizeof length);
  out += sizeof length;
  return length >= kUnchangedLength ? out : out + cell.copy(out, length);
}

std::string_view TakeCell(const char*& next) {
  uint32_t length = 0;
  std::memcpy(&length, next, sizeof length);
  next += sizeof length;
  if (length >= kUnchangedLength) return length == kNullLength ? std::string_view() : kUnchanged;
  return {std::exchange(next, next + length), length};
}

Failure DoesNotFit(const Field& column, std::string_view cell) {
  return Fail(kValueDoesNotFit,
              "The database's column {} has the value {}, which is no {}. Mend the value, or leave the column out.",
              QuoteName(column.name), Quoted(cell), column.type.ToSql());
}

Result<DataPtr> ConvertColumn(Cells cells, const Field& column, const TextRules& rules) {
  if (!column.type.Is(kArray)) {
    std::vector<CellMisfit> misfits;
    DataPtr values = TRY(ConvertCells(cells, column.type, rules, misfits));
    if (!misfits.empty()) return DoesNotFit(column, cells[misfits[0].row]);
    return values;
  }
  std::vector<std::string_view> elements;
  arrow::Int32Builder starts;
  for (const std::string_view cell : cells) {
    if (cell.begin() != nullptr && !cell.starts_with(kArrayMark)) return DoesNotFit(column, cell);
    const auto start = static_cast<int32_t>(elements.size());
    const auto is_valid = static_cast<uint8_t>(cell.begin() != nullptr);
    TRY(FromArrow(starts.AppendValues(&start, 1, &is_valid)));
    if (is_valid != 0) elements.append_range(ElementsOf(cell));
  }
  TRY(FromArrow(starts.Append(static_cast<int32_t>(elements.size()))));
  const DataPtr values = TRY(ConvertColumn(elements, {column.name, ItemType(column.type, 0)}, rules));
  const DataPtr offsets = TRY(FromArrow(starts.Finish()))->data();
  return arrow::ArrayData::Make(ToArrow(column.type), std::ssize(cells), offsets->buffers, {values},
                                offsets->GetNullCount());
}

std::string_view NameOf(ChangeType type) {
  // ConvertCells reads past a cell's end.
  static constexpr std::array<std::array<char, 2 * kCellPadding>, 6> kNames = {
      {{"snapshot"}, {"insert"}, {"update"}, {"delete"}, {"truncate"}, {"insert"}}};
  return kNames.at(std::to_underlying(type)).data();
}

// One of ChangeFields().
Result<DataPtr> ChangeColumn(std::span<const Change> changes, size_t index) {
  if (index == 0) {
    std::vector<std::string_view> names;
    names.reserve(changes.size());
    for (const Change& change : changes) names.push_back(NameOf(change.type));
    return ConvertColumn(names, ChangeFields()[0], {});
  }
  std::vector<int64_t> numbers;
  numbers.reserve(changes.size());
  for (const Change& change : changes) numbers.push_back(index == 1 ? change.sequence : change.commit_micros);
  return arrow::ArrayData::Make(ToArrow(ChangeFields()[index].type), std::ssize(changes),
                                {nullptr, arrow::Buffer::FromVector(std::move(numbers))}, 0);
}

}  // namespace

void AppendCell(std::string_view cell, std::string& out) {
  const size_t start = out.size();
  out.resize(start + sizeof(uint32_t) + cell.size());
  out.resize(PutCell(cell, out.data() + start) - out.data());
}

std::string CellOf(const Value& value, const DataType& type) {
  if (type.Is(kString) || type.Is(kBinary)) return value.text();
  if (!type.Is(kArray)) return ValueToText(value, type) + (type.Is(kTimestamp) ? "Z" : "");
  std::string cell(1, kArrayMark);
  for (const Value& item : value.items())
    item.is_null() ? AppendCell({}, cell) : AppendCell(CellOf(item, ItemType(type, 0)), cell);
  return cell;
}

std::vector<std::string_view> ElementsOf(std::string_view cell) {
  std::vector<std::string_view> elements;
  for (const char* next = cell.begin() + 1; next < cell.end();) elements.push_back(TakeCell(next));
  return elements;
}

const Schema& ChangeFields() {
  static const Schema kFields = {{"_change_type", kString}, {"_sequence", kLong}, {"_commit_timestamp", kTimestamp}};
  return kFields;
}

Row ValuesOf(const Change& change) { return {NameOf(change.type), change.sequence, change.commit_micros}; }

ChangeBlocks::ChangeBlocks(std::shared_ptr<Spool> spool, Schema columns, TimeZone zone)
    : spool_(std::move(spool)),
      columns_(std::move(columns)),
      rules_{.conversion = Conversion::kCast, .zone = std::move(zone)},
      layouts_(1) {}

std::shared_ptr<ChangeBlocks> ChangeBlocks::EmptyCopy() const {
  return std::make_shared<ChangeBlocks>(std::make_shared<Spool>(), columns_, rules_.zone);
}

Status ChangeBlocks::SetLayout(const Schema& layout) {
  if (layouts_.back() == layout) return {};
  TRY(Flush());
  layouts_.push_back(layout);
  for (const Field& column : layout) {
    if (!FindField(columns_, column.name)) columns_.push_back(column);
  }
  return {};
}

Status ChangeBlocks::Add(const Change& change, Cells cells) {
  size_t most = sizeof change;
  for (const std::string_view cell : cells) most += sizeof(uint32_t) + cell.size();
  char* out = open_.Room(most);
  std::memcpy(out, &change, sizeof change);
  out += sizeof change;
  for (const std::string_view cell : cells) out = PutCell(cell, out);
  open_.Resize(out - open_.data());
  ++open_rows_;
  ++rows_;
  return open_.size() < kBlockBytes ? Status() : Flush();
}

Status ChangeBlocks::Flush() {
  if (open_rows_ == 0) return {};
  stored_.push_back({&layouts_.back(), spool_->size(), open_.size(), std::exchange(open_rows_, 0)});
  TRY(spool_->Append(open_.view()));
  open_.Resize(0);
  return {};
}

void ChangeBlocks::Clear() {
  stored_.clear();
  open_.Resize(0);
  open_rows_ = 0;
  rows_ = 0;
}

Result<ChangeBlocks::Block> ChangeBlocks::Load(size_t index) const {
  const StoredBlock& stored = stored_[index];
  Block block{stored.layout, std::vector<Change>(stored.rows)};
  block.cells.assign(stored.layout->size(), std::vector<std::string_view>(stored.rows));
  TRY(spool_->ReadAt(stored.offset, {block.bytes.Extend(stored.size), stored.size}));
  const char* next = block.bytes.data();
  for (size_t row = 0; row < stored.rows; ++row) {
    std::memcpy(&block.changes[row], std::exchange(next, next + sizeof(Change)), sizeof(Change));
    for (std::vector<std::string_view>& column : block.cells) column[row] = TakeCell(next);
  }
  return block;
}

Result<ArrayPtr> ChangeBlocks::Convert(const Block& block, const Field& column) const {
  const std::optional<size_t> slot = FindField(*block.layout, column.name);
  if (!slot) return RepeatValue(column.type, {}, std::ssize(block.changes));
  const Field& logged = (*block.layout)[*slot];
  ArrayPtr values = arrow::MakeArray(TRY(ConvertColumn(block.cells[*slot], logged, rules_)));
  if (logged.type == column.type) return values;
  int64_t failed_row = 0;
  const auto cast = [&](const Value& value) { return CastValue(value, logged.type, column.type, rules_.zone); };
  return MapValues(*values, column.type, cast, failed_row);
}

Result<BatchPtr> ChangeBlocks::ToBatch(size_t index, const Schema& all, std::span<const size_t> slots) const {
  const Block block = TRY(Load(index));
  Schema schema;
  std::vector<DataPtr> arrays;
  for (const size_t slot : slots) {
    schema.push_back(all[slot]);
    arrays.push_back(slot < columns_.size() ? TRY(Convert(block, all[slot]))->data()
                                            : TRY(ChangeColumn(block.changes, slot - columns_.size())));
  }
  return arrow::RecordBatch::Make(ToArrowSchema(schema), std::ssize(block.changes), std::move(arrays));
}

std::shared_ptr<RowSource> ChangeBlocks::ToRows() const {
  Schema all = columns_;
  all.append_range(ChangeFields());
  const auto open = [self = shared_from_this(), all](size_t part, std::span<const size_t> wanted) -> Result<StreamPtr> {
    return StreamFrom([self, all, slots = std::vector(wanted.begin(), wanted.end()), next = part * kBlocksInPart,
                       end = std::min(self->size(), (part + 1) * kBlocksInPart)] mutable -> Result<BatchPtr> {
      return next < end ? self->ToBatch(next++, all, slots) : nullptr;
    });
  };
  return SourceFrom(all, rows_, (size() / kBlocksInPart) + 1, open);
}

}  // namespace lakeload
