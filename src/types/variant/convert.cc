#include "types/variant/convert.h"

#include <algorithm>

#include "base/text.h"
#include "types/cast.h"
#include "types/variant/builder.h"

namespace lakeload {
namespace {

VariantBuilder& StartedBuilder() {
  thread_local VariantBuilder builder;
  builder.Start();
  return builder;
}

Result<Value> FromNested(const VariantView& view, const DataType& to, const TimeZone& zone, bool is_try) {
  Value::Items items;
  if (to.Is(TypeKind::kStruct)) {
    for (const Field& field : to.children()) {
      const std::optional<VariantView> found = view.Find(field.name);
      items.push_back(found ? TRY(FromVariant(*found, field.type, zone, is_try)) : Value());
    }
    return Value(std::move(items));
  }
  for (size_t i = 0, count = view.size(); i < count; ++i) {
    if (view.is_object()) items.emplace_back(view.NameAt(i));
    items.push_back(TRY(FromVariant(view.At(i), to.children().back().type, zone, is_try)));
  }
  return Value(std::move(items));
}

}  // namespace

bool HoldsVariant(const DataType& type) {
  return type.Is(TypeKind::kVariant) || std::ranges::any_of(type.children(), HoldsVariant, &Field::type);
}

Result<Value> FromVariant(const VariantView& view, const DataType& to, const TimeZone& zone, bool is_try) {
  if (to.Is(TypeKind::kVariant)) return Detached(view);
  if (view.is_null()) return Value();
  if (!view.is_nested()) {
    const auto [value, type] = view.ToScalar();
    if (Result<Value> cast = CastValue(value, type, to, zone)) return cast;
  } else if (to.IsNested() && view.is_array() == to.Is(TypeKind::kArray)) {
    return FromNested(view, to, zone, is_try);
  }
  const bool is_json = view.is_nested() && to.Is(TypeKind::kString);
  if (is_try && !is_json) return Value();
  std::string json;
  view.AppendJson(zone, json);
  if (is_json) return json;
  return Fail("INVALID_VARIANT_CAST",
              "The VARIANT {} cannot be cast to {}. Use try_cast or try_variant_get to get NULL.", Quoted(json),
              to.ToSql());
}

Result<Value> ToVariant(const Value& value, const DataType& type) {
  VariantBuilder& builder = StartedBuilder();
  builder.Add(value, type);
  return TRY(FinishVariant(builder));
}

std::string UntypedToVariant(std::string_view text) {
  VariantBuilder& builder = StartedBuilder();
  builder.AddUntyped(text);
  return std::string(builder.Finish());
}

std::string Detached(const VariantView& view) {
  VariantBuilder& builder = StartedBuilder();
  builder.Add(view);
  return std::string(builder.Finish());
}

Result<std::string_view> FinishVariant(VariantBuilder& builder) {
  if (!builder.repeated_name()) return builder.Finish();
  return Fail("VARIANT_DUPLICATE_KEY", "An object has the name {} twice, which a VARIANT cannot hold.",
              Quoted(*builder.repeated_name()));
}

}  // namespace lakeload
