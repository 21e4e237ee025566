#pragma once

#include <map>
#include <string>
#include <vector>

namespace lakeload {

/// `SCHEMA s` or `TABLE t` in an ingestion pipeline.
struct TableSelection {
  bool is_schema = false;
  std::vector<std::string> name;
  /// Those that the pipeline itself does not know, with their keys in lower case and without `_`. The connector
  /// refuses any that it does not know either.
  std::map<std::string, std::string> options;
};

/// How an ingestion pipeline reads one table of a source. Its texts are SQL, in which the source's names are quoted.
struct SourceTable {
  /// As the source has it. The last part names the destination by default.
  std::vector<std::string> name;
  /// What follows FROM. With STREAM, it gives the rows that are new or have changed. Without, it gives all that there
  /// are, and each refresh compares them with the table. Empty for a table that comes from a database's log.
  std::string relation;
  /// Empty if the source knows of none.
  std::vector<std::string> keys;
  /// Of a STREAM: what puts the versions of a row in order, and the condition that a row stands for its deletion.
  std::string sequence;
  std::string is_deleted;
};

}  // namespace lakeload
