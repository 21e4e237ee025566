#pragma once

#include <map>
#include <string>
#include <vector>

#include "catalog/catalog.h"

// Tags, and the properties of objects that have no Delta log. They follow their object through a rename and an UNDROP.

namespace lakeload {

struct AttributeOwner {
  ObjectKind kind = ObjectKind::kTable;
  FullName name;
  /// The physical name of a table's column, which a rename does not change. Empty for the object itself.
  std::string column;
};

enum class AttributeKind : uint8_t { kTag, kProperty };

using Attributes = std::map<std::string, std::string>;

Result<Attributes> ReadAttributes(Catalog& catalog, const AttributeOwner& owner, AttributeKind kind);
/// All or nothing. Fails if the object is gone.
Status ChangeAttributes(Catalog& catalog, const AttributeOwner& owner, AttributeKind kind, const Attributes& set,
                        const std::vector<std::string>& unset = {});

}  // namespace lakeload
