// Loads the new files of a folder into a table, and prints what was loaded: load_folder TABLE FOLDER

#include <lakeload/session.h>

#include <iostream>

namespace {

lakeload::Status Print(lakeload::ResultSet& rows) {
  while (true) {
    const lakeload::Result<bool> has_row = rows.Next();
    if (!has_row) return std::unexpected(has_row.error());
    if (!*has_row) return {};
    std::cout << rows.Json() << '\n';
  }
}

lakeload::Status Load(const char* table, const char* folder) {
  lakeload::Result<lakeload::Session> session = lakeload::Session::Open({.warehouse = "lakeload-warehouse"});
  if (!session) return std::unexpected(session.error());
  return session->Load({.table = table, .path = folder}, Print);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: load_folder TABLE FOLDER\n";
    return 2;
  }
  const lakeload::Status loaded = Load(argv[1], argv[2]);
  if (!loaded) std::cerr << loaded.error().ToString() << '\n';
  return loaded ? 0 : 1;
}
