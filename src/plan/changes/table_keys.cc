#include "plan/changes/table_keys.h"

#include "base/text.h"

namespace lakeload {

Result<std::vector<TableConstraint>> KeysOfTable(const Properties& properties) {
  std::vector<TableConstraint> keys;
  for (const auto& [property, text] : properties) {
    if (!property.starts_with(kKeyPrefix)) continue;
    Result<TableConstraint> key = ParseConstraintText(text);
    if (!key || key->kind == TableConstraint::Kind::kCheck)
      return Fail("DELTA_INVALID_TABLE_PROPERTY", "The property {} holds no key. Unset it.", Quoted(property));
    key->name = {property.substr(kKeyPrefix.size())};
    keys.push_back(*std::move(key));
  }
  return keys;
}

Result<std::vector<std::string>> KeyDefinitionTexts(const Properties& properties) {
  std::vector<std::string> texts;
  for (const TableConstraint& key : TRY(KeysOfTable(properties)))
    texts.push_back(Format("CONSTRAINT {} {}", QuoteName(key.name.text), ConstraintText(key)));
  return texts;
}

}  // namespace lakeload
