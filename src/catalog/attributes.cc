#include "catalog/attributes.h"

#include "catalog/sqlite_file.h"

namespace lakeload {
namespace {

constexpr std::string_view kOfOwner = "kind = ? AND object = ? AND column_name = ? AND type = ?";

std::vector<std::string> RowKey(const AttributeOwner& owner, AttributeKind kind,
                                std::initializer_list<std::string> rest = {}) {
  std::vector<std::string> key = {std::string(KindName(owner.kind)), NameKey(owner.name), owner.column,
                                  kind == AttributeKind::kTag ? "tag" : "property"};
  key.append_range(rest);
  return key;
}

}  // namespace

Result<Attributes> ReadAttributes(Catalog& catalog, const AttributeOwner& owner, AttributeKind kind) {
  Attributes attributes;
  for (const Row& row :
       TRY(catalog.database().Run(Format("SELECT key, value FROM attributes WHERE {}", kOfOwner), RowKey(owner, kind))))
    attributes.emplace(row[0].text(), row[1].text());
  return attributes;
}

Status ChangeAttributes(Catalog& catalog, const AttributeOwner& owner, AttributeKind kind, const Attributes& set,
                        const std::vector<std::string>& unset) {
  if (set.empty() && unset.empty()) return {};
  SqliteFile& database = catalog.database();
  return database.Transact([&]() -> Status {
    TRY(catalog.Get(owner.kind, owner.name));
    for (const std::string& key : unset)
      TRY(database.Run(Format("DELETE FROM attributes WHERE {} AND key = ?", kOfOwner), RowKey(owner, kind, {key})));
    for (const auto& [key, value] : set)
      TRY(database.Run("INSERT OR REPLACE INTO attributes VALUES (?, ?, ?, ?, ?, ?)",
                       RowKey(owner, kind, {key, value})));
    return {};
  });
}

}  // namespace lakeload
