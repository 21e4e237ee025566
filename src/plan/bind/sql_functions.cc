// A call of a function that is written in SQL is its body, with the arguments in the place of the parameters.

#include "plan/sql_functions.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "plan/bind/frame.h"
#include "plan/coercion.h"
#include "plan/expr_walk.h"
#include "plan/inputs.h"
#include "plan/session_objects.h"
#include "sql/parser.h"

namespace lakeload {
namespace {

// Of kMaxSqlNesting, besides the height of its body. So calls nest at most 32 deep.
constexpr int kDepthOfCall = 7;
// Of a call with its body written out. The code that walks an expression recurses.
constexpr int kMostHeight = 1000;
constexpr ColumnId kMostPlanParts = 1 << 20;

int HeightOf(const Expr& expr) {
  int height = 0;
  for (const Expr& child : expr.children) height = std::max(height, HeightOf(child));
  return height + 1;
}

int HeightOf(const TypedExpr& expr) {
  int height = 0;
  for (const TypedExpr& arg : expr.args) height = std::max(height, HeightOf(arg));
  return height + 1;
}

bool HasQuery(const Expr& expr) { return expr.query || std::ranges::any_of(expr.children, HasQuery); }

// A subquery computes an argument from its columns, so GROUP BY must not take the argument for one of its keys.
void HideFromKeys(TypedExpr& expr) {
  if (expr.kind != TypedKind::kColumn && expr.signature != 0)
    expr.signature = Signed({}, "in a query", {&expr.signature, 1}).signature;
  for (TypedExpr& arg : expr.args) HideFromKeys(arg);
}

Result<TypedExpr> Converted(TypedExpr value, const DataType& to, const TimeZone& zone, std::string_view what) {
  const bool reads_text = value.type.Is(TypeKind::kString) && !to.IsNested();
  if (!reads_text && !CanAssign(value.type, to)) {
    return Fail({"DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", ErrorKind::kTypeMismatch}, "{} must be {}, and it is {}.",
                what, to.ToSql(), value.type.ToSql());
  }
  const uint64_t signature = value.signature;
  const bool changes_type = value.type != to;
  TypedExpr cast = TRY(Cast(std::move(value), to, zone));
  if (changes_type) cast.signature = 0;
  cast.is_literal = false;
  return Signed(std::move(cast), "as " + to.ToSql(), {&signature, 1});
}

// Binds the parts of one definition, with the names and the rights that hold inside it.
class BodyBinder {
 public:
  // `resolver` is the one inside the function. All must outlive this.
  BodyBinder(const Frame& caller, const Resolver& resolver, const SqlSource& source,
             const FunctionDefinition& definition, const ViewDefinition& view)
      : definition_(definition),
        name_(view.name.back().substr(kFunctionViewPrefix.size())),
        context_(caller.context.With(resolver)),
        frame_{.context = context_,
               .source = source,
               .named_queries = caller.named_queries,
               .depth = caller.depth + kDepthOfCall + HeightOf(definition.body)} {
    context_.is_stored |= view.name.size() > 1;
  }

  [[nodiscard]] Result<TypedExpr> DefaultOf(const FunctionDefinition::Parameter& parameter) const {
    TRY(CheckDepth());
    const Expr& value = parameter.default_value.value();
    return frame_.At(value.span, Converted(TRY(BindRowExpr(frame_, {}, value)), parameter.type, zone(), "The default"));
  }

  [[nodiscard]] Result<TypedExpr> Scalar(std::span<const SelectedExpr> arguments) const {
    TRY(CheckDepth());
    const bool had_stream = context_.shared->has_stream;
    TypedExpr value = TRY(BindExpr(frame_, {.aliases = arguments, .function = name_}, definition_.body));
    if (value.Contains(TypedKind::kSubquery)) TRY(NoteQuery(had_stream));
    if (!definition_.result) return value;
    return frame_.At(definition_.body_span, Converted(std::move(value), *definition_.result, zone(), "The result"));
  }

  [[nodiscard]] Result<BoundQuery> Table(std::span<const SelectedExpr> arguments) const {
    TRY(CheckDepth());
    const bool had_stream = context_.shared->has_stream;
    const Scope parameters{.aliases = arguments, .function = name_};
    Frame inner = frame_;
    inner.outer = &parameters;
    BoundQuery rows = TRY(BindQuery(inner, *definition_.body.query));
    TRY(NoteQuery(had_stream));
    if (definition_.result)
      rows = TRY(frame_.At(definition_.body_span, AsDeclared(rows, definition_.result->children())));
    for (BoundColumn& column : rows.columns) column.qualifier = {name_};
    return rows;
  }

 private:
  [[nodiscard]] const TimeZone& zone() const { return context_.session.zone; }

  [[nodiscard]] Status CheckDepth() const {
    if (frame_.depth <= kMaxSqlNesting) return {};
    return Fail("STATEMENT_TOO_COMPLEX",
                "Functions call each other in a circle, or with their bodies nest over {} deep.", kMaxSqlNesting);
  }

  // The tables that a body reads are not among a query's inputs, so a refresh cannot tell that nothing has changed.
  [[nodiscard]] Status NoteQuery(bool had_stream) const {
    context_.shared->is_repeatable = false;
    if (had_stream || !context_.shared->has_stream) return {};
    return Fail("UNSUPPORTED_FEATURE.STREAMING_QUERY", "A function cannot read a stream.");
  }

  [[nodiscard]] Result<BoundQuery> AsDeclared(const BoundQuery& rows, const Schema& columns) const {
    if (rows.columns.size() != columns.size()) {
      return Fail("USER_DEFINED_FUNCTIONS.RETURN_COLUMN_COUNT_MISMATCH", "RETURNS has {} columns, and the query {}.",
                  columns.size(), rows.columns.size());
    }
    TypedExprs casts;
    for (size_t i = 0; i < columns.size(); ++i)
      casts.push_back(TRY(Converted(rows.columns[i].Ref(), columns[i].type, zone(), QuoteName(columns[i].name))));
    return Projected(context_, rows.plan, std::move(casts), FieldNames(columns));
  }

  const FunctionDefinition& definition_;
  std::string name_;
  PlanContext context_;
  Frame frame_;
};

// One call, with the function's definition parsed.
class FunctionCall {
 public:
  FunctionCall(const Frame& frame, const Expr& call, ViewDefinition view)
      : frame_(frame), call_(call), view_(std::move(view)), source_(view_.sql) {}

  Result<TypedExpr> Scalar(const Scope& scope) {
    const BodyBinder& body = *TRY(Enter(/*as_table=*/false));
    TRY(BindArguments(scope, body));
    std::vector<uint64_t> signatures;
    bool takes_many_rows = false;
    // Written out for each use, rand() would give each another value.
    std::vector<NamedExpr> drawn;
    for (SelectedExpr& argument : arguments_) {
      signatures.push_back(argument.expr.signature);
      takes_many_rows |= argument.expr.Contains(TypedKind::kAggregate) || argument.expr.Contains(TypedKind::kWindow);
      if (HasQuery(definition_.body)) HideFromKeys(argument.expr);
      if (!IsVolatile(argument.expr)) continue;
      const BoundColumn once{.type = argument.expr.type, .id = frame_.context.NewColumn()};
      drawn.push_back({once.id, std::exchange(argument.expr, SignedRef(once))});
    }
    if (takes_many_rows && HasQuery(definition_.body)) return UnsupportedArgument();
    TypedExpr value = TRY(Inside(body.Scalar(arguments_)));
    if (!drawn.empty() && value.Contains(TypedKind::kSubquery)) return UnsupportedArgument();
    for (const SelectedExpr& argument : arguments_) {
      // An aggregate makes the query one of groups, even if the body does not use it.
      if (argument.expr.Contains(TypedKind::kAggregate) && !value.Contains(TypedKind::kAggregate))
        value = Form(value.type, "({f0: $0, f1: $1}).f0", {value, argument.expr});
    }
    for (NamedExpr& argument : drawn) {
      const DataType type = value.type;
      TypedExpr lambda{.kind = TypedKind::kLambda, .type = type, .args = {value}, .parameters = {argument.id}};
      value = Form(type, "list_transform([$0], $1)[1]", {std::move(argument.expr), std::move(lambda)});
    }
    if (HeightOf(value) > kMostHeight) {
      return frame_.source.FailAt(call_.span, "STATEMENT_TOO_COMPLEX",
                                  "With its functions written out, the expression nests over {} deep.", kMostHeight);
    }
    if (IsVolatile(value)) signatures.push_back(static_cast<uint64_t>(frame_.context.NewColumn()));
    value.is_literal = false;
    return Signed(std::move(value), NameKey(view_.name), signatures);
  }

  Result<BoundQuery> Table() {
    const BodyBinder& body = *TRY(Enter(/*as_table=*/true));
    TRY(BindArguments({.outer = frame_.outer}, body));
    for (const SelectedExpr& argument : arguments_) {
      const TypedExpr& value = argument.expr;
      if (IsVolatile(value) || value.Contains(TypedKind::kAggregate) || value.Contains(TypedKind::kWindow))
        return UnsupportedArgument();
    }
    return Inside(body.Table(arguments_));
  }

 private:
  [[nodiscard]] std::string name() const { return SpellFunction(view_.name); }

  // Says which function's text an error points into.
  template <typename T>
  [[nodiscard]] Result<T> Inside(Result<T> result) const {
    if (result || result.error().message.starts_with("In the function ")) return result;
    return Fail(result.error(), "In the function {}: {}", name(), result.error().message);
  }

  Result<const BodyBinder*> Enter(bool as_table) {
    const PlanContext& context = frame_.context;
    TRY(context.monitor.CheckCancelled());
    if (context.objects != nullptr && context.objects->defines_table_rules) {
      return frame_.source.FailAt(call_.span, "UNSUPPORTED_SQL_UDF_USAGE",
                                  "A table's definition cannot call {}, which other engines lack. Write its body here.",
                                  name());
    }
    // Functions that each call the next twice double the work with each level.
    if (context.NewColumn() > kMostPlanParts)
      return Fail("STATEMENT_TOO_COMPLEX", "With its functions written out, the statement has over {} parts.",
                  kMostPlanParts);
    const Resolver& resolver = resolver_.emplace(
        TRY(frame_.At(call_.span, EnterView(frame_.context.resolver, view_).transform_error(AboutFunction))));
    definition_ = TRY(Inside(ParseFunctionDefinition(source_)));
    if (definition_.returns_table != as_table) {
      return frame_.source.FailAt(call_.span, as_table ? "NOT_A_TABLE_FUNCTION" : "NOT_A_SCALAR_FUNCTION",
                                  "{} gives {}.", name(),
                                  as_table ? "a value, and no table" : "a table. Call it in FROM");
    }
    if (call_.clauses) {
      return frame_.source.FailAt(call_.span, "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
                                  "{} is no aggregate, so it takes no DISTINCT, FILTER or OVER.", name());
    }
    const std::string text = Format("{} {};", NameKey(view_.name), view_.sql);
    if (std::string& texts = frame_.context.shared->view_texts; !texts.contains(text)) texts += text;
    return &body_.emplace(frame_, resolver, source_, definition_, view_);
  }

  // For each parameter its argument, or null.
  [[nodiscard]] Result<std::vector<const Expr*>> MatchArguments() const {
    const std::vector<FunctionDefinition::Parameter>& parameters = definition_.parameters;
    if (call_.children.size() > parameters.size()) return WrongCount();
    std::vector<const Expr*> matched(parameters.size());
    bool has_names = false;
    for (size_t position = 0; const Expr& arg : call_.children) {
      if (arg.kind != ExprKind::kNamedArgument) {
        if (has_names)
          return frame_.source.FailAt(arg.span, "UNEXPECTED_POSITIONAL_ARGUMENT", "After a named argument, name all.");
        matched[position++] = &arg;
        continue;
      }
      has_names = true;
      const auto named = std::ranges::find_if(
          parameters, [&](const auto& parameter) { return EqualsIgnoreCase(parameter.name.text, arg.name); });
      if (named == parameters.end()) {
        return frame_.source.FailAt(arg.span, "UNRECOGNIZED_PARAMETER_NAME", "{} has no parameter {}.", name(),
                                    QuoteName(arg.name));
      }
      if (std::exchange(matched[named - parameters.begin()], arg.children.data()) != nullptr)
        return frame_.source.FailAt(arg.span, "DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT", "This is given twice.");
    }
    return matched;
  }

  Status BindArguments(const Scope& scope, const BodyBinder& body) {
    const std::vector<const Expr*> matched = TRY(MatchArguments());
    for (size_t i = 0; i < matched.size(); ++i) {
      const FunctionDefinition::Parameter& parameter = definition_.parameters[i];
      if (matched[i] == nullptr && !parameter.default_value) return WrongCount();
      SelectedExpr& argument = arguments_.emplace_back(parameter.name.text);
      if (matched[i] == nullptr) {
        argument.expr = TRY(Inside(body.DefaultOf(parameter)));
        continue;
      }
      TypedExpr given = TRY(BindExpr(frame_, scope, *matched[i]));
      argument.expr =
          TRY(frame_.At(matched[i]->span, Converted(std::move(given), parameter.type, frame_.context.session.zone,
                                                    Format("Argument {} of {}", i + 1, name()))));
    }
    return {};
  }

  [[nodiscard]] Failure WrongCount() const {
    std::vector<std::string> names;
    names.reserve(definition_.parameters.size());
    for (const FunctionDefinition::Parameter& parameter : definition_.parameters)
      names.push_back(QuoteName(parameter.name.text) + (parameter.default_value ? " (optional)" : ""));
    return frame_.source.FailAt(call_.span, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "The parameters of {} are ({}).",
                                name(), Join(names, ", "));
  }

  [[nodiscard]] Failure UnsupportedArgument() const {
    return frame_.source.FailAt(call_.span, "UNSUPPORTED_SQL_UDF_USAGE",
                                "With a query, {} takes no aggregate, window function or random value as an argument. "
                                "Select that as a column first.",
                                name());
  }

  const Frame& frame_;
  const Expr& call_;
  ViewDefinition view_;
  SqlSource source_;
  FunctionDefinition definition_;
  std::optional<Resolver> resolver_;
  std::optional<BodyBinder> body_;
  std::vector<SelectedExpr> arguments_;
};

Result<std::optional<ViewDefinition>> FindCalled(const Frame& frame, const Expr& call) {
  QualifiedName name;
  for (const std::string_view part : Split(call.name, '.')) name.parts.emplace_back(part);
  if (name.parts.empty() || name.parts.size() > 3 || !std::ranges::all_of(name.parts, IsValidObjectName))
    return std::nullopt;
  return frame.At(call.span, FindSqlFunction(frame.context, name));
}

}  // namespace

Result<std::optional<ViewDefinition>> FindSqlFunction(const PlanContext& context, const QualifiedName& name) {
  const ViewDefinition* temporary = nullptr;
  if (context.objects != nullptr && name.parts.size() == 1) {
    const auto found = context.objects->functions.find(ToLower(name.parts[0]));
    if (found != context.objects->functions.end()) temporary = &found->second;
  }
  if (temporary != nullptr && !context.is_stored) return *temporary;
  Result<std::optional<ViewDefinition>> stored = context.resolver.FindView(FunctionViewName(name));
  if (!stored && stored.error().error_class == "RECURSIVE_VIEW")
    return Fail("CYCLIC_FUNCTION_REFERENCE", "The function {} would call itself.", SpellName(name.parts));
  if (stored && !*stored && temporary != nullptr) return TemporaryInStoredText("temporary function", name.parts[0]);
  return stored;
}

std::string SpellFunction(FullName view) {
  view.back().erase(0, kFunctionViewPrefix.size());
  return SpellName(view);
}

Error AboutFunction(Error error) {
  if (!error.message.contains(kFunctionViewPrefix)) return error;
  error.message = ReplaceAll(error.message, kFunctionViewPrefix, "");
  error.message =
      ReplaceAll(ReplaceAll(error.message, "SELECT on the", "EXECUTE on the"), "the table ", "the function ");
  return error;
}

Result<DataType> CheckSqlFunction(const PlanContext& context, const SqlSource& source,
                                  const FunctionDefinition& definition, const ViewDefinition& view) {
  NamedQueries named_queries;
  const Resolver resolver = context.resolver.InsideView(view);
  const BodyBinder body({context, source, named_queries}, resolver, source, definition, view);
  std::vector<SelectedExpr> arguments;
  for (const FunctionDefinition::Parameter& parameter : definition.parameters) {
    if (parameter.default_value) TRY(body.DefaultOf(parameter));
    arguments.push_back({parameter.name.text, SignedRef({.type = parameter.type, .id = context.NewColumn()})});
  }
  if (definition.returns_table) return DataType::Struct(TRY(body.Table(arguments)).ToSchema());
  const TypedExpr value = TRY(body.Scalar(arguments));
  if (!value.Contains(TypedKind::kAggregate) && !value.Contains(TypedKind::kWindow)) return value.type;
  return source.FailAt(definition.body_span, "USER_DEFINED_FUNCTIONS.CANNOT_CONTAIN_COMPLEX_FUNCTIONS",
                       "A function works on one row, so an aggregate or a window function needs a query around it.");
}

Result<std::optional<TypedExpr>> BindSqlFunction(const Frame& frame, const Scope& scope, const Expr& call,
                                                 bool only_temporary) {
  const SessionObjects* objects = frame.context.objects;
  if (only_temporary && (objects == nullptr || !objects->functions.contains(call.name))) return std::nullopt;
  std::optional<ViewDefinition> view = TRY(FindCalled(frame, call));
  if (!view) return std::nullopt;
  return TRY(FunctionCall(frame, call, *std::move(view)).Scalar(scope));
}

Result<std::optional<BoundQuery>> BindSqlTableFunction(const Frame& frame, const Expr& call) {
  std::optional<ViewDefinition> view = TRY(FindCalled(frame, call));
  if (!view) return std::nullopt;
  return TRY(FunctionCall(frame, call, *std::move(view)).Table());
}

}  // namespace lakeload
