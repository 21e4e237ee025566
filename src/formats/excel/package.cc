#include "formats/excel/package.h"

#include "base/text.h"
#include "formats/container/archive.h"
#include "formats/read_fault.h"

namespace lakeload {
namespace {

class ZippedPart final : public WorkbookPart {
 public:
  ZippedPart(InputFile& file, std::unique_ptr<Archive> archive, XmlHandler& handler)
      : file_(file), archive_(std::move(archive)), parser_(handler) {}

  Result<bool> ParseMore() override {
    const size_t size = TRY(archive_->Read(text_));
    if (const std::optional<std::string> error = parser_.Feed({text_.data(), size}, size == 0))
      return DamagedWorkbookFailure(file_, *error);
    return size > 0;
  }

 private:
  InputFile& file_;
  std::unique_ptr<Archive> archive_;
  std::string text_ = std::string(kBlockBytes, '\0');
  XmlParser parser_;
};

}  // namespace

Failure DamagedWorkbookFailure(const InputFile& file, std::string_view why) {
  return Fail(kDamagedFile, "Cannot read {} as an xlsx workbook: {}.", file.info().path, why);
}

Result<std::unique_ptr<WorkbookPart>> WorkbookPart::Open(InputFile& file, std::string_view name, XmlHandler& handler) {
  std::unique_ptr<Archive> archive = TRY(Archive::OpenZip(file, "an xlsx workbook"));
  while (const std::optional<Archive::Member> member = TRY(archive->Next())) {
    if (EqualsIgnoreCase(member->path, name)) return std::make_unique<ZippedPart>(file, std::move(archive), handler);
  }
  return nullptr;
}

std::string_view AttributeOf(XmlHandler::Attributes attributes, std::string_view name) {
  for (; attributes != nullptr && *attributes != nullptr; attributes += 2) {
    if (LocalName(attributes[0]) == name && attributes[1] != nullptr) return attributes[1];
  }
  return "";
}

}  // namespace lakeload
