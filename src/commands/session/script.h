#pragma once

#include <string_view>

#include "commands/session/state.h"
#include "sql/parser.h"

namespace lakeload {

/// For text that is about to run. Besides the bindings, it knows the session's own keys, widgets and variables.
/// Use it within Guarded.
ScriptParser ParserFor(SessionState& session, std::string_view text, const Bindings& bindings, SourcePosition start);

/// Reads each statement only once those before it have run, as they may define what it uses.
Status RunScript(SessionState& session, std::string_view script, const Bindings& bindings,
                 const Session::ResultHandler& on_result);

}  // namespace lakeload
