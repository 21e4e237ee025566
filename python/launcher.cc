// The wheel's `lakeload` command. It starts the program inside the package, without Python's start-up in between.
// It uses the C library alone, as it cannot know where the bundled ones are.

#include <glob.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

int main(int /*argc*/, char** argv) {
  using Path = std::array<char, 2 * size_t{PATH_MAX}>;
  Path folder{};
  if (realpath("/proc/self/exe", folder.data()) != nullptr) {
    *std::strrchr(folder.data(), '/') = '\0';
    Path pattern{};
    size_t size = 0;
    for (const char* c = folder.data(); *c != '\0'; ++c) {
      if (std::strchr("*?[]{},\\", *c) != nullptr) pattern[size++] = '\\';
      pattern[size++] = *c;
    }
    // Where `pip install` puts packages with --target, and without it.
    std::snprintf(&pattern[size], pattern.size() - size, "/../{.,lib*/python3*/*-packages}/lakeload-%s.dist-info",
                  LAKELOAD_VERSION);
    if (glob_t found{}; glob(pattern.data(), GLOB_BRACE, nullptr, &found) == 0) {
      *std::strrchr(found.gl_pathv[0], '/') = '\0';
      Path program{};
      std::snprintf(program.data(), program.size(), "%s/lakeload/bin/lakeload", found.gl_pathv[0]);
      execv(program.data(), argv);
      std::perror(program.data());
    }
  }
  std::fputs("lakeload: cannot start the program of the Python package. Install the package again.\n", stderr);
  return 1;
}
