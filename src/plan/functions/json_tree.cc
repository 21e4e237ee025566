#include "plan/functions/json_tree.h"

#include <cmath>

#include "base/text.h"
#include "types/text/number_text.h"

namespace lakeload {

using enum JsonNode::Kind;

bool JsonNode::Read(JsonCursor& in, const JsonCursor::Token& token) {
  children.clear();
  const auto read_child = [&](std::string_view name = {}) {
    JsonNode& child = children.emplace_back();
    child.key = name;
    JsonCursor::Token next;
    return in.Read(next) && child.Read(in, next);
  };
  text = token.kind == kJsonNested ? "" : token.text;
  switch (token.kind) {
    case kJsonNested:
      kind = token.IsObject() ? kObject : kArray;
      return kind == kObject ? in.EachField(read_child) : in.EachElement(read_child);
    case kJsonString: kind = kString; break;
    case kJsonTruth: kind = kBoolean; break;
    case kJsonNumber: kind = text.find_first_not_of("-0123456789") == std::string::npos ? kInteger : kReal; break;
    default: kind = kNull;
  }
  return true;
}

std::optional<JsonNode> JsonNode::Parse(std::string_view text) {
  JsonCursor in = JsonCursor::Lenient();
  in.StartOnCopy(text);
  JsonCursor::Token token;
  JsonNode node;
  if (!in.Read(token) || !node.Read(in, token)) return std::nullopt;
  // Any text may follow the value, but `1st` and `nullable` are no values.
  const char after = *in.position();
  if (node.kind < kString && (IsAsciiLetter(after) || IsDigit(after) || std::string_view("+-.").contains(after)))
    return std::nullopt;
  return node;
}

void JsonNode::AppendTo(std::string& out, bool as_doubles) const {
  if (kind == kString) return AppendJsonString(text, out);
  if (kind < kArray) {
    out += kind == kReal && as_doubles && IsDigit(text.back()) ? RealToText(NearestReal(text, TypeKind::kDouble), false)
                                                               : text;
    return;
  }
  out += kind == kArray ? '[' : '{';
  for (const JsonNode& child : children) {
    if (&child != children.data()) out += ',';
    if (kind == kObject) {
      AppendJsonString(child.key, out);
      out += ':';
    }
    child.AppendTo(out, as_doubles);
  }
  out += kind == kArray ? ']' : '}';
}

std::string JsonNode::ToText(bool as_doubles) const {
  if (kind == kString) return text;
  std::string out;
  AppendTo(out, as_doubles);
  return out;
}

}  // namespace lakeload
