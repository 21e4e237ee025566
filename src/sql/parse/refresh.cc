#include <array>
#include <utility>

#include "sql/parse/table_grammar.h"
#include "sql/schedule.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

struct PeriodUnit {
  std::string_view name;
  std::string_view plural;
  int64_t micros;
  int64_t most;
};

constexpr auto kPeriodUnits = std::to_array<PeriodUnit>({{"HOUR", "HOURS", kMicrosPerHour, 72},
                                                         {"DAY", "DAYS", kMicrosPerDay, 31},
                                                         {"WEEK", "WEEKS", 7 * kMicrosPerDay, 8}});

Result<Schedule> ParsePeriod(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  const int64_t count = TRY(in.WholeNumber());
  for (const PeriodUnit& unit : kPeriodUnits) {
    if (!in.Accept(unit.plural) && !in.AcceptUnlisted(unit.name)) continue;
    if (count >= 1 && count <= unit.most) return Schedule{Schedule::Kind::kEvery, count * unit.micros};
    return in.source().FailAt(in.SpanFrom(mark), "INVALID_SCHEDULE",
                              "EVERY takes 1 to {} {}. CRON takes other periods.", unit.most, unit.plural);
  }
  return in.Unexpected();
}

Result<Schedule> ParseCronSchedule(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  Schedule schedule{.kind = Schedule::Kind::kCron, .cron = TRY(in.String()).text};
  if (in.Accept("AT TIME ZONE")) schedule.zone = TRY(in.String()).text;
  if (TRY(in.source().At(in.SpanFrom(mark), NextDue(schedule, 0)))) return schedule;
  return in.source().FailAt(in.SpanFrom(mark), "INVALID_CRON_EXPRESSION", "No day matches this.");
}

Result<Schedule> ParseUpdateTrigger(TokenCursor& in) {
  Schedule schedule{Schedule::Kind::kOnUpdate, kMicrosPerMinute};
  if (!in.Accept("AT MOST EVERY")) return schedule;
  if (!AtInterval(in)) return in.Unexpected("an interval such as INTERVAL 5 MINUTES");
  const Expr interval = TRY(ParseInterval(in));
  schedule.interval_micros = interval.value.integer();
  if (interval.type.Is(TypeKind::kDayTimeInterval) && schedule.interval_micros >= kMicrosPerMinute) return schedule;
  return in.source().FailAt(interval.span, "INVALID_SCHEDULE",
                            "This must be a minute or more, in days or smaller units.");
}

class DefinitionParser {
 public:
  DefinitionParser(TokenCursor& in, CreateRefreshedStatement& create) : in_(in), create_(create) {}

  Status Parse() {
    CreateTableStatement& table = create_.table;
    table.name = TRY(in_.DottedName());
    if (in_.Accept("(")) {
      do {
        TRY(ParseListItem());
      } while (in_.Accept(","));
      TRY(in_.Expect(")"));
    }
    const size_t listed = columns_.size();
    while (TRY(ParseClause())) {
    }
    if (columns_.size() > listed) {
      return in_.source().FailAt(columns_[listed].span, "PARSE_SYNTAX_ERROR",
                                 "Here PARTITIONED BY takes only names. Give the type in the list of columns.");
    }
    table.columns = TRY(MakeSchema(in_.source(), std::move(columns_)));
    if (create_.kind == RefreshedKind::kStreamingTable && in_.AtEnd()) return {};
    TRY(in_.Expect("AS"));
    const uint32_t mark = in_.Mark();
    table.query = TRY(ParseQuery(in_));
    create_.query_sql = in_.BoundTextFrom(mark);
    return {};
  }

 private:
  Status ParseListItem() {
    if (AtTableConstraint(in_) && !in_.PeekIs(2, {"EXPECT"})) {
      create_.table.constraints.push_back(TRY(ParseTableConstraint(in_)));
      return {};
    }
    if (in_.Accept("CONSTRAINT")) return ParseExpectation(in_, create_.expectations);
    const uint32_t mark = in_.Mark();
    if (create_.kind == RefreshedKind::kMaterializedView && in_.PeekIs(1, {",", ")", "COMMENT"})) {
      const Identifier name = TRY(in_.Name());
      columns_.push_back(TRY(ParseUntypedColumn(in_, name)));
    } else {
      columns_.push_back(TRY(ParseColumn(in_, /*in_table=*/true)));
    }
    TRY(ParseColumnConstraints(in_, columns_.back(), create_.table.constraints));
    create_.columns_sql += (create_.columns_sql.empty() ? "" : ",\n  ") + in_.BoundTextFrom(mark);
    return {};
  }

  // Each may occur once, in any order. False if none comes next.
  Result<bool> ParseClause() {
    const uint32_t mark = in_.Mark();
    if (create_.table.partitioned_by.empty() && create_.clustering_sql.empty() && in_.Accept("CLUSTER BY")) {
      create_.table.clustering = TRY(ParseClustering(in_));
      create_.clustering_sql = in_.BoundTextFrom(mark);
      return true;
    }
    if (create_.kind == RefreshedKind::kMaterializedView && in_.Accept("REFRESH POLICY")) {
      TRY(in_.Refuse({"INCREMENTAL STRICT"}));
      if (!in_.Accept("AUTO") && !in_.Accept("INCREMENTAL")) TRY(in_.Expect("FULL"));
      return true;
    }
    if (!create_.schedule) create_.schedule = TRY(ParseSchedule(in_));
    if (in_.Mark() == mark) TRY(ParseTableClause(in_, create_.table, columns_));
    return in_.Mark() != mark;
  }

  TokenCursor& in_;
  CreateRefreshedStatement& create_;
  std::vector<ColumnDefinition> columns_;
};

}  // namespace

Result<std::optional<Schedule>> ParseSchedule(TokenCursor& in) {
  const uint32_t mark = in.Mark();
  Schedule schedule;
  if (in.Accept("TRIGGER ON UPDATE")) {
    schedule = TRY(ParseUpdateTrigger(in));
  } else if (in.Accept("SCHEDULE")) {
    in.AcceptUnlisted("REFRESH");
    const bool is_period = in.Accept("EVERY");
    if (!is_period) TRY(in.Expect("CRON"));
    schedule = TRY(is_period ? ParsePeriod(in) : ParseCronSchedule(in));
  } else {
    return std::nullopt;
  }
  schedule.sql = in.BoundTextFrom(mark);
  return schedule;
}

Status ParseExpectation(TokenCursor& in, std::vector<Expectation>& expectations) {
  Expectation expectation{TRY(in.Name())};
  for (const Expectation& other : expectations) {
    if (!EqualsIgnoreCase(other.name.text, expectation.name.text)) continue;
    return in.source().FailAt(expectation.name.span, "DELTA_CONSTRAINT_ALREADY_EXISTS",
                              "Another expectation has this name.");
  }
  TRY(in.Expect("EXPECT ("));
  const uint32_t mark = in.Mark();
  TRY(ParseExpr(in));
  expectation.sql = in.BoundTextFrom(mark);
  TRY(in.Expect(")"));
  if (in.Accept("ON VIOLATION")) {
    expectation.action = in.Accept("DROP ROW") ? Expectation::kDropRow : Expectation::kFailUpdate;
    if (expectation.action == Expectation::kFailUpdate) TRY(in.Expect("FAIL UPDATE"));
  }
  expectations.push_back(std::move(expectation));
  return {};
}

std::optional<RefreshedKind> AcceptRefreshedKind(TokenCursor& in) {
  if (in.Accept("STREAMING TABLE") || in.AcceptUnlisted("STREAMING LIVE TABLE") ||
      in.AcceptUnlisted("INCREMENTAL LIVE TABLE"))
    return RefreshedKind::kStreamingTable;
  if (in.Accept("MATERIALIZED VIEW") || in.AcceptUnlisted("LIVE TABLE")) return RefreshedKind::kMaterializedView;
  return std::nullopt;
}

Result<Statement> ParseCreateRefreshed(TokenCursor& in, CreateRefreshedStatement create) {
  TRY(DefinitionParser(in, create).Parse());
  return create;
}

Result<Statement> ParseRefresh(TokenCursor& in) {
  RefreshStatement refresh{.kind = AcceptRefreshedKind(in)};
  if (!refresh.kind) TRY(in.Expect("TABLE"));
  refresh.table = TRY(in.DottedName());
  refresh.full = in.Accept("FULL");
  if (!in.Accept("SYNC")) in.Accept("ASYNC");
  return refresh;
}

Result<Statement> ParseAlterSchedule(TokenCursor& in, RefreshedKind kind, QualifiedName table) {
  AlterScheduleStatement alter{kind, std::move(table)};
  if (in.Accept("DROP SCHEDULE")) return alter;
  alter.adds = in.Accept("ADD");
  if (!alter.adds) TRY(in.Expect("ALTER"));
  alter.schedule = TRY(ParseSchedule(in));
  if (!alter.schedule) return in.Unexpected();
  return alter;
}

}  // namespace lakeload
