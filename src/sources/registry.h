#pragma once

#include <span>

#include "plan/source_kind.h"

namespace lakeload {

// Each is defined in the file kind.cc of its folder.
const SourceKind& FilesKind();
const SourceKind& DeltaKind();
const SourceKind& DatabaseKind();
const SourceKind& ChangeLogKind();
const SourceKind& KafkaKind();
const SourceKind& KinesisKind();
const SourceKind& HttpKind();

/// For PlanContext::sources.
std::span<const SourceKind* const> AllSourceKinds();

}  // namespace lakeload
