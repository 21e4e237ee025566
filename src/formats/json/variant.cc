#include "formats/json/variant.h"

#include "base/text.h"
#include "formats/json/records.h"
#include "types/variant/convert.h"

namespace lakeload {

bool AddJson(JsonCursor& in, const JsonCursor::Token& token, VariantBuilder& builder) {
  switch (token.kind) {
    case kJsonString: builder.AddString(token.text); return true;
    case kJsonNumber: builder.AddNumber(token.text); return true;
    case kJsonTruth: builder.AddBoolean(token.text[0] == 't'); return true;
    case kJsonNull: builder.AddNull(); return true;
    default: break;
  }
  const auto add_next = [&] {
    JsonCursor::Token next;
    return in.Read(next) && AddJson(in, next, builder);
  };
  const auto add_field = [&](std::string_view name) {
    builder.NextField(name);
    return add_next();
  };
  const auto add_element = [&] {
    builder.NextElement();
    return add_next();
  };
  builder.Open();
  if (!(token.IsObject() ? in.EachField(add_field) : in.EachElement(add_element))) return false;
  token.IsObject() ? builder.CloseObject() : builder.CloseArray();
  return true;
}

Result<std::string_view> JsonToVariant(std::string_view json) {
  static constexpr JsonOptions kStandard{.non_numeric_numbers = false};
  thread_local JsonCursor in(kStandard);
  thread_local VariantBuilder builder;
  in.StartOnCopy(json);
  builder.Start();
  JsonCursor::Token first;
  if (in.Read(first) && AddJson(in, first, builder) && in.AtEnd()) return FinishVariant(builder);
  if (in.problem() == JsonCursor::Problem::kTooDeep) return TooDeepFailure();
  return Fail("MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION",
              "{} is not JSON. Use try_parse_json to get NULL instead.", Quoted(json));
}

}  // namespace lakeload
