#include "sources/log/what_changed.h"

#include <algorithm>

#include "base/text.h"

namespace lakeload {
namespace {

constexpr std::string_view kDropped = "dropped";

std::string WhatChangedInColumns(const TableShape& stored, const LogTable& table, const ChangeSelection& selection) {
  const auto is_gone = [&](const auto& column) {
    return column.second != kDropped && !table.shape.columns.contains(column.first);
  };
  const bool has_lost_one = stored.drops != table.shape.drops || std::ranges::any_of(stored.columns, is_gone);
  for (const auto& [name, text] : table.shape.columns) {
    if (!selection.Selects(name)) continue;
    const auto before = stored.columns.find(name);
    if (before != stored.columns.end()) {
      if (before->second != text) return Format("its column {} has changed", QuoteName(name));
    } else if (std::ranges::contains(table.filled_columns, name)) {
      return Format("its column {} was added with a value", QuoteName(name));
    } else if (has_lost_one) {
      return Format("its column {} may be another one, renamed", QuoteName(name));
    }
  }
  return "";
}

}  // namespace

std::string WhatChanged(const TableShape& stored, const LogTable& table, const ChangeSelection& selection) {
  const TableShape& shape = table.shape;
  if (stored.id != shape.id) return "it was replaced, or was for a while not followed";
  if (std::string why = WhatChangedInColumns(stored, table, selection); !why.empty()) return why;
  if (stored.files != shape.files && stored.definitions != shape.definitions)
    return "ALTER TABLE may have rewritten it";
  const auto brings_rows = [&](const auto& partition) {
    return !stored.partitions.contains(partition.first) &&
           !std::ranges::contains(table.empty_partitions, partition.first);
  };
  if (!std::ranges::includes(shape.partitions, stored.partitions) || std::ranges::any_of(shape.partitions, brings_rows))
    return "its partitions have changed";
  const auto is_renamed = [&](const auto& label) {
    return shape.labels.contains(label.first) && shape.labels.at(label.first) != label.second;
  };
  return std::ranges::any_of(stored.labels, is_renamed) ? "a label of its enums was renamed" : "";
}

void NoteColumn(const std::string& name, TableShape& shape) { shape.columns.emplace(name, kDropped); }

}  // namespace lakeload
