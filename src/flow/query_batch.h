#pragma once

#include "flow/flow.h"

namespace lakeload {

/// The property of a streaming table that holds the type which a column had before ALTER COLUMN changed it.
std::string AlteredFromProperty(std::string_view column);

/// A batch that is the result of a query. It holds the files that it has written.
class QueryBatch {
 public:
  /// Writes the rows under the target's metadata, which gains the columns that the flow allows. Of `plan`, only what
  /// concerns rejects is given.
  Result<BatchOutput> Write(const FlowContext& context, const BatchTarget& target, const BoundQuery& query,
                            WritePlan plan = {});

 private:
  std::optional<Transaction::Files> files_;
};

}  // namespace lakeload
