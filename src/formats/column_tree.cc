#include "formats/column_tree.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "formats/map_keys.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

Conversion ConversionOf(const ReadColumn& column, const DataType& declared) {
  const bool is_whole_column = declared.Is(TypeKind::kNull) || column.conversion == Conversion::kInferredEarlier;
  return is_whole_column ? column.conversion : column.declared_conversion;
}

}  // namespace

using ArrayDataPtr = std::shared_ptr<arrow::ArrayData>;

ColumnNode::ColumnNode(ColumnNode* parent, const Field& field, const DataType& declared, const ReadColumn& column,
                       const ReadRequest& request)
    : parent_(parent),
      request_(request),
      name_(field.name),
      type_(field.type),
      layout_(ToArrow(type_)),
      rules_(RulesFor(ConversionOf(column, declared), request)),
      is_list_(type_.Is(TypeKind::kArray) || type_.Is(TypeKind::kMap)),
      is_whole_(column.conversion == Conversion::kInferred || request.rescues_extras) {
  std::unordered_map<std::string, DataType> given;
  for (const Field& child : declared.children()) given.emplace(ToLower(child.name), child.type);
  for (const Field& child : type_.children()) AddChild(child, given[ToLower(child.name)], column);
}

void ColumnNode::AddChild(const Field& field, const DataType& declared, const ReadColumn& column) {
  by_key_.emplace(request_.MatchKey(field.name), children_.size());
  children_.push_back(std::make_unique<ColumnNode>(this, field, declared, column, request_));
}

bool ColumnNode::Seek(std::string_view name) {
  auto known = by_spelling_.find(name);
  if (known == by_spelling_.end()) {
    if (by_spelling_.size() > 2 * kMaxColumns) by_spelling_.clear();
    const auto field = by_key_.find(request_.MatchKey(name));
    known = by_spelling_.emplace(name, field == by_key_.end() ? children_.size() : field->second).first;
  }
  if (known->second < children_.size()) likely_next_->field = children_[known->second].get();
  return known->second < children_.size();
}

void ColumnNode::PadTo(size_t count) {
  cells_.resize(count);
  if (is_list_) starts_.resize(count, CountItems());
}

void ColumnNode::Truncate(size_t count) {
  if (count >= size() && count > 0) return;
  size_t items = count;
  if (is_list_) {
    const int32_t kept = count > 0 ? starts_[count] : 0;
    while (converted_count_ > kept) {
      ArrayPtr& last = converted_.back();
      const int64_t excess = std::min<int64_t>(converted_count_ - kept, last->length());
      converted_count_ -= static_cast<int32_t>(excess);
      last = last->Slice(0, last->length() - excess);
      if (last->length() == 0) converted_.pop_back();
    }
    items = kept - converted_count_;
  }
  for (const auto& child : children_) child->Truncate(items);
  cells_.resize(count);
  if (is_list_) starts_.resize(count);
  if (count == 0) marks_ = 0;
}

void ColumnNode::LocateAt(size_t index, ReadFault& fault) const {
  fault.row = static_cast<int64_t>(index);
  if (parent_ == nullptr) return;
  if (!parent_->is_list_) {
    parent_->LocateAt(index, fault);
    fault.path.push_back(name_);
    return;
  }
  const int32_t item = parent_->converted_count_ + static_cast<int32_t>(index);
  const auto start = std::prev(std::ranges::upper_bound(parent_->starts_, item));
  parent_->LocateAt(static_cast<size_t>(start - parent_->starts_.begin()), fault);
  fault.path.push_back(parent_->type_.Is(TypeKind::kMap) ? std::string(parent_->child(0).cells_[index])
                                                         : std::to_string(item - *start));
}

ReadFault ColumnNode::Locate(ReadFault fault, std::optional<std::string_view> below) const {
  LocateAt(size() - 1, fault);
  if (below) fault.path.emplace_back(*below);
  return fault;
}

ReadFault ColumnNode::AddMisshapen(std::string json) {
  AddNull();
  std::string why = Format("{} is not a valid {}.", Quoted(json), type_.ToSql());
  return Locate({.kind = is_inferred() ? ReadFault::Kind::kUnforeseen : ReadFault::Kind::kMisfit,
                 .why = std::move(why),
                 .json = std::move(json),
                 .mending_type = rules_.conversion == Conversion::kInferredEarlier ? TypeKind::kString : DataType()});
}

Result<ArrayDataPtr> LeafSyntax::Convert(Cells cells, uint8_t /*marks*/, const DataType& type, const TextRules& rules,
                                         std::vector<CellMisfit>& misfits) {
  return ConvertCells(cells, type, rules, misfits);
}

ReadFault LeafSyntax::Explain(std::string_view cell, Misfit misfit, const DataType& type, const TextRules& rules) {
  return MisfitFault(misfit, cell, type, rules);
}

ColumnTree::ColumnTree(const ReadRequest& request, LeafSyntax& syntax)
    : request_(request),
      syntax_(syntax),
      schema_(ToArrowSchema(SchemaOf(request.columns))),
      root_(nullptr, {"", DataType::Struct({})}, {}, {}, request) {
  constexpr size_t kMostCells = 2 << 20;
  for (const ReadColumn& column : request.columns) {
    const std::string key = request.MatchKey(column.name);
    if (!root_.by_key_.contains(key)) root_.AddChild({column.name, column.type}, column.declared, column);
    columns_.emplace_back(&root_.child(root_.by_key_.at(key)), RulesFor(column.conversion, request));
  }
  most_rows_ = (kMostCells / (CountLeaves(SchemaOf(request.columns)) + 1)) + 1;
}

void ColumnTree::Truncate(size_t count, ReadFaults& faults) {
  root_.Truncate(count);
  const auto is_forgotten = [&](const ReadFault& fault) { return std::cmp_greater_equal(fault.row, count); };
  if (condensed_) std::erase_if(faults, is_forgotten);
  while (!faults.empty() && is_forgotten(faults.back())) faults.pop_back();
  if (count == 0) condensed_.reset();
}

void ColumnTree::ConvertElements(ColumnNode& array, ReadFaults& faults) {
  ColumnNode& element = array.child(0);
  if (condensed_ && !*condensed_) return;
  const Result<ArrayDataPtr> data = Build(element, element.type_, element.rules_, faults);
  condensed_ = data.transform([](const ArrayDataPtr&) {});
  if (!data) return;
  array.converted_.push_back(arrow::MakeArray(*data));
  array.converted_count_ += static_cast<int32_t>(element.size());
  element.Truncate(0);
}

std::optional<Value> ColumnTree::FindEqualKey(const ColumnNode& map) {
  const ColumnNode& key = map.child(0);
  const Cells cells = Cells(key.cells_).subspan(map.starts_.back());
  if (key.type_.Is(TypeKind::kString) || cells.size() < 2) return FindEqualText(cells);
  // `1` and `01` are one INT. Finish reports the keys that do not fit.
  misfits_.clear();
  const Result<ArrayDataPtr> keys = syntax_.Convert(cells, key.marks_, key.type_, key.rules_, misfits_);
  return keys ? EqualKeyFinder(*keys).Find(0, (*keys)->length) : std::nullopt;
}

void ColumnTree::CheckKeys(ColumnNode& map, const std::function<std::string()>& json, ReadFaults& faults) {
  const std::optional<Value> key = FindEqualKey(map);
  if (!key) return;
  map.Truncate(map.size() - 1);
  map.AddNull();
  ReadFault fault = map.Locate({.kind = ReadFault::Kind::kMisfit,
                                .why = ExplainEqualKeys(*key, map.child(0).type_, map.rules_.zone),
                                .json = json()});
  // That holds all of the map, with whatever did not fit inside it.
  const auto is_inside = [&](const ReadFault& other) {
    return other.row == fault.row && std::ranges::mismatch(other.path, fault.path).in2 == fault.path.end();
  };
  if (condensed_) std::erase_if(faults, is_inside);
  while (!faults.empty() && is_inside(faults.back())) faults.pop_back();
  faults.push_back(std::move(fault));
}

VariantBuilder& ColumnTree::StartVariant() {
  variant_.Start();
  return variant_;
}

void ColumnTree::FinishVariant(ColumnNode& leaf, const std::function<std::string()>& json, ReadFaults& faults) {
  const Result<std::string_view> bytes = lakeload::FinishVariant(variant_);
  if (bytes) return leaf.AddText(Keep(*bytes));
  leaf.AddNull();
  faults.push_back(leaf.Locate({.kind = ReadFault::Kind::kMisfit, .why = bytes.error().message, .json = json()}));
}

char* ColumnTree::Allocate(size_t size) {
  constexpr size_t kChunkBytes = 64 << 10;
  if (kept_.empty() || kept_.back().size() + size > kept_.back().capacity())
    kept_.emplace_back().Room(std::max(size, kChunkBytes));
  return kept_.back().Extend(size);
}

std::string_view ColumnTree::Keep(std::string_view text) {
  char* const copy = Allocate(text.size());
  return {copy, text.copy(copy, text.size())};
}

// Where names are data, a batch has values for few of very many fields.
Result<ArrayDataPtr> ColumnTree::BuildField(ColumnNode& field, size_t count, ReadFaults& faults) {
  const bool is_absent = field.size() == 0;
  if (is_absent && field.nulls_ && std::cmp_equal(field.nulls_->length, count)) return field.nulls_;
  field.PadTo(count);
  ArrayDataPtr data = TRY(Build(field, field.type_, field.rules_, faults));
  if (is_absent) field.nulls_ = data;
  return data;
}

Result<ArrayDataPtr> ColumnTree::BuildItems(ColumnNode& list, ColumnNode& items, ReadFaults& faults) {
  ArrayDataPtr last = TRY(Build(items, items.type_, items.rules_, faults));
  if (list.converted_.empty()) return last;
  arrow::ArrayVector all = list.converted_;
  all.push_back(arrow::MakeArray(last));
  return TRY(FromArrow(arrow::Concatenate(all)))->data();
}

Result<ArrayDataPtr> ColumnTree::Build(ColumnNode& node, const DataType& type, const TextRules& rules,
                                       ReadFaults& faults) {
  if (type.Is(TypeKind::kVariant) != node.type_.Is(TypeKind::kVariant)) {
    return Fail("UNSUPPORTED_FEATURE.VARIANT",
                "{} cannot be read both as VARIANT and as another type. Make it VARIANT in schemaHints.",
                QuoteName(node.name_));
  }
  if (type.Is(TypeKind::kVariant)) return ConvertCells(node.cells_, TypeKind::kBinary, rules, misfits_);
  if (!type.IsNested()) {
    misfits_.clear();
    ArrayDataPtr data = TRY(syntax_.Convert(node.cells_, node.marks_, type, rules, misfits_));
    for (const auto [index, misfit] : misfits_)
      node.LocateAt(index, faults.emplace_back(syntax_.Explain(node.cells_[index], misfit, type, rules)));
    return data;
  }
  const auto length = static_cast<int64_t>(node.size());
  const std::shared_ptr<arrow::Buffer> validity = TRY(FromArrow(arrow::AllocateEmptyBitmap(length)));
  uint8_t* const bits = validity->mutable_data();
  for (size_t i = 0; i < node.size(); ++i)
    bits[i / 8] |= static_cast<uint8_t>(int{node.cells_[i].data() != nullptr} << (i % 8));
  ArrayDataPtr data = arrow::ArrayData::Make(node.layout_, length, {validity});
  for (const auto& child : node.children_) {
    data->child_data.push_back(
        TRY(node.is_list_ ? BuildItems(node, *child, faults) : BuildField(*child, node.size(), faults)));
  }
  if (!node.is_list_) return data;
  const int64_t items = data->child_data[0]->length;
  std::vector<int32_t> offsets = node.starts_;
  offsets.push_back(static_cast<int32_t>(items));
  data->buffers.push_back(arrow::Buffer::FromVector(std::move(offsets)));
  if (!type.Is(TypeKind::kMap)) return data;
  if (data->child_data[0]->GetNullCount() > 0) {
    return Fail("NULL_MAP_KEY", "A key of {} is not a valid {}. Use STRING for the keys.", QuoteName(node.name_),
                type.children()[0].type.ToSql());
  }
  data->child_data = {arrow::ArrayData::Make(node.layout_->field(0)->type(), items, {nullptr}, data->child_data, 0)};
  return data;
}

Result<BatchPtr> ColumnTree::Finish(ReadFaults& faults) {
  TRY(condensed_.value_or(Status()));
  const size_t rows = root_.size();
  arrow::ArrayDataVector arrays;
  for (const auto& [node, rules] : columns_) {
    const DataType& type = request_.columns[arrays.size()].type;
    if (node->size() == 0 && type == node->type_) {
      arrays.push_back(TRY(BuildField(*node, rows, faults)));
    } else {
      node->PadTo(rows);
      arrays.push_back(TRY(Build(*node, type, rules, faults)));
    }
  }
  root_.Truncate(0);
  kept_.clear();
  // The pool would keep the memory of the converted parts, which is as much again as the batch.
  if (condensed_) arrow::default_memory_pool()->ReleaseUnused();
  return arrow::RecordBatch::Make(schema_, static_cast<int64_t>(rows), std::move(arrays));
}

}  // namespace lakeload
