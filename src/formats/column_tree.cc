#include "formats/column_tree.h"

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"

namespace lakeload {

using ArrayDataPtr = std::shared_ptr<arrow::ArrayData>;

ColumnNode::ColumnNode(ColumnNode* parent, const Field& field, const DataType& declared, Conversion conversion,
                       const ReadRequest& request)
    : parent_(parent),
      request_(request),
      name_(field.name),
      type_(field.type),
      layout_(ToArrow(type_)),
      rules_(RulesFor(declared.Is(TypeKind::kNull) ? conversion : Conversion::kExact, request)),
      is_list_(type_.Is(TypeKind::kArray) || type_.Is(TypeKind::kMap)),
      is_whole_(conversion == Conversion::kInferred || request.rescues_extras) {
  std::unordered_map<std::string, DataType> given;
  for (const Field& child : declared.children()) given.emplace(ToLower(child.name), child.type);
  for (const Field& child : type_.children()) AddChild(child, given[ToLower(child.name)], conversion);
}

void ColumnNode::AddChild(const Field& field, const DataType& declared, Conversion conversion) {
  by_key_.emplace(request_.MatchKey(field.name), children_.size());
  children_.push_back(std::make_unique<ColumnNode>(this, field, declared, conversion, request_));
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
  if (is_list_) starts_.resize(count, static_cast<int32_t>(children_[0]->size()));
}

void ColumnNode::Truncate(size_t count) {
  if (count >= size() && count > 0) return;
  for (const auto& child : children_) child->Truncate(is_list_ && count > 0 ? starts_[count] : count);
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
  const auto start = std::prev(std::ranges::upper_bound(parent_->starts_, static_cast<int32_t>(index)));
  parent_->LocateAt(static_cast<size_t>(start - parent_->starts_.begin()), fault);
  fault.path.push_back(parent_->type_.Is(TypeKind::kMap) ? std::string(parent_->child(0).cells_[index])
                                                         : std::to_string(index - *start));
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
                 .json = std::move(json)});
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
      root_(nullptr, {"", DataType::Struct({})}, {}, Conversion::kExact, request) {
  constexpr size_t kMostCells = 2 << 20;
  for (const ReadColumn& column : request.columns) {
    const std::string key = request.MatchKey(column.name);
    if (!root_.by_key_.contains(key)) root_.AddChild({column.name, column.type}, column.declared, column.conversion);
    columns_.emplace_back(&root_.child(root_.by_key_.at(key)), RulesFor(column.conversion, request));
  }
  most_rows_ = (kMostCells / (CountLeaves(SchemaOf(request.columns)) + 1)) + 1;
}

void ColumnTree::Truncate(size_t count, ReadFaults& faults) {
  root_.Truncate(count);
  while (!faults.empty() && std::cmp_greater_equal(faults.back().row, count)) faults.pop_back();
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

Result<ArrayDataPtr> ColumnTree::Build(ColumnNode& node, const DataType& type, const TextRules& rules,
                                       ReadFaults& faults) {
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
    if (!node.is_list_) child->PadTo(node.size());
    data->child_data.push_back(TRY(Build(*child, child->type_, child->rules_, faults)));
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
  const size_t rows = root_.size();
  arrow::ArrayDataVector arrays;
  for (const auto& [node, rules] : columns_) {
    node->PadTo(rows);
    arrays.push_back(TRY(Build(*node, request_.columns[arrays.size()].type, rules, faults)));
  }
  root_.Truncate(0);
  kept_.clear();
  return arrow::RecordBatch::Make(schema_, static_cast<int64_t>(rows), std::move(arrays));
}

}  // namespace lakeload
