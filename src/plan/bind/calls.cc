#include <algorithm>

#include <arrow/record_batch.h>
#include <array>
#include "base/text.h"
#include "plan/bind/frame.h"
#include "plan/bind/held_call.h"
#include "plan/expr_walk.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

// Some functions repeat an argument, and struct(a, a) doubles a type, so both can double with each level.
constexpr int64_t kMostExprNodes = 200'000;

bool FitsIn(const DataType& type, int64_t& nodes_left) {
  if (--nodes_left < 0) return false;
  return !type.IsNested() ||
         std::ranges::all_of(type.children(), [&](const Field& child) { return FitsIn(child.type, nodes_left); });
}

// What follows an aggregate's parentheses: a form whose `$#` stand for its arguments in turn.
struct Suffix {
  std::string form;
  TypedExprs args;

  void Add(std::string_view before, TypedExpr arg, std::string_view after = {}) {
    form.append(before).append("$#").append(after);
    args.push_back(std::move(arg));
  }

  void AttachTo(TypedExpr& expr, TypedKind kind, const std::vector<uint64_t>& operands) const {
    // The user's own arguments may hold aggregates, which belong to GROUP BY.
    if (std::ranges::contains(operands, expr.signature)) return;
    if (expr.kind != TypedKind::kAggregate) {
      for (TypedExpr& arg : expr.args) AttachTo(arg, kind, operands);
      return;
    }
    std::vector<std::string> own;
    own.reserve(expr.args.size());
    for (size_t i = 0; i < expr.args.size(); ++i) own.push_back(Format("${}", i));
    expr.form = ReplaceAll(expr.form, "$*", Join(own, ", ")) + form;
    for (const TypedExpr& arg : args) {
      expr.form.replace(expr.form.find("$#"), 2, Format("${}", expr.args.size()));
      expr.args.push_back(arg);
    }
    expr.kind = kind;
  }
};

class CallBinder {
 public:
  CallBinder(const Frame& frame, const Scope& scope, const Expr& expr)
      : frame_(frame),
        scope_(scope),
        expr_(expr),
        clauses_(expr.clauses ? *expr.clauses : kNoClauses),
        call_{.name = expr.name, .session = frame.context.session, .context = &frame.context} {}

  Result<TypedExpr> Bind() {
    TRY(frame_.context.monitor.CheckCancelled());
    kind_ = TRY(frame_.At(expr_.span, KindOfFunction(expr_.name)));
    TRY(CheckClauses());
    if (kind_ == FunctionKind::kAggregate && !clauses_.over) scope_.aliases_first = false;
    TRY(BindArguments());
    Suffix suffix;
    if (clauses_.filter)
      suffix.Add(" FILTER (WHERE ", TRY(AsCondition(frame_, clauses_.filter->span, TRY(Operand(*clauses_.filter)))),
                 ")");
    if (clauses_.over) TRY(AddWindow(*clauses_.over, suffix));
    call_.distinct = clauses_.distinct;
    call_.ignore_nulls = clauses_.ignore_nulls;
    call_.has_over = clauses_.over.has_value();
    call_.bind_lambda = [this](size_t index, const std::vector<DataType>& types) {
      return BindLambda(*lambdas_.at(index), types);
    };

    Result<TypedExpr> result = BindFunction(std::move(call_));
    if (!result) return lambda_failed_ ? result : frame_.source.Locate(expr_.span, result.error());
    if (int64_t nodes_left = kMostExprNodes - CountNodes(*result); !FitsIn(result->type, nodes_left)) {
      return frame_.source.FailAt(expr_.span, "STATEMENT_TOO_COMPLEX",
                                  "The expression has over {} parts. Split it into steps.", kMostExprNodes);
    }
    if (!suffix.form.empty())
      suffix.AttachTo(*result, clauses_.over ? TypedKind::kWindow : TypedKind::kAggregate, signatures_);
    frame_.context.shared->is_repeatable &= !IsVolatile(*result);
    if (IsVolatile(*result)) signatures_.push_back(static_cast<uint64_t>(frame_.context.NewColumn()));
    if (result->IsConstant()) result->signature = 0;
    result->is_literal = false;
    return Signed(*std::move(result),
                  Format("{} {} {} {}", expr_.name, clauses_.distinct, clauses_.ignore_nulls, suffix.form + order_),
                  signatures_);
  }

 private:
  static inline const CallClauses kNoClauses;

  [[nodiscard]] Status CheckClauses() const {
    const bool aggregates = kind_ == FunctionKind::kAggregate;
    if (kind_ == FunctionKind::kWindow && !clauses_.over) {
      return frame_.source.FailAt(expr_.span, "WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE", "{} needs an OVER clause.",
                                  expr_.name);
    }
    if (clauses_.over && (aggregates ? expr_.name.starts_with("grouping") : kind_ != FunctionKind::kWindow)) {
      return frame_.source.FailAt(expr_.span, "UNSUPPORTED_EXPR_FOR_WINDOW",
                                  "{} is no aggregate or window function, so it takes no OVER.", expr_.name);
    }
    if (!aggregates && (clauses_.distinct || clauses_.filter || !clauses_.within_group.empty())) {
      return frame_.source.FailAt(expr_.span, "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
                                  "{} is no aggregate, so it takes no DISTINCT, FILTER or WITHIN GROUP.", expr_.name);
    }
    return {};
  }

  Result<TypedExpr> Operand(const Expr& expr) {
    TypedExpr operand = TRY(BindExpr(frame_, scope_, expr));
    const bool takes_rows = kind_ == FunctionKind::kAggregate || kind_ == FunctionKind::kWindow;
    if (takes_rows &&
        (operand.Contains(TypedKind::kWindow) || (!clauses_.over && operand.Contains(TypedKind::kAggregate)))) {
      return frame_.source.FailAt(expr.span, "NESTED_AGGREGATE_FUNCTION",
                                  "The argument of {} cannot be computed from many rows itself. Use a subquery.",
                                  expr_.name);
    }
    signatures_.push_back(operand.signature);
    return operand;
  }

  void AddArgument(TypedExpr arg, std::string name, const Expr* lambda = nullptr) {
    call_.args.push_back(std::move(arg));
    call_.arg_names.push_back(std::move(name));
    lambdas_.push_back(lambda);
  }

  Status BindArguments() {
    for (const Expr& arg : expr_.children) {
      if (arg.kind == ExprKind::kLambda) {
        AddArgument({.kind = TypedKind::kLambda, .parameters = std::vector<ColumnId>(arg.path.size())}, "", &arg);
        signatures_.push_back(Signed({}, frame_.source.TextOf(arg.span), {}).signature);
      } else if (arg.kind == ExprKind::kNamedArgument) {
        AddArgument(TRY(Operand(arg.children[0])), arg.name);
        order_ += arg.name;
      } else if (arg.kind != ExprKind::kStar) {
        const bool is_field = arg.kind == ExprKind::kCall && arg.name == ".";
        AddArgument(TRY(Operand(arg)), is_field                        ? arg.children[1].value.text()
                                       : arg.kind == ExprKind::kColumn ? arg.path.back()
                                                                       : "");
      } else if (expr_.name != "count" || clauses_.distinct || !arg.path.empty()) {
        for (SelectedExpr& item : TRY(ExpandStar(frame_, scope_, arg))) {
          signatures_.push_back(item.expr.signature);
          AddArgument(std::move(item.expr), item.name);
        }
      }
    }
    for (const SortKey& key : clauses_.within_group) {
      call_.within_group.push_back({TRY(Operand(key.expr)), key.descending, key.nulls_first});
      order_ += OrderSuffix(key.descending, key.nulls_first);
    }
    return {};
  }

  Result<TypedExpr> BindLambda(const Expr& lambda, const std::vector<DataType>& types) {
    if (types.size() != lambda.path.size()) {
      return Fail("INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH", "The lambda of {} must have {} parameters.",
                  expr_.name, types.size());
    }
    TypedExpr bound{.kind = TypedKind::kLambda};
    std::vector<BoundColumn> parameters;
    parameters.reserve(types.size());
    for (size_t i = 0; i < types.size(); ++i)
      parameters.push_back({lambda.path[i], types[i], bound.parameters.emplace_back(frame_.context.NewColumn())});
    Result<TypedExpr> body = BindExpr(frame_, {.columns = parameters, .outer = &scope_}, lambda.children[0]);
    if (body && body->Contains(TypedKind::kSubquery))
      body = frame_.source.FailAt(lambda.span, "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.HIGHER_ORDER_FUNCTION",
                                  "A lambda cannot hold a subquery. Select its value as a column first.");
    lambda_failed_ = !body;
    bound.type = bound.args.emplace_back(TRY(std::move(body))).type;
    return bound;
  }

  Status AddWindow(const WindowSpec& window, Suffix& suffix) {
    if (window.reference) {
      const auto named = std::ranges::find_if(frame_.windows, [&](const NamedWindow& other) {
        return EqualsIgnoreCase(other.name.text, window.reference->text);
      });
      if (named != frame_.windows.end() && !named->window.reference) return AddWindow(named->window, suffix);
      return frame_.source.FailAt(window.span, "MISSING_WINDOW_SPECIFICATION", "No WINDOW clause defines {}.",
                                  QuoteName(window.reference->text));
    }
    if (kind_ == FunctionKind::kWindow && window.order_by.empty()) {
      return frame_.source.FailAt(window.span, "WINDOW_FUNCTION_FRAME_NOT_ORDERED",
                                  "{} needs an ORDER BY in its window.", expr_.name);
    }
    suffix.form += " OVER (";
    for (const Expr& key : window.partition_by)
      suffix.Add(&key == window.partition_by.data() ? "PARTITION BY " : ", ", TRY(Operand(key)));
    for (const SortKey& key : window.order_by) {
      suffix.Add(&key == window.order_by.data() ? " ORDER BY " : ", ", SortableBy(TRY(Operand(key.expr))),
                 OrderSuffix(key.descending, key.nulls_first));
    }
    if (window.frame) {
      if (window.frame->start.side > window.frame->end.side) {
        return frame_.source.FailAt(
            window.span, {"DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_WRONG_COMPARISON", ErrorKind::kTypeMismatch},
            "The window's frame starts after its end.");
      }
      const DataType key_type = window.order_by.size() == 1 ? suffix.args.back().type : DataType();
      suffix.form += Format(" {} BETWEEN {} AND {}", window.frame->counts_rows ? "ROWS" : "RANGE",
                            TRY(BoundForm(window.frame->start, window.frame->counts_rows, key_type)),
                            TRY(BoundForm(window.frame->end, window.frame->counts_rows, key_type)));
    }
    suffix.form += ")";
    return {};
  }

  [[nodiscard]] Result<std::string> BoundForm(const FrameBound& bound, bool counts_rows,
                                              const DataType& key_type) const {
    if (bound.side == FrameBound::Side::kCurrentRow) return "CURRENT ROW";
    const std::string_view side = bound.side == FrameBound::Side::kPreceding ? "PRECEDING" : "FOLLOWING";
    if (!bound.offset) return Format("UNBOUNDED {}", side);
    const DataType type = TRY(BindExpr(frame_, {}, *bound.offset)).type;
    const Value offset = TRY(BindConstant(frame_, *bound.offset, type));
    const bool fits =
        counts_rows || key_type.Is(TypeKind::kDate) ? type.IsIntegral() : key_type.IsNumeric() && type.IsNumeric();
    if (!offset.is_null() && fits) return Format("({}) {}", ValueToText(offset, type), side);
    if (!offset.is_null() && !counts_rows && key_type.IsDatetime() && type.IsInterval()) {
      return Format("to_{}({}) {}", type.Is(TypeKind::kYearMonthInterval) ? "months" : "microseconds", offset.integer(),
                    side);
    }
    return frame_.source.FailAt(
        bound.offset->span, {"DATATYPE_MISMATCH.RANGE_FRAME_INVALID_TYPE", ErrorKind::kTypeMismatch},
        "ROWS needs a whole number here, and RANGE a distance in the one column of its ORDER BY.");
  }

  const Frame& frame_;
  Scope scope_;
  const Expr& expr_;
  const CallClauses& clauses_;
  Call call_;
  FunctionKind kind_ = FunctionKind::kScalar;
  // For each argument, its syntax if it is a lambda.
  std::vector<const Expr*> lambdas_;
  // What makes up the call's signature.
  std::vector<uint64_t> signatures_;
  std::string order_;
  // Its error already points at its place.
  bool lambda_failed_ = false;
};

Result<TypedExpr> BindHeldCall(const Frame& frame, const Scope& scope, const Expr& call,
                               const std::shared_ptr<const HeldFunction>& function) {
  TypedExprs args;
  Schema schema;
  std::vector<uint64_t> signatures;
  for (const Expr& child : call.children) {
    const TypedExpr& arg = args.emplace_back(TRY(BindExpr(frame, scope, child)));
    schema.push_back({Format("_{}", schema.size()), arg.type});
    signatures.push_back(arg.signature);
  }
  // The program's code may change, and may read anything.
  frame.context.shared->is_repeatable = false;
  TypedExpr result = NativeArrays(function->result, std::move(args), HeldCall{function, std::move(schema)});
  result.is_volatile = function->is_volatile;
  return Signed(std::move(result), call.name, signatures);
}

// No interval has both months and days, so `time + make_interval(...)` adds the months first, and then the rest.
std::optional<Expr> WithIntervalSplit(const Expr& call) {
  if ((call.name != "+" && call.name != "-") || call.children.size() != 2) return std::nullopt;
  const Expr& interval = call.children[1];
  if (interval.kind != ExprKind::kCall || interval.name != "make_interval" || interval.children.size() < 3)
    return std::nullopt;
  const auto is_zero = [](const Expr& arg) { return arg.type.Is(TypeKind::kInt) && arg.value == Value(0); };
  if (is_zero(interval.children[0]) && is_zero(interval.children[1])) return std::nullopt;
  Expr with_months = call;
  with_months.children[1].children.resize(2);
  Expr rest = interval;
  rest.children[0] = rest.children[1] = {.span = interval.span, .value = 0, .type = TypeKind::kInt};
  return Expr{ExprKind::kCall, call.span, call.name, {}, {std::move(with_months), std::move(rest)}};
}

}  // namespace

Result<ArrayPtr> HeldCall::operator()(std::span<const ArrayPtr> arrays, int64_t rows) const {
  return function->compute(arguments, arrow::RecordBatch::Make(ToArrowSchema(arguments), rows,
                                                               arrow::ArrayVector(arrays.begin(), arrays.end())));
}

Result<TypedExpr> BindCall(const Frame& frame, const Scope& scope, const Expr& call) {
  if (call.name == "." && call.children.size() == 2 && call.children[1].type.Is(TypeKind::kString)) {
    return BindField(frame, call.span, TRY(BindExpr(frame, scope, call.children[0])), call.children[1].value.text());
  }
  if (call.name == "input_file_name" && call.children.empty()) {
    return BindColumn(frame, scope, {.kind = ExprKind::kColumn, .span = call.span, .path = {"_metadata", "file_path"}});
  }
  static constexpr auto kOfTheMoment = std::to_array<std::string_view>(
      {"current_date", "curdate", "current_timestamp", "now", "getdate", "localtimestamp", "unix_timestamp",
       "current_user", "user", "session_user", "is_member", "is_account_group_member"});
  if (std::ranges::contains(kOfTheMoment, call.name) && (call.name != "unix_timestamp" || call.children.empty()))
    frame.context.shared->is_repeatable = false;
  if (const std::optional<Expr> sum = WithIntervalSplit(call)) return BindExpr(frame, scope, *sum);
  if (KindOfFunction(call.name)) return CallBinder(frame, scope, call).Bind();
  const std::shared_ptr<const HeldFunction> held = FindHeldFunction(call.name);
  if (std::optional<TypedExpr> own = TRY(BindSqlFunction(frame, scope, call, /*only_temporary=*/held != nullptr)))
    return *std::move(own);
  if (held) return BindHeldCall(frame, scope, call, held);
  return CallBinder(frame, scope, call).Bind();
}

bool IsGenerator(const Expr& expr) {
  return expr.kind == ExprKind::kCall && KindOfFunction(expr.name) == FunctionKind::kGenerator;
}

Result<std::vector<BoundColumn>> Generate(const Frame& frame, const Expr& call, TypedExpr array, bool outer,
                                          std::span<const Identifier> aliases, PlanPtr& plan) {
  const TypedExpr element = ColumnRef(frame.context.NewColumn(), array.type.children()[0].type);
  plan = MakePlan(PlanNode::Unnest{{element.column, std::move(array)}, outer || call.name.ends_with("_outer")}, {plan});
  TypedExprs fields;
  for (const Field& field : element.type.children())
    fields.push_back(Form(field.type, Format("$0.f{}", fields.size()), {element}));
  BoundQuery generated = Projected(frame.context, plan, std::move(fields), FieldNames(element.type.children()));
  plan = generated.plan;
  TRY(Rename(frame, aliases, generated.columns));
  return std::move(generated.columns);
}

}  // namespace lakeload
