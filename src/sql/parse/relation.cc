#include <algorithm>
#include <array>
#include <utility>

#include "sql/parse/grammar.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

constexpr auto kJoinPhrases = std::to_array<std::pair<std::string_view, JoinKind>>({
    {"INNER JOIN", JoinKind::kInner},
    {"CROSS JOIN", JoinKind::kCross},
    {"LEFT JOIN", JoinKind::kLeft},
    {"LEFT OUTER JOIN", JoinKind::kLeft},
    {"RIGHT JOIN", JoinKind::kRight},
    {"RIGHT OUTER JOIN", JoinKind::kRight},
    {"FULL JOIN", JoinKind::kFull},
    {"FULL OUTER JOIN", JoinKind::kFull},
    {"SEMI JOIN", JoinKind::kSemi},
    {"LEFT SEMI JOIN", JoinKind::kSemi},
    {"ANTI JOIN", JoinKind::kAnti},
    {"LEFT ANTI JOIN", JoinKind::kAnti},
});

std::optional<JoinKind> AcceptJoin(TokenCursor& in) {
  if (in.Accept("JOIN")) return JoinKind::kInner;
  for (const auto& [phrase, kind] : kJoinPhrases) {
    if (in.AcceptUnlisted(phrase)) return kind;
  }
  return std::nullopt;
}

// After the `@` of `t@v12` or `t@20261024083000000`.
Status ParseVersionSuffix(TokenCursor& in, Relation::Table& table) {
  const std::string text = ToLower(in.PeekText());
  const auto are_digits = [](std::string_view digits) {
    return !digits.empty() && std::ranges::all_of(digits, IsDigit);
  };
  if (text.starts_with('v') && text.size() < 20 && are_digits(text.substr(1))) {
    table.version = MakeLiteral(int64_t{std::stoll(text.substr(1))}, TypeKind::kLong, in.Take().span);
  } else if (text.size() == 17 && are_digits(text)) {
    const std::string time = Format("{}-{}-{} {}:{}:{}.{}", text.substr(0, 4), text.substr(4, 2), text.substr(6, 2),
                                    text.substr(8, 2), text.substr(10, 2), text.substr(12, 2), text.substr(14));
    table.timestamp = MakeLiteral({time, in.Take().span});
  } else {
    return in.Unexpected("a version such as v12, or a time as yyyyMMddHHmmssSSS");
  }
  return {};
}

Status ParseRelationForm(TokenCursor& in, Relation& relation) {
  const uint32_t mark = in.Mark();
  if (in.PeekIs(0, {"("}) && (AtQuery(in, 1) || in.PeekIs(1, {"DESCRIBE", "DESC"}))) {
    relation.form = Relation::Subquery{TRY(ParseSubquery(in)).query};
  } else if (in.AcceptUnlisted("(")) {
    relation = TRY(ParseFrom(in));
    TRY(in.Expect(")"));
  } else if (in.AcceptUnlisted("VALUES")) {
    auto query = std::make_shared<Query>();
    query->body = TRY(ParseValues(in));
    query->span = in.SpanFrom(mark);
    relation.form = Relation::Subquery{std::move(query)};
  } else {
    QualifiedName name = TRY(in.DottedName());
    if (in.PeekIs(0, {"("})) {
      relation.form = Relation::Function{TRY(ParseCall(in, name))};
    } else {
      TRY(ParseTimeTravel(in, relation.form.emplace<Relation::Table>(std::move(name))));
    }
  }
  return {};
}

// A table may be called `stream`: then an alias, or nothing, follows.
bool AtStream(TokenCursor& in) { return in.PeekIs(0, {"STREAM"}) && (in.PeekIs(1, {"("}) || in.AtAlias(1)); }

Status ParseStream(TokenCursor& in, Relation& relation) {
  in.Take();
  TRY(ParseRelationForm(in, relation));
  relation.streams = true;
  if (!std::holds_alternative<Relation::Table>(relation.form) &&
      !std::holds_alternative<Relation::Function>(relation.form))
    return in.Unexpected("only a table or a table function after STREAM");
  if (!std::holds_alternative<Relation::Table>(relation.form) || !in.AcceptUnlisted("WITH (")) return {};
  do {
    if (in.PeekIs(1, {",", ")"})) {
      const Identifier flag = TRY(in.Name());
      relation.stream_options.push_back({{flag.text, flag.span}, {"true", flag.span}});
    } else {
      SqlOption option = TRY(ParseSqlOption(in));
      relation.stream_options.emplace_back(std::move(option.key), std::move(option.value));
    }
  } while (in.Accept(","));
  return in.Expect(")");
}

// These words may also be aliases, so what follows them decides.
bool AtClause(const TokenCursor& in) {
  return (in.PeekIs(0, {"WATERMARK"}) && in.AtAlias(1) && !in.PeekIs(1, {"KEYS", "WATERMARK"})) ||
         (in.PeekIs(0, {"DROP"}) && in.PeekIs(1, {"DUPLICATES"})) || (in.PeekIs(0, {"KEYS"}) && in.PeekIs(1, {"("})) ||
         (in.PeekIs(0, {"WITH"}) && in.PeekIs(1, {"VERSION"}));
}

Status ParseStateClauses(TokenCursor& in, Relation& relation) {
  if (AtClause(in) && in.AcceptUnlisted("WATERMARK")) {
    Relation::Watermark watermark{TRY(ParseExpr(in))};
    if (in.Accept("AS")) watermark.name = TRY(in.Name());
    TRY(in.Expect("DELAY OF"));
    if (!AtInterval(in)) return in.Unexpected("an interval such as INTERVAL 10 MINUTES");
    const Expr delay = TRY(ParseInterval(in));
    watermark.delay_micros = delay.value.integer();
    if (!delay.type.Is(TypeKind::kDayTimeInterval) || watermark.delay_micros < 0 ||
        watermark.delay_micros > 100'000 * kMicrosPerDay)
      return in.source().FailAt(delay.span, "INVALID_WATERMARK_DELAY",
                                "The delay is in days or smaller units, and not negative.");
    relation.watermark = std::move(watermark);
  }
  if (in.AcceptUnlisted("DROP DUPLICATES")) {
    Relation::Deduplication& deduplication = relation.deduplication.emplace(Relation::Deduplication());
    if (in.PeekIs(0, {"("})) deduplication.keys = TRY(in.NameList());
    deduplication.is_within_watermark = in.Accept("WITHIN WATERMARK");
  }
  return {};
}

Status ParseAliasedRelation(TokenCursor& in, Relation& relation) {
  const uint32_t mark = in.Mark();
  relation.lateral = in.AcceptUnlisted("LATERAL");
  TRY(AtStream(in) ? ParseStream(in, relation) : ParseRelationForm(in, relation));
  if (const auto* function = std::get_if<Relation::Function>(&relation.form))
    relation.streams |= function->call.name == "cloud_files";
  TRY(ParseStateClauses(in, relation));
  if (std::optional<Identifier> alias = AtClause(in) ? std::nullopt : TRY(in.Alias())) {
    relation.alias = std::move(alias);
    if (in.PeekIs(0, {"("})) relation.column_aliases = TRY(in.NameList());
    TRY(ParseStateClauses(in, relation));
  }
  relation.span = in.SpanFrom(mark);
  return {};
}

// Makes `relation` the left input of a new join, whose right input is still to be parsed.
Relation::Joined& JoinOnto(Relation& relation, JoinKind kind) {
  std::vector<Relation> inputs(2);
  std::swap(inputs[0], relation);
  return relation.form.emplace<Relation::Joined>(Relation::Joined{.kind = kind, .inputs = std::move(inputs)});
}

Status ParseJoins(TokenCursor& in, Relation& relation) {
  Nesting nesting(in);
  TRY(nesting.Check());
  const uint32_t mark = in.Mark();
  TRY(ParseAliasedRelation(in, relation));
  while (true) {
    TRY(ParsePivots(in, nesting, relation));
    const bool natural = in.AcceptUnlisted("NATURAL");
    const std::optional<JoinKind> kind = AcceptJoin(in);
    if (!kind) return natural ? Status(in.Unexpected()) : Status();
    TRY(nesting.Wrap());
    Relation::Joined& join = JoinOnto(relation, *kind);
    join.natural = natural;
    TRY(ParseAliasedRelation(in, join.inputs[1]));
    if (!natural && in.Accept("ON")) {
      join.on = TRY(ParseExpr(in));
    } else if (!natural && in.Accept("USING")) {
      join.using_columns = TRY(in.NameList());
    }
    relation.span = in.SpanFrom(mark);
  }
}

}  // namespace

Status ParseTimeTravel(TokenCursor& in, Relation::Table& table) {
  if (in.AcceptUnlisted("@")) return ParseVersionSuffix(in, table);
  if (in.PeekIs(1, {"VERSION", "TIMESTAMP"})) in.AcceptUnlisted("FOR");
  if (in.AcceptUnlisted("VERSION AS OF")) {
    table.version = TRY(ParseValueExpr(in));
  } else if (in.AcceptUnlisted("TIMESTAMP AS OF")) {
    table.timestamp = TRY(ParseValueExpr(in));
  }
  return {};
}

// A comma binds more loosely than JOIN.
Result<Relation> ParseFrom(TokenCursor& in) {
  Nesting nesting(in);
  const uint32_t mark = in.Mark();
  Relation relation;
  TRY(ParseJoins(in, relation));
  while (in.Accept(",")) {
    TRY(nesting.Wrap());
    TRY(ParseJoins(in, JoinOnto(relation, JoinKind::kCross).inputs[1]));
    relation.span = in.SpanFrom(mark);
  }
  return relation;
}

Result<LateralView> ParseLateralView(TokenCursor& in) {
  LateralView view{.outer = in.Accept("OUTER")};
  view.generator = TRY(ParseCall(in, TRY(in.DottedName())));
  if (!in.PeekIs(0, {"AS"})) view.alias = TRY(in.Alias());
  if (std::optional<Identifier> first = TRY(in.Alias())) {
    view.column_aliases.push_back(*std::move(first));
    while (in.Accept(",")) view.column_aliases.push_back(TRY(in.Name()));
  }
  return view;
}

}  // namespace lakeload
