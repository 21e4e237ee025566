#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "administration.h"
#include "arguments.h"
#include "lakeload/session.h"
#include "line_editor.h"
#include "output.h"
#include "pipeline_command.h"
#include "signals.h"
#include "status_line.h"

namespace lakeload {
namespace {

// A data file that took the number of a closed stream would get our messages. Writes to the stand-in fail.
void OccupyClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

Result<std::string> ReadScript(const Arguments& arguments) {
  if (arguments.text) return *arguments.text;
  const auto failure = [&] {
    return std::unexpected(Error{"IO_ERROR", "Cannot read " + arguments.file.value_or("standard input") + ": " +
                                                 std::generic_category().message(errno) + "."});
  };
  if (arguments.file && std::freopen(arguments.file->c_str(), "rb", stdin) == nullptr) return failure();
  std::string script;
  std::array<char, 65536> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), stdin)) script.append(block.data(), count);
  if (std::ferror(stdin) != 0) return failure();
  return script;
}

class SqlRunner {
 public:
  SqlRunner(Session& session, const Arguments& arguments, StatusLine& status)
      : session_(session), arguments_(arguments), status_(status) {}

  // Prints the results, and the error if there is one.
  bool RunScript(std::string_view script) {
    const CancelOnSignal cancel(&session_);
    // The signal may have come before this session was there.
    if (arguments_.job && CancelOnSignal::AskedToStop()) session_.Cancel();
    const std::jthread bar = status_.Follow(session_);
    const auto print = [&](ResultSet& result) {
      status_.Clear();
      return PrintResult(result, arguments_.format);
    };
    const Status outcome =
        arguments_.load ? session_.Load(*arguments_.load, print) : session_.Execute(script, arguments_.bindings, print);
    const bool runs_until_stopped =
        (arguments_.load && arguments_.load->watches) || (arguments_.job && arguments_.job->repeats());
    if (!outcome && runs_until_stopped && outcome.error().error_class == "CANCELLED") return true;
    if (!outcome) status_.Print(outcome.error().ToString());
    return outcome.has_value();
  }

  void RunShell() {
    LetInterruptEndReads();
    status_.Print("Lakeload " + std::string(Version()) + ". End a statement with ; and leave with Ctrl-D.");
    LineEditor editor;
    std::string script;
    for (std::string line; !CancelOnSignal::AskedToTerminate();) {
      const LineEditor::Outcome outcome = editor.Read(script.empty() ? "lakeload> " : "     ...> ", line);
      if (outcome != LineEditor::Outcome::kLine) std::fputs("\n", stderr);
      if (outcome == LineEditor::Outcome::kEnd ||
          (outcome == LineEditor::Outcome::kLine && script.empty() && IsExit(line)))
        break;
      script = outcome == LineEditor::Outcome::kLine ? script + line : "";
      if (!IsCompleteScript(script)) continue;
      editor.Remember(script);
      RunScript(std::exchange(script, {}));
    }
    if (!script.empty()) status_.Print("The last statement has no ; and was not run.");
  }

 private:
  static bool IsExit(std::string_view line) {
    const std::string_view word = line.substr(0, line.find_last_not_of("; \n") + 1);
    return word == "exit" || word == "quit";
  }

  Session& session_;
  const Arguments& arguments_;
  StatusLine& status_;
};

int RunSql(const Arguments& arguments) {
  StatusLine status;
  const bool is_shell = !arguments.load && !arguments.text && !arguments.file && isatty(STDIN_FILENO) != 0;
  const Result<std::string> script = is_shell || arguments.load ? std::string() : ReadScript(arguments);
  if (!script) {
    status.Print(script.error().ToString());
    return kExitUsage;
  }
  const SessionOptions options{arguments.warehouse, [&](const std::string& notice) { status.Print(notice); },
                               arguments.principal};
  const auto open = [&] {
    Result<Session> session = Session::Open(options);
    if (!session) status.Print(session.error().ToString());
    return session;
  };
  Result<Session> session = open();
  if (!session) return kExitFailed;
  if (arguments.job) {
    const StopOnSignal stop;
    const auto attempt = [&] {
      Result<Session> fresh = open();
      return fresh && SqlRunner(*fresh, arguments, status).RunScript(*script);
    };
    return RunJob(stop.token(), *arguments.job, options, attempt) ? 0 : kExitFailed;
  }
  SqlRunner runner(*session, arguments, status);
  if (!is_shell) return runner.RunScript(*script) ? 0 : kExitFailed;
  runner.RunShell();
  return 0;
}

}  // namespace
}  // namespace lakeload

int main(int argc, char** argv) {
  lakeload::OccupyClosedStreams();
  lakeload::IgnoreWriteSignals();
  // Each batch of a stream would otherwise give its buffers back to the system, and fault them in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  const std::expected<lakeload::Arguments, int> arguments = lakeload::ParseArguments(argc, argv);
  if (!arguments) return arguments.error();
  if (arguments->server) return lakeload::RunServer(*arguments, *arguments->server);
  if (arguments->pipeline) return lakeload::RunPipelineCommand(*arguments, *arguments->pipeline);
  if (arguments->token) return lakeload::RunTokenCommand(*arguments, *arguments->token);
  return lakeload::RunSql(*arguments);
}
