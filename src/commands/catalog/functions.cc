// CREATE, DROP, DESCRIBE and SHOW of the functions that are written in SQL.

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/flows/stored_query.h"
#include "lakeload/quoting.h"
#include "plan/session_objects.h"
#include "plan/sql_functions.h"
#include "sql/parser.h"
#include "storage/glob.h"

namespace lakeload {
namespace {

Failure NotFound(const CommandContext& context, const QualifiedName& name) {
  return context.source.FailAt(name.span, "ROUTINE_NOT_FOUND", "There is no function {}.", SpellName(name.parts));
}

template <typename T>
Result<T> At(const CommandContext& context, const QualifiedName& name, Result<T> result) {
  return context.source.At(name.span, std::move(result).transform_error(AboutFunction));
}

Result<FullName> ViewNameOf(const Resolver& resolver, const CreateFunctionStatement& statement) {
  const std::vector<std::string>& parts = statement.name.parts;
  TRY(resolver.Qualify(ObjectKind::kTable, statement.name));
  if (parts.size() == 1 && KindOfFunction(ToLower(parts[0])))
    return Fail("ROUTINE_ALREADY_EXISTS", "{} is a function of SQL. Choose another name.", QuoteName(parts[0]));
  FullName name = TRY(resolver.Qualify(ObjectKind::kTable, FunctionViewName(statement.name)));
  if (!statement.temporary) return name;
  if (parts.size() > 1)
    return Fail("INVALID_SQL_SYNTAX.CREATE_TEMP_FUNC_WITH_DATABASE", "A temporary function lies in no schema.");
  return FullName{name.back()};
}

// As in a view, the body's relative paths are made absolute, and it may hold no credential.
Result<std::string> StoredText(const PlanContext& planning, const std::string& sql) {
  const SqlSource source(sql);
  const FunctionDefinition definition = TRY(ParseFunctionDefinition(source));
  const bool is_query = definition.returns_table || (definition.body.kind == ExprKind::kSubquery &&
                                                     !source.TextOf(definition.body_span).starts_with('('));
  const std::string lead = is_query ? "" : "SELECT ";
  const std::string body = TRY(ToStoredQuery(planning, lead + sql.substr(definition.body_span.begin)));
  return sql.substr(0, definition.body_span.begin) + body.substr(lead.size());
}

Status Store(const CommandContext& context, const CreateFunctionStatement& statement, const ViewDefinition& view) {
  const auto taken = [&]() -> Status {
    if (statement.if_not_exists) return {};
    return Fail("ROUTINE_ALREADY_EXISTS", "The function {} already exists. OR REPLACE replaces it.",
                SpellFunction(view.name));
  };
  if (statement.temporary) {
    std::map<std::string, ViewDefinition>& functions = context.planning.objects->functions;
    const std::string key = ToLower(statement.name.parts[0]);
    if (!statement.or_replace && functions.contains(key)) return taken();
    functions[key] = view;
    return {};
  }
  const Resolver& resolver = context.resolver;
  CatalogObject object{.kind = ObjectKind::kTable,
                       .name = view.name,
                       .comment = statement.definition.comment,
                       .view = view,
                       .owner = resolver.principal()};
  TRY(resolver.RequireToCreate(view.name, "CREATE TABLE"));
  if (TRY(resolver.catalog().Create(object))) return {};
  const CatalogObject held = TRY(resolver.catalog().Get(ObjectKind::kTable, view.name));
  if (!statement.or_replace || !held.view) return taken();
  // Its body runs with the owner's rights.
  TRY(resolver.Require(ObjectKind::kTable, view.name, "OWNERSHIP"));
  object.owner = held.owner;
  return resolver.catalog().Update(view.name, object);
}

std::string ParameterText(const SqlSource& source, const FunctionDefinition::Parameter& parameter) {
  std::string text = Format("{} {}", QuoteName(parameter.name.text), parameter.type.ToSql());
  if (parameter.default_value) text += Format(" DEFAULT {}", source.TextOf(parameter.default_value->span));
  return parameter.comment.empty() ? text : Format("{} {}", text, QuoteString(parameter.comment));
}

Result<std::vector<Row>> Description(const CommandContext& context, const ViewDefinition& view, bool extended) {
  if (view.name.size() > 1) TRY(context.resolver.GetVisible(ObjectKind::kTable, {view.name}));
  const SqlSource source(view.sql);
  const FunctionDefinition function = TRY(ParseFunctionDefinition(source));
  const DataType result =
      function.result ? *function.result : TRY(CheckSqlFunction(context.planning, source, function, view));
  std::vector<Row> rows;
  const auto add = [&](std::string_view label, const std::vector<std::string>& lines) {
    for (const std::string& line : lines) rows.push_back({Format("{:15}{}", std::exchange(label, {}), line)});
  };
  std::vector<std::string> inputs;
  inputs.reserve(function.parameters.size());
  for (const FunctionDefinition::Parameter& parameter : function.parameters)
    inputs.push_back(ParameterText(source, parameter));
  std::vector<std::string> outputs;
  for (const Field& column : result.children())
    outputs.push_back(Format("{} {}", QuoteName(column.name), column.type.ToSql()));
  add("Function:", {SpellFunction(view.name)});
  add("Type:", {function.returns_table ? "TABLE" : "SCALAR"});
  add("Input:", inputs.empty() ? std::vector<std::string>{"()"} : inputs);
  add("Returns:", function.returns_table ? outputs : std::vector{result.ToSql()});
  if (!extended) return rows;
  if (!function.comment.empty()) add("Comment:", {function.comment});
  if (!view.owner.empty()) add("Owner:", {view.owner});
  add("Body:", {std::string(source.TextOf(function.body_span))});
  return rows;
}

// As they are shown, each with its bare name.
Result<std::map<std::string, std::string>> ListFunctions(const CommandContext& context,
                                                         const ShowFunctionsStatement& statement) {
  std::map<std::string, std::string> names;
  for (const std::string& name : statement.shows_system ? FunctionNames() : std::vector<std::string>())
    names[name] = name;
  if (!statement.shows_users) return names;
  for (const auto& [name, view] : context.planning.objects->functions) names[name] = name;
  const Resolver& resolver = context.resolver;
  const FullName schema =
      statement.schema ? TRY(resolver.Qualify(ObjectKind::kSchema, *statement.schema)) : resolver.current_schema();
  for (const CatalogObject& object : TRY(resolver.List(ObjectKind::kTable, schema))) {
    if (object.name.back().starts_with(kFunctionViewPrefix))
      names[SpellFunction(object.name)] = object.name.back().substr(kFunctionViewPrefix.size());
  }
  return names;
}

}  // namespace

Result<CommandResult> Run(const CommandContext& context, const CreateFunctionStatement& statement) {
  const Resolver& resolver = context.resolver;
  ViewDefinition view{TRY(At(context, statement.name, ViewNameOf(resolver, statement))), statement.sql,
                      resolver.current_schema()};
  for (const auto& [name, other] : resolver.temporary_views()) {
    if (statement.temporary) view.temporary_views.push_back(name);
  }
  TRY(CheckSqlFunction(context.planning, context.source, statement.definition, view));
  if (!statement.temporary) view.sql = TRY(StoredText(context.planning, view.sql));
  TRY(At(context, statement.name, Store(context, statement, view)));
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const DropFunctionStatement& statement) {
  const QualifiedName& name = statement.name;
  const Resolver& resolver = context.resolver;
  bool dropped = false;
  const QualifiedName view = FunctionViewName(name);
  if (!statement.temporary && TRY(At(context, name, resolver.FindView(view)))) {
    const CatalogObject object = TRY(At(context, name, resolver.GetManaged(ObjectKind::kTable, view)));
    dropped = TRY(resolver.catalog().Drop(ObjectKind::kTable, object.name, /*cascade=*/false));
  } else if (name.parts.size() == 1) {
    dropped = context.planning.objects->functions.erase(ToLower(name.parts[0])) > 0;
  }
  if (!dropped && !statement.if_exists) return NotFound(context, name);
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const DescribeFunctionStatement& statement) {
  const QualifiedName& name = statement.name;
  const Schema heading = TextColumns({"function_desc"});
  if (const std::string own = ToLower(name.parts[0]); name.parts.size() == 1 && KindOfFunction(own))
    return CommandResult{heading, {{"Function: " + own}, {"Type: built in"}}};
  const std::optional<ViewDefinition> view = TRY(At(context, name, FindSqlFunction(context.planning, name)));
  if (!view) return NotFound(context, name);
  return CommandResult{heading, TRY(At(context, name, Description(context, *view, statement.extended)))};
}

Result<CommandResult> Run(const CommandContext& context, const ShowFunctionsStatement& statement) {
  const StringLiteral pattern = statement.pattern.value_or(StringLiteral{"*"});
  std::vector<Glob> wanted;
  for (const std::string_view text : Split(pattern.text, '|'))
    wanted.push_back(TRY(context.source.At(pattern.span, Glob::Compile(ToLower(Trim(text))))));
  CommandResult result{TextColumns({"function"})};
  for (const auto& [shown, name] : TRY(ListFunctions(context, statement))) {
    if (std::ranges::any_of(wanted, [&](const Glob& glob) { return glob.Matches(name); }))
      result.rows.push_back({shown});
  }
  return result;
}

}  // namespace lakeload
