#pragma once

#include <charconv>
#include <string>

#include "types/data_type.h"

// A field that is given to the Parquet reader or writer may say, in its metadata, how the file knows it.

namespace lakeload {

inline constexpr auto kStoredNameKey = "lakeload.parquet.name";
/// The reader matches a field that has an id by that alone.
inline constexpr auto kStoredIdKey = "lakeload.parquet.id";

inline const std::string& StoredName(const Field& field) {
  const auto found = field.metadata.find(kStoredNameKey);
  return found == field.metadata.end() ? field.name : found->second;
}

/// -1 for none, as in libparquet.
inline int StoredId(const Field& field) {
  int id = -1;
  if (const auto found = field.metadata.find(kStoredIdKey); found != field.metadata.end())
    std::from_chars(found->second.data(), found->second.data() + found->second.size(), id);
  return id;
}

}  // namespace lakeload
