#include "python_host.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace lakeload {
namespace {

constexpr const char* kStart = R"(import sys
try:
    from lakeload._command import main
except ImportError as error:
    sys.exit(f"{sys.executable} cannot import lakeload: {error}. Install it there, or set LAKELOAD_PYTHON.")
main(sys.argv[1:]))";

// The wheel has the program in `lib/python3.12/site-packages/lakeload/bin` of its environment.
std::string FindPython() {
  if (const char* given = std::getenv("LAKELOAD_PYTHON")) return given;  // NOLINT(concurrency-mt-unsafe)
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe", ignored);
  for (int up = 0; up < 4; ++up) folder = folder.parent_path();
  const std::filesystem::path own = folder.parent_path().parent_path() / "bin" / folder.filename();
  return folder.filename().string().starts_with("python3") && std::filesystem::exists(own, ignored) ? own.string()
                                                                                                    : "python3";
}

// They point into `words`, which gain the program.
std::vector<char*> CommandLine(std::vector<std::string>& words) {
  words.insert(words.begin(), {FindPython(), "-P", "-c", kStart});
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  std::fflush(stdout);
  return pointers;
}

Error NoPython(const std::string& program, int error) {
  return {"PYTHON_NOT_FOUND", "This needs Python, and " + program + " does not start: " +
                                  std::generic_category().message(error) + ". LAKELOAD_PYTHON can name another."};
}

}  // namespace

std::vector<std::string> PythonWords(const std::string& command, const Arguments& arguments, const std::string& path) {
  std::vector<std::string> words = {"command=" + command, "warehouse=" + arguments.warehouse,
                                    "principal=" + arguments.principal, "path=" + path};
  for (const auto& [name, value] : arguments.bindings.variables)
    words.emplace_back("variable=" + name).append("=" + value);
  for (const auto& [name, value] : arguments.bindings.parameters)
    words.emplace_back("parameter=" + name).append("=" + value);
  return words;
}

Error BecomePython(std::vector<std::string> words) {
  const std::vector<char*> command = CommandLine(words);
  execvp(command[0], command.data());
  return NoPython(words[0], errno);
}

Result<bool> RunPython(std::vector<std::string> words, const std::stop_token& stop) {
  const std::vector<char*> command = CommandLine(words);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, command[0], nullptr, nullptr, command.data(), environ))
    return std::unexpected(NoPython(words[0], error));
  const std::stop_callback terminate(stop, [child] { kill(child, SIGTERM); });
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace lakeload
