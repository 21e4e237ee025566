#include "formats/debezium/mongo_document.h"

#include <algorithm>

#include "base/text.h"
#include "formats/json/variant.h"
#include "formats/read_fault.h"
#include "types/cast.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

using Token = JsonCursor::Token;
using Member = JsonCursor::Member;

class MongoWalker {
 public:
  Result<std::string> Convert(std::string_view json) {
    in_.StartOnCopy(json);
    out_.Start();
    if (!AddNext() || !in_.AtEnd()) return Fail(kMalformedRecord, "{} is not MongoDB's JSON.", Quoted(json));
    return std::string(TRY(FinishVariant(out_)));
  }

 private:
  bool Add(std::string_view text, const DataType& type) {
    const Parsed<Value> value = CastText(text, type, {});
    if (value) out_.Add(*value, type);
    return value.has_value();
  }

  bool AddNext() {
    Token token;
    if (!in_.Read(token)) return false;
    if (token.IsObject()) return AddObject();
    // A bare number with a fraction is a double.
    if (token.kind == kJsonNumber && token.text.find_first_not_of("-0123456789") != std::string_view::npos)
      return Add(token.text, TypeKind::kDouble);
    if (token.kind != kJsonNested) return AddJson(in_, token, out_);
    out_.Open();
    const bool is_read = in_.EachElement([&] {
      out_.NextElement();
      return AddNext();
    });
    if (is_read) out_.CloseArray();
    return is_read;
  }

  bool AddObject() {
    std::string_view name;
    Member member = in_.Enter() ? in_.NextMember(true, name) : Member::kBroken;
    if (member == Member::kNamed && (name == "$oid" || name == "$date" || name.starts_with("$number")))
      return AddWrapped(std::string(name)) && in_.NextMember(false, name) == Member::kNoMore;
    out_.Open();
    for (; member == Member::kNamed; member = in_.NextMember(false, name)) {
      out_.NextField(name);
      if (!AddNext()) return false;
    }
    if (member == Member::kNoMore) out_.CloseObject();
    return member == Member::kNoMore;
  }

  bool AddWrapped(std::string_view wrapper) {
    Token token;
    if (!in_.Read(token)) return false;
    if (wrapper == "$date") return AddDate(token);
    if (token.kind != kJsonString) return false;
    if (wrapper == "$numberDouble") return Add(token.text, TypeKind::kDouble);
    if (wrapper == "$numberInt" || wrapper == "$numberLong") return Add(token.text, TypeKind::kLong);
    // A decimal that no DECIMAL holds keeps its text.
    const std::optional<NumberText> number = wrapper == "$oid" ? std::nullopt : NumberText::Parse(token.text);
    if (number && !number->has_exponent && token.text.size() <= kMaxDecimalPrecision)
      return Add(token.text, DataType::Decimal(kMaxDecimalPrecision, static_cast<int>(number->fraction.size())));
    out_.AddString(token.text);
    return true;
  }

  // Text, milliseconds, or those in a $numberLong.
  bool AddDate(Token token) {
    if (token.kind == kJsonString) return Add(token.text, TypeKind::kTimestamp);
    if (token.IsObject() &&
        !in_.EachField([&](std::string_view) { return in_.Read(token) && token.kind == kJsonString; }))
      return false;
    const Parsed<Value> millis = CastText(token.text, TypeKind::kLong, {});
    if (!millis) return false;
    int64_t micros = 0;
    const bool is_too_far = __builtin_mul_overflow(millis->integer(), 1000, &micros);
    out_.Add(is_too_far ? *millis : micros, is_too_far ? TypeKind::kLong : TypeKind::kTimestamp);
    return true;
  }

  JsonOptions options_;
  JsonCursor in_{options_};
  VariantBuilder out_;
};

}  // namespace

Result<std::string> MongoToVariant(std::string_view json) {
  thread_local MongoWalker walker;
  return walker.Convert(json);
}

}  // namespace lakeload
