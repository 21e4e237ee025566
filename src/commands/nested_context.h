#pragma once

#include "commands/context.h"

namespace lakeload {

/// The context of work that a statement does on behalf of a definition, with that one's names, zone and text.
class NestedContext {
 public:
  NestedContext(const CommandContext& outer, Resolver resolver, TimeZone zone, SqlSource source)
      : resolver_(std::move(resolver)),
        zone_(std::move(zone)),
        source_(std::move(source)),
        planning_{outer.env,
                  resolver_,
                  outer.monitor,
                  {zone_, outer.env.clock.NowMicros(), resolver_.current_schema()[0], resolver_.current_schema()[1]},
                  outer.planning.sources,
                  outer.planning.run},
        context_{outer.env, resolver_, zone_, outer.monitor, source_, outer.engine, planning_, settings_} {}
  NestedContext(const NestedContext&) = delete;
  NestedContext& operator=(const NestedContext&) = delete;

  [[nodiscard]] const CommandContext& context() const { return context_; }

 private:
  Resolver resolver_;
  TimeZone zone_;
  SqlSource source_;
  Settings settings_;
  PlanContext planning_;
  CommandContext context_;
};

}  // namespace lakeload
