#pragma once

#include <cstdint>

namespace lakeload {

/// A view counts as a table, as the two share their names.
enum class ObjectKind : uint8_t {
  kCatalog,
  kSchema,
  kTable,
  kVolume,
  kLocation,
  kCredential,
  kConnection,
  kSecretScope,
  kIngestionPipeline,
  kMetastore
};

}  // namespace lakeload
