#include "query/sql_writer.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "plan/expr_walk.h"
#include "query/conditions.h"
#include "types/text/number_text.h"
#include "types/text/text_cursor.h"

namespace lakeload {
namespace {

constexpr size_t kMostSqlBytes = size_t{128} << 20;
// DuckDB cannot be interrupted while it plans, so these bound that time, and the memory that it takes.
constexpr int64_t kMostOperations = 500'000;
constexpr int64_t kMostJoinsAndSubqueries = 2000;
constexpr int64_t kMostJoinsInOneTree = 256;
// DuckDB's time grows with the square of the operands of one AND or OR.
constexpr size_t kMostOperands = 128;
// DuckDB puts a column's expression in its place when it moves a condition, which can double it with each step.
constexpr int64_t kMostSubstitutedNodes = 2000;
// Above the ids that a binder gives out.
constexpr ColumnId kFirstMark = 1 << 29;

std::string Literal(const Value& value, const DataType& type);

std::string NestedLiteral(const Value::Items& items, const DataType& type) {
  const Schema& children = type.children();
  std::vector<std::string> elements;
  for (size_t start = 0; start < items.size(); start += children.size()) {
    std::vector<std::string> fields;
    fields.reserve(children.size());
    for (size_t i = 0; i < children.size(); ++i) {
      fields.push_back((type.Is(TypeKind::kArray) ? "" : Format("f{}: ", i)) +
                       Literal(items[start + i], children[i].type));
    }
    elements.push_back(type.Is(TypeKind::kArray) ? fields[0] : "{" + Join(fields, ", ") + "}");
  }
  return type.Is(TypeKind::kStruct) ? Join(elements, "") : "[" + Join(elements, ", ") + "]";
}

std::string UntypedLiteral(const Value& value, const DataType& type) {
  if (value.is_null()) return "NULL";
  if (type.IsNested()) return NestedLiteral(value.items(), type);
  switch (type.kind()) {
    case TypeKind::kBoolean: return value.boolean() ? "true" : "false";
    case TypeKind::kDecimal: return "'" + DecimalToText(value.decimal(), type.scale()) + "'";
    case TypeKind::kFloat:
    case TypeKind::kDouble: return "'" + RealToText(value.real(), type.Is(TypeKind::kFloat)) + "'";
    case TypeKind::kBinary:
    case TypeKind::kVariant: return "from_hex('" + ToHex(value.text()) + "')";
    case TypeKind::kString: {
      // DuckDB's parser stops at a NUL and rewrites some Unicode spaces.
      const bool plain = std::ranges::all_of(value.text(), [](char c) { return c >= ' ' && c <= '~' && c != '\''; });
      return plain ? "'" + value.text() + "'" : "decode(from_hex('" + ToHex(value.text()) + "'))";
    }
    case TypeKind::kDate: return Format("DATE '1970-01-01' + {}", value.integer());
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampNtz: return Format("make_timestamp({}::BIGINT)", value.integer());
    default: return Format("'{}'", value.integer());
  }
}

std::string Literal(const Value& value, const DataType& type) {
  return Format("CAST({} AS {})", UntypedLiteral(value, type), DuckTypeName(type));
}

std::string Name(ColumnId id) { return Format("c{}", id); }

class SqlWriter {
 public:
  explicit SqlWriter(Callbacks& callbacks) : callbacks_(callbacks) {}

  Result<DuckDbSql> WriteQuery(const BoundQuery& query) {
    out_ += "SELECT ";
    TRY(List(query.columns, [&](const BoundColumn& column) {
      return Put(Format("CAST({} AS {})", Name(column.id), DuckTypeName(column.type)));
    }));
    if (query.columns.empty()) out_ += "true";
    TRY(From(*query.plan));
    return DuckDbSql{with_ + out_, std::move(leases_)};
  }

 private:
  Status Put(std::string_view text) {
    out_ += text;
    if (with_.size() + out_.size() > kMostSqlBytes)
      return Fail("STATEMENT_TOO_COMPLEX", "The statement is too complex to run. Split it into steps.");
    return {};
  }

  static Status Count(int64_t& count, int64_t most, std::string_view what) {
    if (++count <= most) return {};
    return Fail("STATEMENT_TOO_COMPLEX", "The statement has over {} {}. Split it into steps.", most, what);
  }

  Status CountJoinOrSubquery() { return Count(joins_and_subqueries_, kMostJoinsAndSubqueries, "joins and subqueries"); }

  // For a plan whose joins DuckDB orders apart from those around it.
  Status FromApart(const PlanNode& node) {
    const int64_t joins_around = std::exchange(joins_in_tree_, 0);
    TRY(From(node));
    joins_in_tree_ = joins_around;
    return {};
  }

  template <typename Items, typename WriteItem>
  Status List(const Items& items, WriteItem write_item) {
    bool first = true;
    for (const auto& item : items) {
      if (!std::exchange(first, false)) out_ += ", ";
      TRY(write_item(item));
    }
    return {};
  }

  Status Names(std::span<const ColumnId> ids) {
    return List(ids, [&](ColumnId id) { return Put(Name(id)); });
  }

  Status Exprs(const TypedExprs& exprs) {
    return List(exprs, [&](const TypedExpr& expr) { return Write(expr); });
  }

  // Each starts with a comma.
  Status MoreColumns(const std::vector<NamedExpr>& columns) {
    for (const NamedExpr& column : columns) {
      out_ += ", ";
      TRY(Write(column.expr));
      out_ += " AS " + Name(column.id);
    }
    return {};
  }

  Status Write(const TypedExpr& expr) {
    if (!expr.args.empty()) TRY(Count(operations_, kMostOperations, "operations"));
    if (expr.kind == TypedKind::kSubquery) TRY(CountJoinOrSubquery());
    switch (expr.kind) {
      case TypedKind::kConstant: return WriteConstant(expr);
      case TypedKind::kColumn: return Put(Name(expr.column));
      case TypedKind::kNative: return WriteNative(expr);
      case TypedKind::kSubquery: return Nested(*expr.plan);
      case TypedKind::kLambda:
        out_ += "lambda ";
        TRY(Names(expr.parameters));
        out_ += ": ";
        return Write(expr.args[0]);
      default: break;
    }
    if (expr.operation == "and" || expr.operation == "or") return WriteJunction(expr, false);
    // Vectors are read as the type that the plan says, so that is enforced. DuckDB drops a cast that does nothing.
    const bool casts = !expr.type.Is(TypeKind::kBoolean);
    out_ += casts ? "CAST((" : "(";
    TRY(WriteForm(expr));
    return Put(casts ? ") AS " + DuckTypeName(expr.type) + ")" : ")");
  }

  // Where NULL counts as false.
  Status WriteCondition(const TypedExpr& expr) {
    return expr.operation == "and" || expr.operation == "or" ? WriteJunction(expr, true) : Write(expr);
  }

  // DuckDB computes operands in any order and for all rows. Spark stops at the first that decides, so an operand that
  // may fail goes into a CASE after those before it. The others stay in plain sight, for DuckDB to plan with.
  Status WriteJunction(const TypedExpr& junction, bool is_condition) {
    const bool is_and = junction.operation == "and";
    const std::string_view word = is_and ? " AND " : " OR ";
    const auto write = [&](const TypedExpr& operand) {
      return is_condition ? WriteCondition(operand) : Write(operand);
    };
    const auto operands = OperandsOf(junction);
    size_t last_guarded = operands.size() - 1;
    while (last_guarded > 0 && !MayFail(operands[last_guarded])) --last_guarded;
    std::vector<const TypedExpr*> plain;
    std::vector<const TypedExpr*> guarded;
    for (size_t i = 0; i < operands.size(); ++i)
      (i <= last_guarded && last_guarded > 0 && MayFail(operands[i]) ? guarded : plain).push_back(&operands[i].get());
    out_ += "(";
    TRY(WriteOperands(plain, word, is_condition));
    if (last_guarded == 0) return Put(")");
    out_.append(plain.empty() ? "" : word).append("CASE");
    for (size_t i = 0; i < last_guarded; ++i) {
      out_ += " WHEN ";
      TRY(write(operands[i]));
      out_ += !is_and ? " THEN true" : is_condition ? " IS NOT TRUE THEN false" : " IS FALSE THEN false";
    }
    out_ += " ELSE ";
    // Where NULL differs from false, the earlier operands count again.
    TRY(WriteOperands(std::span(guarded).last(is_condition ? 1 : guarded.size()), word, is_condition));
    return Put(" END)");
  }

  // Many go into groups. `least` of one value is that value, and keeps DuckDB from joining the groups again.
  Status WriteOperands(std::span<const TypedExpr* const> operands, std::string_view word, bool is_condition) {
    const size_t group_size = (operands.size() + kMostOperands - 1) / kMostOperands;
    for (size_t first = 0; first < operands.size(); first += group_size) {
      if (first > 0) out_ += word;
      if (group_size == 1) {
        TRY(is_condition ? WriteCondition(*operands[first]) : Write(*operands[first]));
        continue;
      }
      out_ += "least(";
      TRY(WriteOperands(operands.subspan(first, std::min(group_size, operands.size() - first)), word, is_condition));
      out_ += ")";
    }
    return {};
  }

  Status WriteForm(const TypedExpr& expr) {
    for (TextCursor form(expr.form); !form.AtEnd();) {
      out_ += form.TakeWhile([](char c) { return c != '$'; });
      int index = 0;
      if (!form.Skip('$')) break;
      if (form.Skip('*')) {
        TRY(Exprs(expr.args));
      } else if (form.Skip('T')) {
        out_ += DuckTypeName(expr.type);
      } else {
        TRY(form.Number(1, 9, index) ? Write(expr.args.at(index)) : Put("$"));
      }
    }
    return {};
  }

  // DuckDB would take long to parse a value such as sequence(1, 1000000).
  Status WriteConstant(const TypedExpr& constant) {
    constexpr size_t kMostLiteralItems = 100;
    if (!constant.type.IsNested() || constant.value.is_null() || constant.value.items().size() <= kMostLiteralItems)
      return Put(Literal(constant.value, constant.type));
    return WriteNative(NativeArrays(constant.type, {}, [constant](std::span<const ArrayPtr>, int64_t rows) {
      return RepeatValue(constant.type, constant.value, rows);
    }));
  }

  Status WriteNative(const TypedExpr& expr) {
    int64_t& number = native_numbers_[expr.native.get()];
    if (number == 0) number = *leases_.emplace_back(callbacks_.Lend(expr));
    out_ += Format("{}({}::BIGINT{}", TRY(callbacks_.CallerOf(expr.type, expr.is_volatile)), number,
                   expr.args.empty() ? "" : ", ");
    TRY(Exprs(expr.args));
    return Put(")");
  }

  Status Nested(const PlanNode& node) {
    out_ += "(";
    TRY(std::visit([&](const auto& step) { return WriteStep(step, node.inputs); }, node.step));
    return Put(")");
  }

  // A join stands without a SELECT around it, past which DuckDB would move no key that may fail.
  Status From(const PlanNode& node) {
    out_ += " FROM ";
    return WriteRelation(node);
  }

  Status WriteRelation(const PlanNode& node) {
    const auto* join = std::get_if<PlanNode::Join>(&node.step);
    return join != nullptr ? WriteJoin(*join, node.inputs) : Nested(node);
  }

  // Adds a column that is always true.
  Result<TypedExpr> WriteMarked(const PlanNode& node, std::string_view truth, const TypedExprs& conditions = {}) {
    TypedExpr mark = ColumnRef(kFirstMark + ++fillers_, TypeKind::kBoolean);
    out_ += Format("(SELECT *, {} AS {}", truth, Name(mark.column));
    TRY(From(node));
    TRY(WriteAll(" WHERE ", conditions));
    TRY(Put(")"));
    return mark;
  }

  // DuckDB may compute these in any order.
  Status WriteAll(std::string_view before, const TypedExprs& conditions) {
    for (const TypedExpr& condition : conditions) {
      out_ += std::exchange(before, " AND ");
      TRY(WriteCondition(condition));
    }
    return {};
  }

  // A select list cannot be empty, and no two columns may share a name.
  std::string Filler() { return Format("true AS filler{}", ++fillers_); }

  using Inputs = const std::vector<PlanPtr>&;

  Status WriteStep(const PlanNode::Scan& scan, Inputs) {
    out_ += Format("SELECT unused AS filler{}", ++fillers_);
    for (size_t i = 0; i < scan.columns.size(); ++i) out_ += Format(", s{} AS {}", i, Name(scan.columns[i]));
    return Put(Format(" FROM {}({})", Callbacks::kScan, *leases_.emplace_back(callbacks_.Lend(scan.source))));
  }

  Status WriteStep(const PlanNode::Values& values, Inputs) {
    if (values.columns.empty()) return Put("SELECT " + Filler());
    out_ += "SELECT * FROM (VALUES ";
    TRY(List(values.rows, [&](const TypedExprs& row) {
      out_ += "(";
      return Exprs(row).and_then([&] { return Put(")"); });
    }));
    out_ += Format(") AS values{}(", ++fillers_);
    TRY(Names(values.columns));
    return Put(")");
  }

  Status WriteStep(const PlanNode::Filter& filter, Inputs inputs) {
    ConditionParts parts = SplitFilter(filter.condition, *inputs[0]);
    out_ += "SELECT * FROM ";
    if (parts.rest_must_wait) {
      // DuckDB would move the condition to rows that the earlier filter drops, but moves none past a random column.
      const TypedExpr mark = TRY(WriteMarked(*inputs[0], "random() < 2", std::exchange(parts.keys, {})));
      parts.rest = {Form(TypeKind::kBoolean, "CASE WHEN $0 THEN $1 END", {mark, AllOf(parts.rest)})};
    } else {
      TRY(WriteRelation(*inputs[0]));
    }
    parts.keys.push_back(AllOf(std::move(parts.rest)));
    return WriteAll(" WHERE ", parts.keys);
  }

  Status WriteStep(const PlanNode::Extend& extend, Inputs inputs) {
    out_ += "SELECT *";
    TRY(MoreColumns(extend.columns));
    TRY(From(*inputs[0]));
    bool grows_too_large = false;
    for (const NamedExpr& column : extend.columns) {
      const int64_t nodes = substituted_nodes_[column.id] = SubstitutedNodes(column.expr);
      grows_too_large |= nodes - CountNodes(column.expr) > kMostSubstitutedNodes;
    }
    if (!grows_too_large) return {};
    // No condition moves past an OFFSET.
    for (const ColumnId id : ColumnsOf(*inputs[0])) substituted_nodes_.erase(id);
    for (const NamedExpr& column : extend.columns) substituted_nodes_.erase(column.id);
    return Put(" OFFSET 0");
  }

  [[nodiscard]] int64_t SubstitutedNodes(const TypedExpr& expr) const {
    const auto computed = substituted_nodes_.find(expr.column);
    int64_t nodes = expr.kind == TypedKind::kColumn && computed != substituted_nodes_.end() ? computed->second : 1;
    for (const TypedExpr& arg : expr.args) nodes += SubstitutedNodes(arg);
    return nodes;
  }

  Status WriteStep(const PlanNode::Reference& reference, Inputs) {
    const CommonRows& rows = *reference.rows;
    if (!common_names_.contains(&rows)) TRY(Define(rows));
    out_ += "SELECT " + Filler();
    for (size_t i = 0; i < rows.columns.size(); ++i)
      out_ += Format(", {} AS {}", Name(rows.columns[i]), Name(reference.columns[i]));
    return Put(" FROM " + common_names_.at(&rows));
  }

  // Adds them to the WITH clause, after the common rows that they use.
  Status Define(const CommonRows& rows) {
    std::string around = std::exchange(out_, "SELECT " + Filler());
    for (const ColumnId id : rows.columns) out_ += ", " + Name(id);
    TRY(FromApart(*rows.plan));
    const std::string& name = common_names_[&rows] = Format("common{}", ++fillers_);
    with_ += Format("{} {} AS MATERIALIZED ({}) ", with_.empty() ? "WITH" : ",", name, out_);
    out_ = std::move(around);
    return {};
  }

  Status WriteStep(const PlanNode::Aggregate& aggregate, Inputs inputs) {
    // The count makes it an aggregate even without others. DuckDB drops it.
    out_ += Format("SELECT count(*) AS filler{}", ++fillers_);
    TRY(MoreColumns(aggregate.keys));
    TRY(MoreColumns(aggregate.aggregates));
    TRY(From(*inputs[0]));
    if (aggregate.sets.empty()) {
      if (!aggregate.keys.empty()) out_ += " GROUP BY ";
      return List(aggregate.keys, [&](const NamedExpr& key) { return Write(key.expr); });
    }
    out_ += " GROUP BY GROUPING SETS (";
    TRY(List(aggregate.sets, [&](const std::vector<size_t>& set) {
      out_ += "(";
      return List(set, [&](size_t key) { return Write(aggregate.keys[key].expr); }).and_then([&] { return Put(")"); });
    }));
    return Put(")");
  }

  Status WriteStep(const PlanNode::Join& join, Inputs inputs) {
    out_ += "SELECT * FROM ";
    return WriteJoin(join, inputs);
  }

  Status WriteJoin(const PlanNode::Join& join, const std::vector<PlanPtr>& inputs) {
    static constexpr std::array kKinds = {"INNER", "INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"};
    TRY(CountJoinOrSubquery());
    TRY(Count(joins_in_tree_, kMostJoinsInOneTree, "joins in one query, with those of its views and subqueries"));
    const bool always = (join.kind == JoinKind::kCross && !join.condition.type.Is(TypeKind::kBoolean)) ||
                        (join.condition.IsConstant() && join.condition.value == Value(true));
    ConditionParts parts = always ? ConditionParts() : SplitJoin(join.condition, *inputs[0], *inputs[1]);
    // DuckDB hashes an outer join only if all of its condition compares one input with the other. So what concerns one
    // input alone is compared with a column of the other that is always true.
    const bool marks = join.kind != JoinKind::kInner && join.kind != JoinKind::kCross && !join.lateral &&
                       !parts.keys.empty() && parts.rest.empty();
    const auto write_input = [&](size_t input, TypedExprs& on_other) -> Status {
      if (!marks || on_other.empty()) return input == 0 ? WriteRelation(*inputs[0]) : Nested(*inputs[1]);
      const TypedExpr mark = TRY(WriteMarked(*inputs[input], "true"));
      parts.keys.push_back(Form(TypeKind::kBoolean, "$0 = $1", {AllOf(std::exchange(on_other, {})), mark}));
      return {};
    };
    TRY(write_input(0, parts.right));
    out_ += Format(" {} JOIN {}", kKinds.at(std::to_underlying(join.kind)), join.lateral ? "LATERAL " : "");
    TRY(write_input(1, parts.left));
    if (always) return Put(" ON true");
    if (!parts.left.empty()) parts.keys.push_back(AllOf(parts.left));
    if (!parts.right.empty()) parts.keys.push_back(AllOf(parts.right));
    // The conditions on one input may be what keeps the rest from failing.
    if (!parts.rest.empty()) parts.keys.push_back(AllOf({AllOf(parts.left), AllOf(parts.right), AllOf(parts.rest)}));
    return WriteAll(" ON ", parts.keys);
  }

  Status WriteStep(const PlanNode::Unnest& unnest, Inputs inputs) {
    const TypedExpr& array = unnest.array.expr;
    out_ += "SELECT *, unnest(";
    TRY(Write(unnest.outer ? Form(array.type, "CASE WHEN len($0) > 0 THEN $0 ELSE [NULL] END", {array}) : array));
    out_ += ") AS " + Name(unnest.array.id);
    return From(*inputs[0]);
  }

  Status WriteStep(const PlanNode::Combine& combine, Inputs inputs) {
    static constexpr std::array kKinds = {"UNION", "INTERSECT", "EXCEPT"};
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (input > 0) out_ += Format(" {} {}", kKinds.at(std::to_underlying(combine.kind)), combine.all ? "ALL " : "");
      for (size_t i = 0; i < combine.columns.size(); ++i) {
        out_ += Format("{} {} AS {}", i == 0 ? "SELECT" : ",", Name(combine.input_columns[input][i]),
                       Name(combine.columns[i]));
      }
      TRY(FromApart(*inputs[input]));
      for (size_t i = 0; i < combine.columns.size(); ++i) {
        int64_t& nodes = substituted_nodes_[combine.columns[i]];
        nodes = std::max(nodes, SubstitutedNodes(ColumnRef(combine.input_columns[input][i], {})));
      }
    }
    return {};
  }

  Status WriteStep(const PlanNode::Sort& sort, Inputs inputs) {
    out_ += "SELECT *";
    TRY(From(*inputs[0]));
    if (!sort.keys.empty()) out_ += " ORDER BY ";
    TRY(List(sort.keys, [&](const OrderedColumn& key) {
      return Put(Name(key.id) + OrderSuffix(key.descending, key.nulls_first));
    }));
    if (sort.limit) out_ += Format(" LIMIT {}", *sort.limit);
    return Put(sort.offset > 0 ? Format(" OFFSET {}", sort.offset) : "");
  }

  Status WriteStep(const PlanNode::Keep& keep, Inputs inputs) {
    out_ += keep.distinct ? "SELECT DISTINCT " : "SELECT ";
    if (!keep.keys.empty()) {
      out_ += "ON (";
      TRY(Names(keep.keys));
      out_ += ") ";
    }
    TRY(keep.columns.empty() ? Put(Filler()) : Names(keep.columns));
    return From(*inputs[0]);
  }

  Callbacks& callbacks_;
  std::string with_;
  std::string out_;
  std::map<const CommonRows*, std::string> common_names_;
  // For a computed column, the size of its expression with those of its columns written into it.
  std::map<ColumnId, int64_t> substituted_nodes_;
  int64_t operations_ = 0;
  int64_t joins_and_subqueries_ = 0;
  int64_t joins_in_tree_ = 0;
  std::vector<Callbacks::Lease> leases_;
  std::map<const ArrayFunction*, int64_t> native_numbers_;
  int fillers_ = 0;
};

}  // namespace

Result<DuckDbSql> WriteDuckDbSql(const BoundQuery& query, Callbacks& callbacks) {
  return SqlWriter(callbacks).WriteQuery(query);
}

}  // namespace lakeload
