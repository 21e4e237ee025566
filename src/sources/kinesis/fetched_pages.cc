#include "sources/kinesis/fetched_pages.h"

#include <array>
#include <cstring>

namespace lakeload {
namespace {

constexpr std::array kTexts = {&KinesisRecord::sequence, &KinesisRecord::partition_key, &KinesisRecord::data};

void AppendNumber(int64_t number, std::string& out) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

int64_t TakeNumber(std::string_view& rest) {
  int64_t number = 0;
  std::memcpy(&number, rest.data(), sizeof number);
  rest.remove_prefix(sizeof number);
  return number;
}

}  // namespace

Status FetchedPages::Add(const ShardPlace& shard, const KinesisRecords& records) {
  std::string bytes;
  for (const KinesisRecord& record : records) {
    AppendNumber(record.arrival_millis, bytes);
    for (const auto text : kTexts) {
      AppendNumber(std::ssize(record.*text), bytes);
      bytes += record.*text;
    }
  }
  const std::scoped_lock lock(mutex_);
  const int64_t offset = spool_.size();
  TRY(spool_.Append(bytes));
  pages_.push_back({shard, offset, bytes.size()});
  records_ += std::ssize(records);
  return {};
}

Result<KinesisRecords> FetchedPages::Read(size_t page) {
  std::string bytes(pages_[page].size, '\0');
  if (const std::scoped_lock lock(mutex_); TRY(spool_.ReadAt(pages_[page].offset, bytes)) != bytes.size())
    return Fail("IO_ERROR", "A temporary file with records of Kinesis was cut short.");
  KinesisRecords records;
  for (std::string_view rest = bytes; !rest.empty();) {
    KinesisRecord& record = records.emplace_back();
    record.arrival_millis = TakeNumber(rest);
    for (const auto text : kTexts) {
      const auto size = static_cast<size_t>(TakeNumber(rest));
      record.*text = rest.substr(0, size);
      rest.remove_prefix(size);
    }
  }
  return records;
}

}  // namespace lakeload
