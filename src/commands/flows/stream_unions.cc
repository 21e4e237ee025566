#include "commands/flows/stream_unions.h"

#include <algorithm>
#include <ranges>

#include "plan/inputs.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

using Queries = std::vector<QueryPtr>;

// Each part of a union would keep its own state, and so count or keep a key once for each.
bool HasStateAboveUnion(const PlanNode& node, bool is_below_state) {
  if (std::holds_alternative<PlanNode::Combine>(node.step) && is_below_state) return true;
  const auto* keep = std::get_if<PlanNode::Keep>(&node.step);
  is_below_state |= std::holds_alternative<PlanNode::Aggregate>(node.step) || (keep != nullptr && keep->distinct);
  return std::ranges::any_of(node.inputs,
                             [&](const PlanPtr& input) { return HasStateAboveUnion(*input, is_below_state); });
}

class UnionSplitter {
 public:
  UnionSplitter(const PlanContext& context, const SqlSource& source) : context_(context), source_(source) {}

  [[nodiscard]] Result<std::vector<Input>> StreamsOf(const Query& query) const {
    std::vector<Input> streams;
    for (Input& input : TRY(FindInputs(context_, source_, query))) {
      if (input.relation.streams) streams.push_back(std::move(input));
    }
    return streams;
  }

  // `with` are the common tables of the queries around it.
  [[nodiscard]] Result<Queries> Split(const QueryPtr& query, std::vector<CommonTable> with) const {
    if (TRY(StreamsOf(*query)).size() < 2) return Queries{query};
    with.append_range(query->with);
    Queries parts;
    const auto add = [&](auto body) {
      Query part = *query;
      part.body = std::move(body);
      parts.push_back(std::make_shared<const Query>(std::move(part)));
    };
    if (const auto* inner = std::get_if<QueryPtr>(&query->body)) {
      for (const QueryPtr& part : TRY(Split(*inner, with))) add(part);
    } else if (const auto* select = std::get_if<SelectBlock>(&query->body); select != nullptr && select->from) {
      for (Relation& from : TRY(Split(*select->from, with))) {
        SelectBlock part = *select;
        part.from = std::move(from);
        add(std::move(part));
      }
    } else if (const auto* both = std::get_if<SetOperation>(&query->body);
               both != nullptr && TRY(JoinsStreams(*both))) {
      const Schema wanted = TRY(ColumnsOf({query->span, with, *both}));
      for (const QueryPtr& input : both->inputs) {
        for (const QueryPtr& part : TRY(Split(input, with))) add(Conformed(part, wanted));
      }
    }
    return parts.empty() ? Queries{query} : parts;
  }

 private:
  [[nodiscard]] Result<std::vector<Relation>> Split(const Relation& relation,
                                                    const std::vector<CommonTable>& with) const {
    std::vector<Relation> parts;
    if (const auto* subquery = std::get_if<Relation::Subquery>(&relation.form)) {
      for (const QueryPtr& part : TRY(Split(subquery->query, with)))
        parts.emplace_back(relation).form = Relation::Subquery{part};
    } else if (const auto* join = std::get_if<Relation::Joined>(&relation.form)) {
      for (size_t side = 0; side < join->inputs.size() && parts.size() < 2; ++side) {
        parts.clear();
        for (Relation& part : TRY(Split(join->inputs[side], with)))
          std::get<Relation::Joined>(parts.emplace_back(relation).form).inputs[side] = std::move(part);
      }
    }
    return parts.empty() ? std::vector{relation} : parts;
  }

  [[nodiscard]] Result<bool> JoinsStreams(const SetOperation& operation) const {
    if (operation.kind != SetOperation::Kind::kUnion || !operation.all) return false;
    for (const QueryPtr& input : operation.inputs) {
      if (TRY(StreamsOf(*input)).empty()) return false;
    }
    return true;
  }

  [[nodiscard]] Result<Schema> ColumnsOf(const Query& query) const {
    return TRY(Binder(context_.Fresh(), source_).BindQuery(query)).ToSchema();
  }

  // With the names and types that the union gives its columns.
  static SelectBlock Conformed(const QueryPtr& part, const Schema& wanted) {
    SelectBlock select;
    Relation& from = select.from.emplace(part->span, Relation::Subquery{part});
    from.alias = Identifier{"part", part->span};
    for (const Field& column : wanted) {
      const Identifier& own = from.column_aliases.emplace_back(Format("c{}", select.items.size()), part->span);
      const Expr value{.kind = ExprKind::kColumn, .span = part->span, .path = {own.text}};
      const Expr cast{.kind = ExprKind::kCast, .span = part->span, .children = {value}, .type = column.type};
      select.items.push_back({cast, {{column.name, part->span}}});
    }
    return select;
  }

  const PlanContext& context_;
  const SqlSource& source_;
};

}  // namespace

Result<Queries> SplitStreamUnion(const PlanContext& context, const SqlSource& source, const QueryPtr& query) {
  const UnionSplitter splitter(context, source);
  const std::vector<Input> streams = TRY(splitter.StreamsOf(*query));
  // The columns of files may change from one batch to the next, so their places in a union are not fixed.
  if (streams.size() < 2 || std::ranges::contains(streams, &FilesKind(), &Input::kind)) return Queries{query};
  if (HasStateAboveUnion(*TRY(Binder(context.Fresh(), source).BindQuery(*query)).plan, /*is_below_state=*/false)) {
    return source.FailAt(query->span, "UNSUPPORTED_FEATURE.STREAMING_QUERY",
                         "A union of streams cannot be aggregated or rid of duplicates. Stream it into a table first.");
  }
  return splitter.Split(query, {});
}

}  // namespace lakeload
