// LIKE, regular expressions and URLs.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "plan/functions/characters.h"
#include "plan/functions/definition.h"
#include "plan/functions/java_regex.h"
#include "types/text/text_cursor.h"

namespace lakeload {
namespace {

using enum TypeKind;

Status CheckLikePattern(std::string_view pattern, std::string_view escape) {
  if (escape.empty() || FirstCharacter(escape) != escape)
    return Fail("INVALID_ESCAPE_CHAR", "ESCAPE needs one character.");
  for (size_t at = pattern.find(escape); at != std::string_view::npos; at = pattern.find(escape, at + 1)) {
    at += escape.size();
    const std::string_view next = FirstCharacter(pattern.substr(at));
    if (next == "%" || next == "_" || next == escape) continue;
    return Fail(
        {next.empty() ? "INVALID_FORMAT.ESC_AT_THE_END" : "INVALID_FORMAT.ESC_IN_THE_MIDDLE", ErrorKind::kMisuse},
        "In the pattern {}, the escape character may stand only before %, _ and itself.", Quoted(pattern));
  }
  return {};
}

// After a mismatch, the last % takes one more character.
Result<bool> IsLike(std::string_view text, std::string_view pattern, std::string_view escape) {
  TRY(CheckLikePattern(pattern, escape));
  std::optional<std::string_view> after_percent;
  std::string_view retry;
  while (!text.empty() || !pattern.empty()) {
    const bool escaped = pattern.starts_with(escape);
    if (escaped) pattern.remove_prefix(escape.size());
    const std::string_view wanted = FirstCharacter(pattern);
    pattern.remove_prefix(wanted.size());
    if (wanted == "%" && !escaped) {
      if (pattern.empty()) return true;
      after_percent = pattern;
      retry = text;
    } else if (!text.empty() && !wanted.empty() && ((wanted == "_" && !escaped) || text.starts_with(wanted))) {
      text.remove_prefix(FirstCharacter(text).size());
    } else {
      if (!after_percent || retry.empty()) return false;
      retry.remove_prefix(FirstCharacter(retry).size());
      text = retry;
      pattern = *after_percent;
    }
  }
  return true;
}

Result<TypedExpr> BindLikeList(Call& call) {
  TypedExprs tests = {Constant(call.name.ends_with("all"), kBoolean)};
  for (size_t i = 1; i < call.args.size(); ++i)
    tests.push_back(TRY(Apply(call, call.name.substr(0, call.name.find(' ')), {call.args[0], call.args[i]})));
  return Apply(call, call.name.ends_with("all") ? "and" : "or", std::move(tests));
}

Result<JavaRegex*> Search(std::string_view text, std::string_view pattern, size_t groups) {
  JavaRegex* regex = TRY(Compiled(pattern, JavaRegex::Compile));
  regex->Start(text, groups);
  return regex;
}

Result<std::string_view> GroupOf(const JavaRegex& regex, int64_t group) {
  if (group >= 0 && std::cmp_less_equal(group, regex.groups())) return regex.Group(group);
  return Fail("INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
              "The regular expression has {} groups, so there is no group {}. Group 0 is the whole match.",
              regex.groups(), group);
}

Result<std::string_view> Extract(In row) {
  JavaRegex& regex = *TRY(Search(row.Text(0), row.Text(1), row.IntOr(2, 1) + 1));
  return TRY(regex.Next()) ? GroupOf(regex, row.IntOr(2, 1)) : "";
}

Result<Value::Items> ExtractAll(In row) {
  JavaRegex& regex = *TRY(Search(row.Text(0), row.Text(1), row.IntOr(2, 1) + 1));
  Value::Items items;
  while (TRY(regex.Next())) items.emplace_back(TRY(GroupOf(regex, row.IntOr(2, 1))));
  return items;
}

// `$1` and `${name}` stand for groups, and a backslash keeps the next character as it is.
bool AppendReplacement(JavaRegex& regex, std::string_view replacement, std::string& out) {
  for (TextCursor rest(replacement); !rest.AtEnd();) {
    out += rest.TakeWhile([](char c) { return c != '$' && c != '\\'; });
    if (rest.Skip('\\')) {
      if (rest.AtEnd()) return false;
      out += rest.TakeWhile([](char) { return true; }, 1);
    } else if (rest.Skip('$')) {
      std::optional<size_t> group;
      if (rest.Skip('{')) {
        group = regex.GroupNamed(rest.TakeWhile([](char c) { return c != '}'; }));
        if (!rest.Skip('}')) return false;
      } else {
        for (; IsDigit(rest.Peek()); rest.Skip(rest.Peek())) {
          const size_t longer = (group.value_or(0) * 10) + (rest.Peek() - '0');
          if (longer > regex.groups()) break;
          group = longer;
        }
      }
      if (!group) return false;
      out += regex.Group(*group);
    }
  }
  return true;
}

Result<std::string_view> Replace(In row) {
  std::string_view rest = row.Text(0);
  std::string& out = row.Scratch();
  for (int64_t position = row.IntOr(3, 1); position > 1; --position) {
    out += FirstCharacter(rest);
    rest.remove_prefix(FirstCharacter(rest).size());
    if (rest.empty()) return out;
  }
  JavaRegex& regex = *TRY(Search(rest, row.Text(1), row.Text(2).contains('$') ? SIZE_MAX : 1));
  while (TRY(regex.Next())) {
    out += std::string_view(rest.begin(), regex.Group(0).begin());
    rest = {regex.Group(0).end(), rest.end()};
    if (AppendReplacement(regex, row.Text(2), out)) continue;
    return Fail("INVALID_REGEXP_REPLACE",
                "In the replacement {}, $ must name a group of the pattern. For $ or \\ itself, put \\ before it.",
                Quoted(row.Text(2)));
  }
  return out += rest;
}

Result<TypedExpr> BindReplace(Call& call) {
  if (call.args.size() == 4 && TRY(ConstantArgument(call, 3)) < Value(1) && !call.args[3].value.is_null())
    return Fail("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "The position of regexp_replace must be at least 1.");
  return Computed(call, kString, Replace);
}

Result<int64_t> CountMatches(In row) {
  JavaRegex& regex = *TRY(Search(row.Text(0), row.Text(1), 1));
  int64_t count = 0;
  while (TRY(regex.Next())) ++count;
  return count;
}

Result<int64_t> MatchPosition(In row) {
  JavaRegex& regex = *TRY(Search(row.Text(0), row.Text(1), 1));
  return TRY(regex.Next()) ? static_cast<int64_t>(CountCodePoints({row.Text(0).begin(), regex.Group(0).begin()})) + 1
                           : 0;
}

Result<Value> FirstMatch(In row) {
  JavaRegex& regex = *TRY(Search(row.Text(0), row.Text(1), 1));
  return TRY(regex.Next()) && !regex.Group(0).empty() ? Value(regex.Group(0)) : Value();
}

Result<Value::Items> SplitBy(std::string_view text, std::string_view pattern, int64_t limit) {
  JavaRegex& regex = *TRY(Search(text, pattern, 1));
  Value::Items parts;
  std::string_view rest = text;
  while (std::ssize(parts) + 1 != limit && TRY(regex.Next())) {
    const std::string_view match = regex.Group(0);
    if (match.end() == text.begin() || (pattern.empty() && match.end() == text.end())) continue;
    parts.emplace_back(std::string_view(rest.begin(), match.begin()));
    rest = {match.end(), rest.end()};
  }
  parts.emplace_back(rest);
  return parts;
}

Result<Value> TextToMap(In row) {
  Value::Items items;
  for (const Value& entry : TRY(SplitBy(row.Text(0), row.TextOr(1, ","), -1))) {
    Value::Items pair = TRY(SplitBy(entry.text(), row.TextOr(2, ":"), 2));
    pair.resize(2);
    items.append_range(pair);
  }
  return MakeMap(std::move(items), row);
}

Result<Value> ParseUrl(In row) {
  static constexpr auto kParts =
      std::to_array<std::string_view>({"PROTOCOL", "AUTHORITY", "USERINFO", "HOST", "FILE", "PATH", "QUERY", "REF"});
  const std::string_view url = row.Text(0);
  if (TRY(TRY(Search(url, R"([\x00-\x20"<>\\^`{|}]|%(?![0-9a-fA-F]{2}))", 0))->Next()))
    return Fail("INVALID_URL", "{} is not a valid URL. Use try_parse_url to get NULL instead.", Quoted(url));
  JavaRegex& regex = *TRY(Search(
      url,
      R"(^(?:([a-zA-Z][\w+.-]*):)?(?://((?:([^/?#@]*)@)?(\[[^\]]*\]|[^/?#:]*)[^/?#]*))?(([^?#]*)(?:\?([^#]*))?)(?:#(.*))?)",
      SIZE_MAX));
  const auto* part = std::ranges::find(kParts, row.Text(1));
  if (part == kParts.end() || !TRY(regex.Next())) return Value();
  const std::string_view text = regex.Group(part - kParts.begin() + 1);
  if (text.begin() == nullptr || (text.empty() && part < &kParts[4])) return Value();
  if (row.size() == 2) return text;
  for (const std::string_view pair : Split(text, '&')) {
    if (*part == "QUERY" && pair.starts_with(std::string(row.Text(2)) + "="))
      return pair.substr(row.Text(2).size() + 1);
  }
  return Value();
}

constexpr auto kFunctions = std::to_array<Function>({
    {"like", "string string constant? -> boolean",
     [](In row) { return IsLike(row.Text(0), row.Text(1), row.TextOr(2, "\\")); }},
    {"ilike", "string string constant? -> boolean",
     [](In row) { return IsLike(ToLower(row.Text(0)), ToLower(row.Text(1)), row.TextOr(2, "\\")); }},
    {"like-any like-all ilike-any ilike-all", "string string string*", BindLikeList},
    {"rlike regexp regexp_like", "string string -> boolean",
     [](In row) { return Search(row.Text(0), row.Text(1), 0).and_then(&JavaRegex::Next); }},
    {"regexp_extract", "string string int? -> string", Each<Extract>()},
    {"regexp_extract_all", "string string int? -> array<string>", Each<ExtractAll>()},
    {"regexp_replace", "string string string int?", BindReplace},
    {"regexp_count", "string string -> int", Each<CountMatches>()},
    {"regexp_instr", "string string -> int", Each<MatchPosition>()},
    {"regexp_substr", "string string -> string", Each<FirstMatch>()},
    {"split", "string string int? -> array<string>",
     [](In row) { return SplitBy(row.Text(0), row.Text(1), row.IntOr(2, -1)); }},
    {"str_to_map", "string string? string? -> map<string,string>", Each<TextToMap>()},
    {"parse_url try_parse_url", "string string string? -> string", Each<ParseUrl>()},
});

}  // namespace

Functions PatternFunctions() { return kFunctions; }

}  // namespace lakeload
