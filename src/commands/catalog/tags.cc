#include "commands/catalog/tags.h"

#include <algorithm>

#include "base/text.h"
#include "commands/tables/open_table.h"
#include "delta/schema/column_metadata.h"
#include "plan/changes/change_plan.h"

namespace lakeload {
namespace {

Status CheckTags(const SqlSource& source, std::span<const SqlOption> tags) {
  constexpr size_t kLongestKey = 256;
  constexpr size_t kLongestValue = 1000;
  for (const auto& [key, value] : tags) {
    if (!key.text.empty() && CountCodePoints(key.text) <= kLongestKey && CountCodePoints(value.text) <= kLongestValue)
      continue;
    return source.FailAt(key.span, "INVALID_PARAMETER_VALUE",
                         "A tag has a key of 1 to {} characters, and a value of up to {}.", kLongestKey, kLongestValue);
  }
  return {};
}

Result<CatalogObject> Find(const Resolver& resolver, const GovernanceStatement& statement, bool are_tags) {
  if (statement.kind > ObjectKind::kVolume || TRY(resolver.IsDeltaPath(statement.name)))
    return Fail("UNSUPPORTED_FEATURE", "Only catalogs, schemas, volumes, and tables and views with names, have tags.");
  Result<CatalogObject> found = resolver.GetManaged(statement.kind, statement.name);
  if (are_tags && FailedWith(found, ErrorKind::kPermissionDenied)) {
    found = TRY(resolver.Get(statement.kind, statement.name));
    TRY(resolver.Require(found->kind, found->name, "APPLY TAG"));
  }
  CatalogObject object = TRY(std::move(found));
  if (!are_tags && object.kind == ObjectKind::kTable && !object.view)
    return Fail("EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE", "{} is a table. Write ALTER TABLE.", SpellName(object.name));
  return object;
}

}  // namespace

Attributes ToAttributes(std::span<const SqlOption> options) {
  Attributes attributes;
  for (const auto& [key, value] : options) attributes[key.text] = value.text;
  return attributes;
}

Status ApplyAttributeChange(const CommandContext& context, const GovernanceStatement& statement,
                            const GovernanceStatement::ChangeAttributes& change) {
  const SourceSpan span = statement.name.span;
  const CatalogObject object = TRY(context.source.At(span, Find(context.resolver, statement, change.are_tags)));
  if (change.are_tags) TRY(CheckTags(context.source, change.set));
  AttributeOwner owner{object.kind, object.name};
  if (const std::optional<Identifier>& column = change.column) {
    const Schema schema = TRY(OpenTable(context, statement.name, Use::kDescribe)).snapshot.schema();
    owner.column = PhysicalName(schema[TRY(FieldNamed(context.source, schema, column->text, column->span))]);
  }
  std::vector<std::string> unset;
  std::ranges::transform(change.unset, std::back_inserter(unset), &StringLiteral::text);
  return context.source.At(span, ChangeAttributes(context.resolver.catalog(), owner,
                                                  change.are_tags ? AttributeKind::kTag : AttributeKind::kProperty,
                                                  ToAttributes(change.set), unset));
}

}  // namespace lakeload
