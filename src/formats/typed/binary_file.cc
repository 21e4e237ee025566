#include <arrow/array/array_base.h>
#include <arrow/buffer.h>

#include "formats/readers.h"
#include "formats/text_window.h"
#include "formats/typed/typed_reader.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

class BinaryFileReader final : public TypedReader {
 public:
  using TypedReader::TypedReader;

 private:
  static constexpr size_t kContent = 3;

  Result<DataPtr> Open(InputFile& /*file*/) override { return TRY(ArrayFromValues(type_, {}))->data(); }

  Status Enter(const ByteRange& range) override {
    const auto [first, end] = ChooseParts({0}, range);
    is_due_ = first < end;
    return {};
  }

  Result<DataPtr> ReadRows() override {
    if (!std::exchange(is_due_, false)) return nullptr;
    const FileInfo& info = file().info();
    const Value row(Value::Items{info.path, FloorDiv(info.modified_micros, 1000) * 1000, info.size, ""});
    DataPtr rows = TRY(ArrayFromValues(type_, {&row, 1}))->data();
    if (IsRead(kContent)) {
      if (std::cmp_greater(info.size, kMaxRecordBytes))
        return Fail("RECORD_TOO_LARGE", "it is over 256 MiB, which is the limit. Leave out the column content");
      arrow::ArrayData& content = *rows->child_data[kContent];
      content.buffers[2] = NewBuffer(info.size);
      const size_t size = TRY(file().ReadAt(0, std::span(content.buffers[2]->mutable_data_as<char>(), info.size)));
      content.GetMutableValues<int32_t>(1)[1] = static_cast<int32_t>(size);
    } else {
      rows->child_data[kContent] = nullptr;
    }
    return rows;
  }

  Result<int64_t> RowsBeforeRange() override { return 0; }

  const DataType type_ = DataType::Struct({{"path", TypeKind::kString},
                                           {"modificationTime", TypeKind::kTimestamp},
                                           {"length", TypeKind::kLong},
                                           {"content", TypeKind::kBinary}});
  bool is_due_ = false;
};

}  // namespace

std::unique_ptr<FileReader> NewBinaryFileReader(const ReadRequest& request) {
  return std::make_unique<BinaryFileReader>(request);
}

}  // namespace lakeload
