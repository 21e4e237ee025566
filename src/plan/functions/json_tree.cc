#include "plan/functions/json_tree.h"

#include <cmath>

#include "base/text.h"
#include "plan/functions/json_cursor.h"
#include "types/text/number_text.h"

namespace lakeload {
namespace {

using enum JsonNode::Kind;

// Nothing if it is no value.
std::optional<JsonNode::Kind> KindOfWord(std::string_view word) {
  if (word == "null") return kNull;
  if (word == "true" || word == "false") return kBoolean;
  if (word == "NaN" || word == "Infinity" || word == "-Infinity") return kReal;
  const std::optional<NumberText> number = NumberText::Parse(word);
  if (!number || word[0] == '+' || number->whole.empty() || (number->has_point && number->fraction.empty()) ||
      (number->whole.size() > 1 && number->whole[0] == '0'))
    return std::nullopt;
  return number->has_point || number->has_exponent ? kReal : kInteger;
}

}  // namespace

bool JsonNode::Read(SparkJsonCursor& in, int depth) {
  children.clear();
  std::string scratch;
  const auto read_child = [&](std::string_view name = {}) {
    JsonNode& child = children.emplace_back();
    child.key = name;
    return child.Read(in, depth + 1);
  };
  kind = in.Peek() == '[' ? kArray : in.Peek() == '{' ? kObject : kString;
  if (kind == kArray) return in.EachElement(depth, read_child);
  if (kind == kObject) return in.EachMember(depth, scratch, read_child);
  if (in.AtString()) {
    std::string_view value;
    const bool is_closed = in.ReadString(value, scratch);
    text = value;
    return is_closed;
  }
  text = in.TakeWord();
  const std::optional<Kind> word = KindOfWord(text);
  kind = word.value_or(kNull);
  return word.has_value();
}

std::optional<JsonNode> JsonNode::Parse(std::string_view text) {
  SparkJsonCursor in(text);
  JsonNode node;
  if (!node.Read(in, 0)) return std::nullopt;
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
