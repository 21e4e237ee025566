#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "delta/actions.h"
#include "types/data_type.h"

// What table features keep in the metadata of a column.

namespace lakeload {

/// The value of a key, without its quotes if it is a string.
std::optional<std::string> MetadataText(const Field& field, const std::string& key);

/// The SQL of GENERATED ALWAYS AS.
std::optional<std::string> GenerationOf(const Field& field);
void SetGeneration(Field& field, std::string_view sql);

/// The name that data files have for the field. It stays through a rename, and when column mapping is turned on.
std::string PhysicalName(const Field& field);

struct Identity {
  int64_t start = 1;
  int64_t step = 1;
  /// The last value that was given out.
  std::optional<int64_t> high_water_mark;
  /// BY DEFAULT, rather than ALWAYS.
  bool allows_explicit = false;
};

std::optional<Identity> IdentityOf(const Field& field);
void SetHighWaterMark(Field& field, int64_t value);
void ClearHighWaterMark(Field& field);

/// Whether it is a generated or an identity column.
bool IsComputed(const Field& field);

/// The conditions that older engines put on fields at any depth, by the path of the field. One that cannot be made out
/// is given as it is stored, so that it fails as SQL.
Properties InvariantsOf(const Schema& schema);

}  // namespace lakeload
