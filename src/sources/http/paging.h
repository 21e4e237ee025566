#pragma once

#include <optional>
#include <string>

#include "sources/http/client.h"
#include "sources/http/options.h"

namespace lakeload {

/// Where a reply has its records, and how it leads to the next.
struct Paging {
  enum class Kind : uint8_t { kUnstated, kSingle, kLink, kCursor, kOffset, kPage };

  static constexpr std::string_view kOptions =
      "records allowMissingRecords pagination nextLink nextCursor nextCursorHeader nextCursorField pageParameter "
      "pageSize pageSizeParameter firstPage hasMore total maxPages";

  static Result<Paging> From(const ApiOptions& options);

  /// Hands over the records of all pages or, with `enough`, stops at the page that brings that many.
  Status Read(ApiClient& client, Url url, const NamedTexts& headers, const RecordSplitter::Handler& handler,
              std::optional<int64_t> enough = {}) const;

  Kind kind = Kind::kUnstated;
  /// Nothing where the reply is to be an array.
  std::optional<FieldPath> records;
  bool allows_missing_records = false;
  /// Of the link or the cursor: in the body, in a header, or in the last record.
  std::optional<FieldPath> next;
  std::string next_header;
  std::optional<FieldPath> next_field;
  std::string parameter;
  std::string size_parameter;
  /// 0 leaves it to the server.
  int64_t size = 0;
  int64_t first = 0;
  std::optional<FieldPath> has_more;
  std::optional<FieldPath> total;
  int64_t most_pages = 1'000'000;
};

}  // namespace lakeload
