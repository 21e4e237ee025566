#pragma once

#include "sources/log/table_changes.h"

namespace lakeload {

/// Why the log alone cannot bring a table up to date that was stored with this shape. It completes "It is copied again,
/// as ...", and is empty if the log can.
std::string WhatChanged(const TableShape& stored, const LogTable& table, const ChangeSelection& selection);

/// Notes that the destination has a column of this name. If the source has none, one that it gains is another column.
void NoteColumn(const std::string& name, TableShape& shape);

}  // namespace lakeload
