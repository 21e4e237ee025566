#pragma once

#include <list>
#include <optional>
#include <set>
#include <vector>

#include "commands/context.h"
#include "commands/nested_context.h"
#include "lakeload/pipeline.h"
#include "plan/inputs.h"
#include "sql/ast.h"

namespace lakeload {

/// Where a definition stands, and what was current there.
struct Origin {
  std::string file;
  SqlSource source;
  FullName schema;
  TimeZone zone;

  /// Puts the file's name before an error's message.
  template <typename T>
  [[nodiscard]] Result<T> Of(Result<T> result) const {
    if (!result) result.error().message.insert(0, Format("In {}: ", file));
    return result;
  }
};

/// A statement's context, with other names and the time zone of a definition.
class DefinitionScope : public NestedContext {
 public:
  DefinitionScope(const CommandContext& outer, const Origin& origin, const LocalNames& names,
                  PlannedTables planned = {});
};

struct PipelineFlow {
  Origin origin;
  /// A dataset's own query is a flow without a name. One with a `feed` has no query.
  FlowDefinition flow;
  Pipeline::SnapshotFeed feed;
};

/// A streaming table, a materialized view, or a view that the catalog gets.
struct Dataset {
  Origin origin;
  /// As its definition spells it, and as the catalog has it.
  std::string shown;
  FullName name;
  CreateRefreshedStatement statement;
  /// It was a view with expectations. They are checked as its rows are stored in a private table, of the kind that its
  /// query calls for.
  bool was_view = false;
  /// In place of the table.
  std::optional<CreateViewStatement> view;

  /// From here on, Resolve sets them. The datasets that it reads, and those of them that it does not only stream.
  std::set<const Dataset*> inputs;
  std::set<const Dataset*> whole_inputs;
  /// Another reads its change data feed.
  bool has_feed_reader = false;
};

/// What some flows read.
struct FlowInputs {
  std::set<const Dataset*> datasets;
  std::set<const Dataset*> whole;
  std::set<const Dataset*> feeds;
  LocalNames names;
  /// Files, Kafka and the like.
  std::vector<Input> sources;
  bool has_stream = false;
  /// They call a function on a dataset, or on the version of a snapshot, so they cannot be bound before it exists.
  bool needs_tables = false;
};

/// A pipeline's definitions, and how they depend on each other.
class PipelineGraph {
 public:
  PipelineGraph(std::string name, FullName schema) : name_(std::move(name)), schema_(std::move(schema)) {}

  /// Fails for a statement that defines nothing.
  Status Add(const CommandContext& context, const Origin& origin, const Statement& statement);
  /// Those whose names are still free.
  void AdoptViews(const std::map<std::string, ViewDefinition>& views) { names_.views.insert_range(views); }
  void Add(PipelineFlow flow) { flows_.push_back(std::move(flow)); }

  /// Checks the names, and gives the datasets with each after those that it reads.
  Result<std::vector<const Dataset*>> Resolve(const CommandContext& context);

  [[nodiscard]] const Dataset* Find(const FullName& name) const;
  /// Fails for a name that is none of the datasets'.
  [[nodiscard]] Result<const Dataset*> Get(const CommandContext& context, const Origin& origin,
                                           const QualifiedName& name) const;
  [[nodiscard]] Result<std::vector<PipelineFlow>> FlowsOf(const CommandContext& context, const Dataset& dataset) const;
  [[nodiscard]] Result<FlowInputs> InputsOf(const CommandContext& context, std::span<const PipelineFlow> flows) const;
  /// All that its table is to have, with these flows.
  [[nodiscard]] Result<Properties> PropertiesOf(const CommandContext& context, const Dataset& dataset,
                                                std::span<const PipelineFlow> flows) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const FullName& schema() const { return schema_; }
  [[nodiscard]] FullName event_log() const { return {schema_[0], schema_[1], EventLogName(name_)}; }
  [[nodiscard]] const LocalNames& names() const { return names_; }
  /// Those that only the pipeline has.
  [[nodiscard]] const std::vector<PipelineFlow>& views() const { return views_; }

 private:
  Status AddTable(const CommandContext& context, Dataset dataset);
  Status AddView(const CommandContext& context, const Origin& origin, const CreateViewStatement& view);
  Status ClaimName(const Origin& origin, const QualifiedName& name, const FullName& full);
  Status AddInput(const CommandContext& context, const Input& input, FlowInputs& inputs) const;
  [[nodiscard]] std::string SuggestionFor(const QualifiedName& name) const;

  std::string name_;
  FullName schema_;
  std::list<Dataset> datasets_;
  std::vector<PipelineFlow> flows_;
  std::vector<PipelineFlow> views_;
  LocalNames names_;
  // By each full name that is defined, the file that does so.
  std::map<FullName, std::string> defined_;
};

}  // namespace lakeload
