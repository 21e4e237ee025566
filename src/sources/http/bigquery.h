#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sources/http/client.h"
#include "types/data_type.h"

namespace lakeload {

struct BigQueryTable {
  std::string name;
  Schema columns;
  /// It differs after each change, unless the table is streamed into.
  std::string version;
  bool is_streamed_into = false;
};

/// One dataset, through the REST API. It runs no job, so nothing is billed.
class BigQueryDataset {
 public:
  /// `members` is the text of a JSON object that has yet to be closed.
  using RowHandler = std::function<Status(std::string members)>;

  BigQueryDataset(std::unique_ptr<ApiClient> client, std::string_view project, std::string_view dataset);

  Result<std::vector<std::string>> ListTables();
  Result<BigQueryTable> Describe(const std::string& name);
  /// Fails if the table changes meanwhile, as its pages would then not fit together.
  Status Read(const BigQueryTable& table, const RowHandler& handler);

 private:
  Status EachItem(const Url& url, const std::string& list, const std::string& next,
                  const std::function<Status(const JsonNode&)>& visit);

  std::unique_ptr<ApiClient> client_;
  std::string path_;
};

}  // namespace lakeload
