#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"
#include "plan/functions/characters.h"
#include "plan/functions/definition.h"

namespace lakeload {
namespace {

using enum TypeKind;

// Text that is counted in characters, or in bytes if it is BINARY.
class Characters {
 public:
  explicit Characters(std::string_view text, bool is_binary = false)
      : text_(text), bytewise_(is_binary || IsAscii(text)) {}
  Characters(In row, size_t index) : Characters(row.Text(index), row.type(index).Is(kBinary)) {}

  [[nodiscard]] int64_t Count() const {
    return static_cast<int64_t>(bytewise_ ? text_.size() : CountCodePoints(text_));
  }

  /// The offset of the character `index`, kept within the text.
  [[nodiscard]] size_t Offset(int64_t index) const {
    if (bytewise_) return static_cast<size_t>(std::clamp<int64_t>(index, 0, std::ssize(text_)));
    size_t offset = 0;
    for (; index > 0 && offset < text_.size(); --index) offset += FirstCharacter(text_.substr(offset)).size();
    return offset;
  }

  /// As SQL counts: from 1, or back from -1.
  [[nodiscard]] std::string_view Substring(int64_t position, int64_t length) const {
    const int64_t first = position > 0 ? position - 1 : position < 0 ? Count() + position : 0;
    const size_t start = Offset(first);
    return text_.substr(start, std::max(Offset(first + length), start) - start);
  }

 private:
  std::string_view text_;
  bool bytewise_;
};

std::vector<std::string_view> EachCharacter(std::string_view text) {
  std::vector<std::string_view> characters;
  for (; !text.empty(); text.remove_prefix(characters.back().size())) characters.push_back(FirstCharacter(text));
  return characters;
}

template <bool kUpper>
std::string_view ChangeCase(In row) {
  const std::string_view text = row.Text(0);
  std::string& out = row.Scratch();
  if (!IsAscii(text)) return out = kUpper ? ToUpper(text) : ToLower(text);
  out.resize_and_overwrite(text.size(), [&](char* bytes, size_t size) {
    for (size_t i = 0; i < size; ++i)
      bytes[i] = static_cast<char>(text[i] ^ (static_cast<uint8_t>(text[i] - (kUpper ? 'a' : 'A')) < 26 ? 0x20 : 0));
    return size;
  });
  return out;
}

std::string InitCap(In row) {
  std::vector<std::string> words;
  for (const std::string_view word : Split(row.Text(0), ' ')) {
    const std::string lower = ToLower(word);
    const std::string_view first = FirstCharacter(lower);
    const std::string upper = ToUpper(first);
    const std::string_view capital = FirstCharacter(upper);
    words.push_back(std::string(capital) + ToLower(upper.substr(capital.size())) + lower.substr(first.size()));
  }
  return Join(words, " ");
}

std::string_view TrimEnds(std::string_view text, std::string_view set, bool left, bool right) {
  const auto is_trimmed = [&](std::string_view character) {
    return set.size() == 1 ? character[0] == set[0] : set.contains(character);
  };
  while (left && !text.empty() && is_trimmed(FirstCharacter(text))) text.remove_prefix(FirstCharacter(text).size());
  while (right && !text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && IsUtf8Continuation(text[last])) --last;
    if (!is_trimmed(text.substr(last))) break;
    text = text.substr(0, last);
  }
  return text;
}

// With two arguments, the characters to trim come first.
template <bool kLeft, bool kRight>
std::string_view TrimSides(In row) {
  return TrimEnds(row.Text(row.size() - 1), row.size() == 2 ? row.Text(0) : " ", kLeft, kRight);
}

Result<std::string_view> Repeat(In row, std::string_view text, int64_t count) {
  if (count * std::ssize(text) > kMostBuiltBytes) return TooLarge();
  std::string& out = row.Scratch();
  for (; count > 0 && !text.empty(); --count) out += text;
  return out;
}

template <bool kLeft>
Result<std::string> Pad(In row) {
  const Characters text(row, 0);
  const std::string_view pad = row.TextOr(2, " ");
  const int64_t missing = row.Int(1) - text.Count();
  if (missing <= 0 || pad.empty()) return std::string(text.Substring(1, row.Int(1)));
  const std::string_view repeated = TRY(Repeat(row, pad, (missing / Characters(pad).Count()) + 1));
  std::string out(Characters(repeated).Substring(1, missing));
  return out.insert(kLeft ? out.size() : 0, row.Text(0));
}

Result<TypedExpr> BindConcat(Call& call) {
  const auto has = [&](TypeKind kind) { return [kind](const TypedExpr& arg) { return arg.type.Is(kind); }; };
  if (std::ranges::any_of(call.args, has(kArray))) {
    return Computed(call, TRY(Unify(call)), [](In row) {
      Value::Items items;
      for (size_t i = 0; i < row.size(); ++i) items.append_range(row.Items(i));
      return items;
    });
  }
  const bool is_binary = !call.args.empty() && std::ranges::all_of(call.args, has(kBinary));
  for (size_t i = 0; i < call.args.size() && !is_binary; ++i) TRY(Coerce(call, i, "string"));
  return Computed(call, is_binary ? kBinary : kString, [](In row) -> std::string_view {
    std::string& out = row.Scratch();
    for (size_t i = 0; i < row.size(); ++i) out += row.Text(i);
    return out;
  });
}

std::optional<std::string_view> ConcatWith(In row) {
  if (row.IsNull(0)) return std::nullopt;
  std::string& out = row.Scratch();
  std::string_view separator;
  const auto add = [&](std::string_view text) { out.append(std::exchange(separator, row.Text(0))).append(text); };
  for (size_t i = 1; i < row.size(); ++i) {
    if (row.IsNull(i)) continue;
    if (!row.type(i).Is(kArray)) {
      add(row.Text(i));
      continue;
    }
    for (const Value& item : row.Items(i)) {
      if (!item.is_null()) add(item.text());
    }
  }
  return out;
}

Result<TypedExpr> BindConcatWith(Call& call) {
  for (size_t i = 1; i < call.args.size(); ++i)
    TRY(Coerce(call, i, call.args[i].type.Is(kArray) ? "array<string>" : "string"));
  return Computed(call, kString, ConcatWith, kTakesNulls);
}

Result<TypedExpr> BindReverse(Call& call) {
  if (call.args[0].type.Is(kArray)) {
    return Computed(call, call.args[0].type, [](In row) {
      const Value::Items items = row.Items(0);
      return Value::Items(items.rbegin(), items.rend());
    });
  }
  TRY(Coerce(call, 0, "string"));
  return Computed(call, kString, [](In row) {
    std::vector<std::string_view> characters = EachCharacter(row.Text(0));
    std::string out;
    for (; !characters.empty(); characters.pop_back()) out += characters.back();
    return out;
  });
}

std::string Translate(In row) {
  const std::vector<std::string_view> from = EachCharacter(row.Text(1));
  const std::vector<std::string_view> to = EachCharacter(row.Text(2));
  std::string out;
  for (const std::string_view character : EachCharacter(row.Text(0))) {
    const auto index = static_cast<size_t>(std::ranges::find(from, character) - from.begin());
    out += index == from.size() ? character : index < to.size() ? to[index] : "";
  }
  return out;
}

std::string Overlay(In row) {
  const Characters text(row, 0);
  const int64_t length = row.IntOr(3, -1) >= 0 ? row.Int(3) : Characters(row, 1).Count();
  return std::string(text.Substring(1, row.Int(2) - 1))
      .append(row.Text(1))
      .append(text.Substring(row.Int(2) + length, INT32_MAX));
}

int64_t Locate(std::string_view text, std::string_view part, int64_t start) {
  if (start < 1) return 0;
  if (part.empty()) return 1;
  const size_t found = text.find(part, Characters(text).Offset(start - 1));
  return found == std::string_view::npos ? 0 : Characters(text.substr(0, found)).Count() + 1;
}

std::optional<int64_t> LocateFrom(In row) {
  if (row.size() == 3 && row.IsNull(2)) return 0;
  if (row.IsNull(0) || row.IsNull(1)) return std::nullopt;
  return Locate(row.Text(1), row.Text(0), row.IntOr(2, 1));
}

std::string_view SubstringIndex(In row) {
  const std::string_view text = row.Text(0);
  const std::string_view delimiter = row.Text(1);
  const int64_t count = row.Int(2);
  if (delimiter.empty() || count == 0) return "";
  size_t at = std::string_view::npos;
  for (int64_t i = 0; i < std::abs(count); ++i) {
    if (count < 0 && at == 0) return text;
    at = count > 0 ? text.find(delimiter, at + 1) : text.rfind(delimiter, at - 1);
    if (at == std::string_view::npos) return text;
  }
  return count > 0 ? text.substr(0, at) : text.substr(at + delimiter.size());
}

Result<std::string_view> SplitPart(In row) {
  const std::string_view delimiter = row.Text(1);
  if (row.Int(2) == 0)
    return Fail({"INVALID_INDEX_OF_ZERO", ErrorKind::kMisuse}, "split_part counts from 1, or back from -1.");
  std::vector<std::string_view> parts = {row.Text(0)};
  while (!delimiter.empty() && parts.back().contains(delimiter)) {
    const std::string_view rest = parts.back();
    parts.back() = rest.substr(0, rest.find(delimiter));
    parts.push_back(rest.substr(parts.back().size() + delimiter.size()));
  }
  const int64_t index = row.Int(2) > 0 ? row.Int(2) - 1 : std::ssize(parts) + row.Int(2);
  return index >= 0 && index < std::ssize(parts) ? parts[index] : "";
}

std::string Character(In row) {
  std::string out;
  if (row.Int(0) >= 0) AppendUtf8(static_cast<char32_t>(row.Int(0) & 0xFF), out);
  return out;
}

int64_t Levenshtein(In row) {
  const std::vector<std::string_view> to = EachCharacter(row.Text(1));
  std::vector<int64_t> costs(to.size() + 1);
  std::ranges::iota(costs, 0);
  for (const std::string_view character : EachCharacter(row.Text(0))) {
    int64_t diagonal = costs[0]++;
    for (size_t j = 0; j < to.size(); ++j)
      diagonal = std::exchange(costs[j + 1],
                               std::min({costs[j] + 1, costs[j + 1] + 1, diagonal + (character == to[j] ? 0 : 1)}));
  }
  return costs.back() > row.IntOr(2, INT32_MAX) ? -1 : costs.back();
}

std::string Soundex(In row) {
  // For A to Z. A vowel, 0, parts equal codes, and H and W, 7, do not.
  constexpr std::string_view kCodes = "01230127022455012623017202";
  const std::string_view text = row.Text(0);
  if (text.empty() || !IsAsciiLetter(text[0])) return std::string(text);
  std::string out = ToUpper(text.substr(0, 1));
  char last = kCodes[out[0] - 'A'];
  for (const char letter : text.substr(1)) {
    const char code = IsAsciiLetter(letter) ? kCodes[(letter | 0x20) - 'a'] : '0';
    if (code != '7' && std::exchange(last, code) != code && code != '0') out += code;
  }
  out.resize(4, '0');
  return out;
}

int64_t FindInSet(In row) {
  const std::vector<std::string_view> set = Split(row.Text(1), ',');
  const auto found = std::ranges::find(set, row.Text(0));
  return found == set.end() ? 0 : found - set.begin() + 1;
}

Result<Value> Elt(In row) {
  if (row.IsNull(0)) return Value();
  if (row.Int(0) >= 1 && std::cmp_less(row.Int(0), row.size())) return row[row.Int(0)];
  return Fail("INVALID_ARRAY_INDEX", "elt has {} values, so there is none at {}.", row.size() - 1, row.Int(0));
}

std::optional<std::string> Mask(In row) {
  static constexpr auto kUsual = std::to_array<std::string_view>({"X", "x", "n"});
  if (row.IsNull(0)) return std::nullopt;
  std::string out;
  for (const std::string_view character : EachCharacter(row.Text(0))) {
    const size_t group = ToLower(character) != character   ? 1
                         : ToUpper(character) != character ? 2
                         : IsDigit(character[0])           ? 3
                                                           : 4;
    const bool keeps = group < row.size() ? row.IsNull(group) : group == 4;
    out += keeps ? character : group < row.size() ? row.Text(group) : kUsual.at(group - 1);
  }
  return out;
}

bool PassesLuhn(In row) {
  const std::string_view digits = row.Text(0);
  int64_t sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const int weighted = (digits[i] - '0') * ((digits.size() - i) % 2 == 0 ? 2 : 1);
    sum += (weighted / 10) + (weighted % 10);
  }
  return !digits.empty() && std::ranges::all_of(digits, IsDigit) && sum % 10 == 0;
}

constexpr auto kFunctions = std::to_array<Function>({
    {"upper ucase", "string -> string", Each<ChangeCase<true>>()},
    {"lower lcase", "string -> string", Each<ChangeCase<false>>()},
    {"initcap", "string -> string", Each<InitCap>()},
    {"length len char_length character_length", "text -> int", [](In row) { return Characters(row, 0).Count(); }},
    {"octet_length", "text -> int", [](In row) { return std::ssize(row.Text(0)); }},
    {"bit_length", "text -> int", [](In row) { return std::ssize(row.Text(0)) * 8; }},
    {"concat", "any*", BindConcat},
    {"concat_ws", "string any*", BindConcatWith},
    {"substring substr", "text int int? -> same",
     [](In row) { return Characters(row, 0).Substring(row.Int(1), row.IntOr(2, INT32_MAX)); }},
    {"left", "text int -> same", [](In row) { return Characters(row, 0).Substring(1, row.Int(1)); }},
    {"right", "string int -> same", [](In row) { return Characters(row, 0).Substring(-row.Int(1), row.Int(1)); }},
    {"trim", "string string? -> string", Each<TrimSides<true, true>>()},
    {"ltrim", "string string? -> string", Each<TrimSides<true, false>>()},
    {"rtrim", "string string? -> string", Each<TrimSides<false, true>>()},
    {"btrim", "string string? -> string", [](In row) { return TrimEnds(row.Text(0), row.TextOr(1, " "), true, true); }},
    {"lpad", "string int string? -> string", Each<Pad<true>>()},
    {"rpad", "string int string? -> string", Each<Pad<false>>()},
    {"repeat", "string int -> string", [](In row) { return Repeat(row, row.Text(0), row.Int(1)); }},
    {"space", "int -> string", [](In row) { return Repeat(row, " ", row.Int(0)); }},
    {"reverse", "any", BindReverse},
    {"replace", "string string string? -> string",
     [](In row) {
       return row.Text(1).empty() ? std::string(row.Text(0)) : ReplaceAll(row.Text(0), row.Text(1), row.TextOr(2, ""));
     }},
    {"translate", "string string string -> string", Each<Translate>()},
    {"overlay", "string string int int? -> string", Each<Overlay>()},
    {"instr", "string string -> int", [](In row) { return Locate(row.Text(0), row.Text(1), 1); }},
    {"locate position", "string string int? -> int", Each<LocateFrom>(), kTakesNulls},
    {"contains", "text text -> boolean", [](In row) { return row.Text(0).contains(row.Text(1)); }},
    {"startswith", "text text -> boolean", [](In row) { return row.Text(0).starts_with(row.Text(1)); }},
    {"endswith", "text text -> boolean", [](In row) { return row.Text(0).ends_with(row.Text(1)); }},
    {"substring_index", "string string int -> string", Each<SubstringIndex>()},
    {"split_part", "string string int -> string", Each<SplitPart>()},
    {"ascii", "string -> int", [](In row) { return static_cast<int>(FirstCodePoint(row.Text(0))); }},
    {"chr char", "bigint -> string", Each<Character>()},
    {"levenshtein", "string string int? -> int", Each<Levenshtein>()},
    {"soundex", "string -> string", Each<Soundex>()},
    {"find_in_set", "string string -> int", Each<FindInSet>()},
    {"elt", "int string string* -> string", Each<Elt>(), kTakesNulls},
    {"mask", "string constant? constant? constant? constant? -> string", Each<Mask>(), kTakesNulls},
    {"luhn_check", "string -> boolean", Each<PassesLuhn>()},
});

}  // namespace

Functions StringFunctions() { return kFunctions; }

}  // namespace lakeload
