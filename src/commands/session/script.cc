#include "commands/session/script.h"

#include <utility>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/copy_into.h"
#include "lakeload/quoting.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// SQL that gives this very value and type.
std::string LiteralOf(const Value& value, const DataType& type) {
  if (value.is_null()) return type.Is(TypeKind::kNull) ? "NULL" : Format("CAST(NULL AS {})", type.ToSql());
  if (type.Is(TypeKind::kString)) return QuoteString(value.text());
  if (type.Is(TypeKind::kBinary)) return Format("X'{}'", ToHex(value.text()));
  if (type.Is(TypeKind::kTimestamp)) return Format("timestamp_micros({}L)", value.integer());
  if (type.Is(TypeKind::kVariant)) return Format("parse_json({})", QuoteString(ValueToText(value, type)));
  if (type.IsInterval()) return ValueToText(value, type);
  if (!type.IsNested()) return Format("CAST({} AS {})", QuoteString(ValueToText(value, type)), type.ToSql());
  std::vector<std::string> items;
  for (const Value& item : value.items()) items.push_back(LiteralOf(item, ItemType(type, items.size())));
  const std::string_view maker = type.Is(TypeKind::kArray) ? "array" : type.Is(TypeKind::kMap) ? "map" : "struct";
  return Format("CAST({}({}) AS {})", maker, Join(items, ", "), type.ToSql());
}

Result<std::string> TextOf(const CommandContext& context, const Expr& expr, const char* wrong_type,
                           const char* is_null) {
  const TypedExpr bound = TRY(Binder(context.planning, context.source).BindExpr(expr, {}));
  if (!bound.type.Is(TypeKind::kString))
    return context.source.FailAt(expr.span, wrong_type, "This must be a STRING, and it is {}.", bound.type.ToSql());
  const Value text = TRY(context.source.At(expr.span, Evaluate(context.planning, bound)));
  if (text.is_null()) return context.source.FailAt(expr.span, is_null, "This must be a string, and it is NULL.");
  return text.text();
}

// With each argument in the place of its marker.
Result<std::string> TextToExecute(const CommandContext& context, const ExecuteImmediateStatement& statement) {
  const std::string text = TRY(TextOf(context, statement.sql, "INVALID_VARIABLE_TYPE_FOR_QUERY_EXECUTE_IMMEDIATE",
                                      "NULL_QUERY_STRING_EXECUTE_IMMEDIATE"));
  std::map<std::string, std::string> named;
  std::vector<std::string> positional;
  for (const auto& [value, alias] : statement.arguments) {
    const TypedExpr bound = TRY(Binder(context.planning, context.source).BindExpr(value, {}));
    positional.push_back(LiteralOf(TRY(context.source.At(value.span, Evaluate(context.planning, bound))), bound.type));
    if (!alias && value.kind != ExprKind::kColumn) continue;
    if (!named.emplace(alias ? alias->text : value.path.back(), positional.back()).second && alias)
      return context.source.FailAt(alias->span, "EXEC_IMMEDIATE_DUPLICATE_ARGUMENT_ALIASES",
                                   "This name is given twice.");
  }
  // Without any `?`, the arguments go by their names.
  if (Result<std::string> by_name = WithLiterals(text, named, {})) return by_name;
  return context.source.At(statement.sql.span, WithLiterals(text, {}, positional));
}

bool DefinesTableRules(const Statement& statement) {
  if (const auto* table = std::get_if<CreateTableStatement>(&statement)) return !table->query && !table->origin;
  return std::holds_alternative<AlterTableStatement>(statement);
}

// Whether the statement keeps SQL that later sessions will bind.
bool StoresText(const Statement& statement, const Resolver& resolver) {
  if (const auto* view = std::get_if<CreateViewStatement>(&statement)) {
    const std::optional<ViewDefinition> altered =
        view->alters ? resolver.FindView(view->name).value_or(std::nullopt) : std::nullopt;
    return altered ? altered->name.size() > 1 : !view->temporary;
  }
  return DefinesTableRules(statement) || std::holds_alternative<CreateRefreshedStatement>(statement) ||
         std::holds_alternative<CreateFlowStatement>(statement);
}

class ScriptRunner {
 public:
  ScriptRunner(SessionState& session, const Bindings& bindings, const Session::ResultHandler& on_result)
      : session_(session), bindings_(bindings), on_result_(on_result) {}

  Status RunAll(std::string_view script) {
    for (const auto& [text, start] : SplitStatements(script, {})) {
      ScriptParser parser = ParserFor(session_, text, bindings_, start);
      while (const std::optional<ParsedStatement> parsed = TRY(parser.Next())) TRY(RunOne(*parsed));
    }
    return {};
  }

 private:
  Status RunOne(const ParsedStatement& parsed) {
    if (const auto* execute = std::get_if<ExecuteImmediateStatement>(&parsed.statement))
      return ExecuteImmediate(parsed.source, *execute);
    // A widget that is created again does not keep the value of an earlier run.
    if (std::holds_alternative<WidgetStatement>(parsed.statement)) session_.objects.arguments = bindings_.parameters;
    // The rows of a result may still refer to it.
    std::optional<PlanContext> planning;
    const auto run = [&](const CommandContext& given) {
      planning.emplace(given.planning).is_stored = StoresText(parsed.statement, given.resolver);
      session_.objects.defines_table_rules = DefinesTableRules(parsed.statement);
      const CommandContext context{given.env,    given.resolver, given.zone, given.monitor,
                                   given.source, given.engine,   *planning,  given.settings};
      return std::visit([&](const auto& statement) { return Dispatch(context, statement); }, parsed.statement);
    };
    return session_.RunCommand(parsed.source, run, on_result_);
  }

  template <typename AnyStatement>
  static Result<CommandResult> Dispatch(const CommandContext& context, const AnyStatement& statement) {
    if constexpr (std::is_same_v<AnyStatement, CopyIntoStatement>) {
      return RunCopyInto(context, statement);
    } else if constexpr (std::is_same_v<AnyStatement, CreateViewStatement>) {
      // A temporary view takes parameters, with the values that they have now.
      CreateViewStatement view = statement;
      if (view.temporary && !view.is_file_table) view.sql = view.bound_sql;
      return Run(context, view);
    } else if constexpr (std::is_same_v<AnyStatement, ExecuteImmediateStatement>) {
      std::unreachable();
    } else {
      return Run(context, statement);
    }
  }

  Status ExecuteImmediate(const SqlSource& source, const ExecuteImmediateStatement& statement) {
    std::string text;
    const auto prepare = [&](const CommandContext& context) -> Result<CommandResult> {
      text = TRY(TextToExecute(context, statement));
      return CommandResult();
    };
    TRY(session_.RunCommand(source, prepare, {}));
    const Status done = RunText(text, source, statement.into);
    if (done || done.error().kind == ErrorKind::kCancelled) return done;
    Error error = done.error();
    error.message += "\nThat is in the text of EXECUTE IMMEDIATE.";
    return source.Locate(statement.sql.span, std::move(error));
  }

  Status RunText(const std::string& text, const SqlSource& outer, std::span<const QualifiedName> into) {
    ScriptParser parser = ParserFor(session_, text, bindings_, {});
    const std::optional<ParsedStatement> parsed = TRY(parser.Next());
    if (!parsed || TRY(parser.Next())) return Fail("PARSE_SYNTAX_ERROR", "The text must be one statement.");
    if (std::holds_alternative<ExecuteImmediateStatement>(parsed->statement))
      return Fail("NESTED_EXECUTE_IMMEDIATE", "EXECUTE IMMEDIATE cannot run another.");
    if (into.empty()) return RunOne(*parsed);
    const auto* query = std::get_if<QueryStatement>(&parsed->statement);
    if (query == nullptr) return Fail("INVALID_STATEMENT_FOR_EXECUTE_INTO", "INTO needs a query.");
    const auto assign = [&](const CommandContext& context) -> Result<CommandResult> {
      TRY(AssignRow(context, into, TRY(BindBatchQuery(context.planning, parsed->source, *query->query))));
      return CommandResult();
    };
    return session_.RunCommand(outer, assign, {});
  }

  SessionState& session_;
  const Bindings& bindings_;
  const Session::ResultHandler& on_result_;
};

}  // namespace

ScriptParser ParserFor(SessionState& session, std::string_view text, const Bindings& bindings, SourcePosition start) {
  SessionObjects& objects = session.objects;
  objects.arguments = bindings.parameters;
  objects.arguments.insert_range(objects.widgets);
  // Of two values for a name, the first holds.
  SqlBindings variables = objects.own_keys;
  variables.insert_range(bindings.variables);
  for (const auto& [name, value] : objects.widgets) variables.emplace(name, objects.arguments[name]);
  variables.insert_range(session.settings.texts);
  if (text.contains("${hive")) {
    for (const auto& [name, value] : SqlBindings(variables))
      variables.insert({{"hivevar:" + name, value}, {"hiveconf:" + name, value}});
  }
  const auto evaluate = [&session](const SqlSource& source, const Expr& expr) -> Result<std::string> {
    std::string name;
    const auto run = [&](const CommandContext& context) -> Result<CommandResult> {
      name = TRY(TextOf(context, expr, "NOT_A_CONSTANT_STRING.WRONG_TYPE", "NOT_A_CONSTANT_STRING.NULL"));
      return CommandResult();
    };
    TRY(session.RunCommand(source, run, {}));
    return name;
  };
  return ScriptParser(text, variables, objects.arguments, start, evaluate);
}

Status RunScript(SessionState& session, std::string_view script, const Bindings& bindings,
                 const Session::ResultHandler& on_result) {
  return ScriptRunner(session, bindings, on_result).RunAll(script);
}

}  // namespace lakeload
