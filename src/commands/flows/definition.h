#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "commands/tables/open_table.h"
#include "sql/parser.h"

// What defines a streaming table or a materialized view, as its properties hold it. See docs/stored-formats.md.

namespace lakeload {

/// Nothing for an ordinary table.
std::optional<RefreshedKind> RefreshedKindOf(const Metadata& metadata);
/// `STREAMING TABLE`, `MATERIALIZED VIEW`, or `TABLE` for neither.
std::string_view KindWords(std::optional<RefreshedKind> kind);
Status CheckKind(const CommandContext& context, const QualifiedName& name, const Metadata& metadata,
                 std::optional<RefreshedKind> kind);
/// Fails for a streaming table or a materialized view, as neither takes this operation.
Status RefuseIfRefreshed(const CommandContext& context, const QualifiedName& name, const Metadata& metadata,
                         std::string_view operation);

/// The user's properties and the definition, with a new stream id.
Result<Properties> DefiningProperties(const CommandContext& context, const CreateRefreshedStatement& statement);
/// Whether they agree in all but what a refresh itself changes.
bool IsDefinedAlike(Properties one, Properties other);

/// Without one, the table loses its schedule. Says whether it had one.
bool SetSchedule(Metadata& metadata, const std::optional<Schedule>& schedule);
/// For ALTER COLUMN ... TYPE: puts the type into the definition's list of columns, and notes the one that it had.
Status RecordAlteredType(Metadata& metadata, std::string_view name, const Field& before, const Field& after);
/// For a new definition of `table`: gives its listed columns, where each that still has the type from before an ALTER
/// COLUMN has the table's instead. Puts the same into `redefined`.
Schema KeepAlteredTypes(const Snapshot& table, Schema listed, Metadata& redefined);

/// The statement that creates such a table, without its named flows. The location is left out if it is empty.
Result<std::string> DefinitionText(const Metadata& metadata, std::string_view name, std::string_view location = {});

/// Gives the table this flow, in the place of one of the same name.
Status SetFlow(const CommandContext& context, FlowDefinition flow, Properties& properties);
/// Gives the table's queries these of their pipeline's own names. The views' queries must be as ToStoredQuery gives
/// them.
void SetLocalNames(const LocalNames& names, Properties& properties);
/// Copies the flows and the local names of `from`.
void KeepFlows(const Metadata& from, Metadata& to);

struct StoredFlow {
  SqlSource source;
  /// A table's own query is a flow without a name.
  FlowDefinition flow;
  /// What was current when it was defined.
  FullName schema;
};

struct Definition {
  SqlSource source;
  CreateRefreshedStatement statement;
  TimeZone zone;
  /// The table's query, if it has one, and then its named flows.
  std::vector<StoredFlow> flows;
  LocalNames names;

  /// What names mean in a flow. Its query has the rights of `owner`, or else those of the session.
  [[nodiscard]] Resolver ResolverOf(const CommandContext& context, const StoredFlow& flow,
                                    const std::string& owner = {}) const;
  /// The resolver must outlive the result.
  [[nodiscard]] PlanContext Planning(const CommandContext& context, const Resolver& resolver) const;
};

Result<Definition> ReadDefinition(const Metadata& metadata, std::string_view name);

/// The columns of CLUSTER BY. A streaming table or materialized view has them in its definition, and others in the log.
Result<std::vector<std::vector<std::string>>> ClusteringColumns(const Snapshot& table);

}  // namespace lakeload
