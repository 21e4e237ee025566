#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "plan/binder.h"

namespace lakeload {

class FlowSource;
struct FlowContext;
struct Input;
struct SourceTable;
struct TableSelection;

/// A TYPE of CREATE CONNECTION. Each list has spaces between its keys.
struct ConnectionType {
  std::string_view name;
  std::string_view required;
  /// Nothing if any other option may be given.
  std::optional<std::string_view> optional;
  /// Those that are no secret.
  std::string_view shown;
  /// If set, checks that the principal may create such a connection, and may complete it.
  Status (*prepare)(const Resolver&, Connection&) = nullptr;
  /// If set, an ingestion pipeline can read from such a connection, and this gives the tables that one of its objects
  /// stands for. See sources/connector.h.
  Result<std::vector<SourceTable>> (*find_tables)(const PlanContext&, const Connection&,
                                                  const TableSelection&) = nullptr;
};

/// Texts that stand for what a source holds, such as one for each file or partition. New rows bring a new mark.
using SourceMarks = std::set<std::string>;

/// All that the rest of the program knows of one kind of source. `sources/registry.cc` lists them.
struct SourceKind {
  using Bind = Result<BoundQuery> (*)(const PlanContext&, const SqlSource&, const Relation&);

  /// The table functions that read it.
  std::vector<std::string_view> functions;
  /// If set, tells whether it also reads this relation, which is a name.
  bool (*reads_name)(const Relation&, const Relation::Table&) = nullptr;
  /// Binds a read of all its rows. Null for Delta tables, which the binder scans itself.
  Bind scan = nullptr;
  /// Binds only the columns of a STREAM relation. Null if they are those of `scan`.
  Bind describe_stream = nullptr;
  Result<std::unique_ptr<FlowSource>> (*open_stream)(const FlowContext&, const Input&) = nullptr;
  /// Answers "is there anything new?" cheaply, without reading rows or inferring columns. It gives the same marks for
  /// as long as the source is unchanged. `known` are those of the last call, and only save work.
  Result<SourceMarks> (*mark_contents)(const PlanContext&, const Input&, const SourceMarks& known) = nullptr;
  std::vector<ConnectionType> connection_types;
};

/// The first of the context's kinds that reads the relation. Null if none does.
const SourceKind* KindOf(const PlanContext& context, const Relation& relation);

}  // namespace lakeload
