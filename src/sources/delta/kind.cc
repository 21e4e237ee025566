#include "sources/delta/table_stream.h"
#include "sources/registry.h"

namespace lakeload {

const SourceKind& DeltaKind() {
  static const SourceKind kKind{.reads_name = [](const Relation&, const Relation::Table&) { return true; },
                                .open_stream = OpenTableStream};
  return kKind;
}

}  // namespace lakeload
