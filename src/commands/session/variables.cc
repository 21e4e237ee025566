// Variables and widgets.

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "base/text.h"
#include "commands/commands.h"
#include "plan/session_objects.h"
#include "sql/parser.h"
#include "types/cast.h"

namespace lakeload {
namespace {

using Variable = SessionObjects::Variable;

std::map<std::string, Variable>& VariablesOf(const CommandContext& context) {
  return context.planning.objects->variables;
}

Result<std::string> KeyOf(const CommandContext& context, const QualifiedName& name) {
  if (VariableNameLength(name.parts) == name.parts.size()) return ToLower(name.parts.back());
  return context.source.FailAt(name.span, "UNSUPPORTED_FEATURE.VARIABLE_NAMESPACE",
                               "Only `session` or `system.session` may stand before a variable's name.");
}

Result<std::vector<Variable*>> FindTargets(const CommandContext& context, std::span<const QualifiedName> names) {
  std::vector<Variable*> targets;
  for (const QualifiedName& name : names) {
    const auto found = VariablesOf(context).find(TRY(KeyOf(context, name)));
    if (found == VariablesOf(context).end()) {
      return context.source.FailAt(name.span, "UNRESOLVED_VARIABLE", "There is no variable {}. DECLARE it first.",
                                   SpellName(name.parts));
    }
    if (std::ranges::contains(targets, &found->second))
      return context.source.FailAt(name.span, "DUPLICATE_ASSIGNMENTS", "This variable is set twice.");
    targets.push_back(&found->second);
  }
  return targets;
}

Result<Value> NewValue(const CommandContext& context, const Expr& value, const Variable& variable) {
  if (value.kind != ExprKind::kColumn || !EqualsIgnoreCase(context.source.TextOf(value.span), "DEFAULT"))
    return Binder(context.planning, context.source).BindConstant(value, variable.type);
  const SqlSource stored(variable.default_sql);
  return Binder(context.planning, stored).BindConstant(TRY(ParseExpression(stored)), variable.type);
}

// Only once all values are known, so that a failure changes no variable.
void Assign(std::span<Variable* const> targets, Row values) {
  for (size_t i = 0; i < targets.size(); ++i) targets[i]->value = std::move(values[i]);
}

}  // namespace

Status AssignRow(const CommandContext& context, std::span<const QualifiedName> names, const BoundQuery& query) {
  const std::vector<Variable*> targets = TRY(FindTargets(context, names));
  if (targets.size() != query.columns.size()) {
    return context.source.FailAt(names[0].span, "ASSIGNMENT_ARITY_MISMATCH", "There are {} values for {} variables.",
                                 query.columns.size(), targets.size());
  }
  std::vector<Row> rows =
      TRY(context.planning.run({MakePlan(PlanNode::Sort{.limit = 2}, {query.plan}), query.columns}));
  if (rows.size() > 1)
    return context.source.FailAt(names[0].span, "ROW_SUBQUERY_TOO_MANY_ROWS", "The query gives more than one row.");
  rows.resize(1, Row(targets.size()));
  for (size_t i = 0; i < targets.size(); ++i) {
    rows[0][i] = TRY(
        context.source.At(names[i].span, CastValue(rows[0][i], query.columns[i].type, targets[i]->type, context.zone)));
  }
  Assign(targets, std::move(rows[0]));
  return {};
}

Result<CommandResult> Run(const CommandContext& context, const DeclareStatement& statement) {
  std::set<std::string> keys;
  for (const QualifiedName& name : statement.names) {
    const std::string key = TRY(KeyOf(context, name));
    if (!keys.insert(key).second || (!statement.or_replace && VariablesOf(context).contains(key))) {
      return context.source.FailAt(name.span, "VARIABLE_ALREADY_EXISTS",
                                   "The variable {} already exists. Write DECLARE OR REPLACE.", QuoteName(key));
    }
  }
  Variable variable{.type = statement.type.value_or(DataType()), .default_sql = statement.initial_sql};
  if (statement.initial) {
    const Binder binder(context.planning, context.source);
    if (!statement.type) variable.type = TRY(binder.BindExpr(*statement.initial, {})).type;
    variable.value = TRY(binder.BindConstant(*statement.initial, variable.type));
  }
  for (const std::string& key : keys) VariablesOf(context)[key] = variable;
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const SetVariableStatement& statement) {
  if (statement.query) {
    TRY(AssignRow(context, statement.names, TRY(BindBatchQuery(context.planning, context.source, *statement.query))));
    return CommandResult();
  }
  const std::vector<Variable*> targets = TRY(FindTargets(context, statement.names));
  Row values;
  for (size_t i = 0; i < targets.size(); ++i)
    values.push_back(TRY(NewValue(context, statement.values[i], *targets[i])));
  Assign(targets, std::move(values));
  return CommandResult();
}

Result<CommandResult> Run(const CommandContext& context, const DropVariableStatement& statement) {
  if (VariablesOf(context).erase(TRY(KeyOf(context, statement.name))) > 0 || statement.if_exists)
    return CommandResult();
  return context.source.FailAt(statement.name.span, "VARIABLE_NOT_FOUND", "There is no variable {}.",
                               SpellName(statement.name.parts));
}

Result<CommandResult> Run(const CommandContext& context, const WidgetStatement& statement) {
  SessionObjects& objects = *context.planning.objects;
  const std::string& name = statement.name.text;
  if (!statement.default_value) {
    objects.widgets.erase(name);
  } else if (const auto given = objects.arguments.find(name); given != objects.arguments.end()) {
    objects.widgets[name] = given->second;
  } else {
    const char* stated = std::getenv(("LAKELOAD_WIDGET_" + ToUpper(name)).c_str());  // NOLINT(concurrency-mt-unsafe)
    objects.widgets[name] = stated != nullptr ? stated : *statement.default_value;
  }
  return CommandResult();
}

}  // namespace lakeload
