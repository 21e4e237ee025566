#pragma once

#include <functional>

#include "commands/flows/streams.h"
#include "machine.h"

namespace lakeload::simulation {

inline constexpr const char* kCheckpoint = "/checkpoint";

/// Runs the product's statements on the machine.
class Runner {
 public:
  Runner(Machine& machine, Catalog& catalog) : machine_(machine), state_(machine.state), catalog_(catalog) {}

  Result<CommandResult> Sql(const std::string& sql);
  /// Into the table, until it has caught up. With `primary_keys` it upserts.
  Result<CommandResult> Stream(std::string query, std::function<void(const StreamProgress&)> on_progress = {},
                               const std::string& primary_keys = "");
  /// Lets something `happen` in each turn, and the actors go on a little. Then all of them run to their ends.
  void TakeTurns(int64_t turns, const std::function<void()>& happen);

 private:
  using Command = std::function<Result<CommandResult>(const CommandContext&)>;

  Result<CommandResult> Execute(const SqlSource& source, const Command& command);

  Machine& machine_;
  Machine::State& state_;
  Catalog& catalog_;
};

}  // namespace lakeload::simulation
