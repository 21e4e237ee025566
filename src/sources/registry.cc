#include "sources/registry.h"

#include <array>

namespace lakeload {

std::span<const SourceKind* const> AllSourceKinds() {
  // Delta takes any name, so it comes after the others that take some.
  static const std::array kKinds = {&FilesKind(), &DeltaKind(),   &DatabaseKind(), &ChangeLogKind(),
                                    &KafkaKind(), &KinesisKind(), &HttpKind()};
  return kKinds;
}

}  // namespace lakeload
