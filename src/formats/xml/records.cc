#include "formats/xml/records.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "formats/xml/parser.h"

namespace lakeload {
namespace {

constexpr size_t kNone = std::string_view::npos;

struct Markup {
  enum class Kind : uint8_t { kCutOff, kStart, kEmpty, kEnd, kOther };

  Kind kind = Kind::kCutOff;
  size_t begin = 0;
  size_t end = 0;
  std::string_view name;

  [[nodiscard]] bool Opens() const { return kind == Kind::kStart || kind == Kind::kEmpty; }
};

// The first tag, comment or the like from `from` on.
Markup NextMarkup(std::string_view text, size_t from) {
  const size_t begin = std::min(text.find('<', from), text.size());
  const std::string_view rest = text.substr(begin);
  if (rest.size() < 2) return {.begin = begin};
  if (rest[1] == '!' || rest[1] == '?') {
    for (const auto& [opening, closing] :
         {std::pair<std::string_view, std::string_view>{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}}) {
      if (!rest.starts_with(opening)) continue;
      const size_t end = rest.find(closing, opening.size());
      return end == kNone ? Markup{.begin = begin} : Markup{Markup::Kind::kOther, begin, begin + end + closing.size()};
    }
  }
  const size_t name_begin = rest[1] == '/' ? 2 : 1;
  size_t at = name_begin;
  while (at < rest.size() && rest[at] != '>' && rest[at] != '/' && rest[at] != '<' && !IsAsciiSpace(rest[at])) ++at;
  const std::string_view name = rest.substr(name_begin, at - name_begin);
  // No tag holds a `<`, so one that is broken ends there.
  for (char quote = 0; at < rest.size() && (rest[at] != '<' || (quote != 0 && rest[1] == '!')); ++at) {
    if (rest[at] == '>' && quote == 0) break;
    if (quote == 0 ? rest[at] == '"' || rest[at] == '\'' : rest[at] == quote) quote = quote == 0 ? rest[at] : '\0';
  }
  if (at == rest.size()) return {.begin = begin};
  Markup markup{rest[at - 1] == '/' ? Markup::Kind::kEmpty : Markup::Kind::kStart, begin,
                begin + at + (rest[at] == '>' ? 1 : 0), name};
  if (name_begin == 2) markup.kind = Markup::Kind::kEnd;
  if (rest[1] == '!' || name.empty()) markup.kind = Markup::Kind::kOther;
  return markup;
}

std::optional<std::string> DeclaredEncoding(std::string_view text) {
  const std::string_view declaration = text.starts_with("<?xml") ? text.substr(0, text.find('>')) : "";
  const size_t quote = declaration.find_first_of("\"'", declaration.find("encoding"));
  if (quote == kNone) return std::nullopt;
  const std::string name =
      ToUpper(declaration.substr(quote + 1, declaration.find(declaration[quote], quote + 1) - quote - 1));
  // It could be read, so it is not UTF-16, whatever it was before an editor saved it.
  return name.starts_with("UTF") ? std::nullopt : std::optional(name);
}

}  // namespace

bool XmlRecords::IsRowTag(std::string_view name) const {
  const std::string_view wanted = *options_.xml.row_tag;
  return name == wanted || (options_.xml.ignore_namespace && LocalName(name) == LocalName(wanted));
}

Status XmlRecords::Open(InputFile& file, const ByteRange& range) {
  summary_ = {};
  block_size_ = 0;
  other_names_.clear();
  lookahead_ = kMaxRecordBytes;
  options_.encoding = stated_.encoding;
  TRY(window_.Open(file, options_));
  if (!stated_.encoding) options_.encoding = DeclaredEncoding(window_.text());
  if (options_.encoding != stated_.encoding) TRY(window_.Open(file, options_));
  Markup first = NextMarkup(window_.text(), 0);
  while (first.kind == Markup::Kind::kOther) first = NextMarkup(window_.text(), first.end);
  root_ = first.kind == Markup::Kind::kStart && !IsRowTag(first.name) ? std::optional<std::string>(first.name)
                                                                      : std::nullopt;
  root_is_closed_ = !root_;
  const std::string_view lead = Trim(window_.text().substr(0, first.begin));
  if (window_.text().substr(0, 4).contains('\0')) {
    return window_.FailAt(0, kInvalidEncoding,
                          ": the text has NUL bytes, as UTF-16 does. Set encoding, for example to 'UTF-16LE'.");
  }
  if (first.kind == Markup::Kind::kCutOff && !lead.empty() && !lead.starts_with('<'))
    return window_.FailAt(0, kDamagedFile, ": the file is not XML.");

  is_first_range_ = range.begin == 0;
  range_end_ = window_.IsSeekable() ? range.end : INT64_MAX;
  done_ = (!window_.IsSeekable() && !is_first_range_) || range.first_record == ReadSummary::kNoRecord;
  // From anywhere, the next start tag of a row is a good guess.
  return done_ || is_first_range_ ? Status() : window_.Seek(range.first_record.value_or(range.begin));
}

// kNone if it is cut off.
size_t XmlRecords::RecordSize(std::string_view text) {
  Markup markup = NextMarkup(text, 0);
  const std::string_view name = markup.name;
  // Where a second one starts, if the first turns out never to close.
  size_t second = kNone;
  for (int open = 0; markup.kind != Markup::Kind::kCutOff; markup = NextMarkup(text, markup.end)) {
    if (second != kNone && markup.end - second > lookahead_) return second;
    if (markup.name != name) continue;
    if (markup.Opens() && open > 0) second = std::min(second, markup.begin);
    open += int{markup.kind == Markup::Kind::kStart} - int{markup.kind == Markup::Kind::kEnd};
    if (open == 0) return markup.end;
  }
  if (!window_.at_end() && text.size() <= kMaxRecordBytes) return kNone;
  // Each such search may cross the whole file, so after one the rest are short.
  lookahead_ = kBlockBytes;
  return second != kNone || !root_ ? second : text.rfind("</" + *root_);
}

void XmlRecords::FindRecords(size_t most) {
  constexpr size_t kMostNamed = 8;
  const std::string_view text = window_.text();
  while (records_.size() < most) {
    const Markup markup = NextMarkup(text, block_size_);
    block_size_ = markup.begin;
    if (markup.kind == Markup::Kind::kCutOff) return;
    if (markup.kind != Markup::Kind::kOther)
      root_is_closed_ = !root_ || (markup.kind == Markup::Kind::kEnd && markup.name == root_);
    if (!markup.Opens() || !IsRowTag(markup.name)) {
      if (markup.Opens() && other_names_.size() < kMostNamed && summary_.first_record == ReadSummary::kNoRecord)
        other_names_.emplace(markup.name);
      block_size_ = markup.end;
      continue;
    }
    const int64_t offset = window_.offset() + static_cast<int64_t>(markup.begin);
    summary_.first_record = std::min(summary_.first_record, offset);
    if (offset >= range_end_) {
      summary_.next_record = offset;
      done_ = true;
      return;
    }
    const size_t size = RecordSize(text.substr(markup.begin));
    if (size == kNone) return;
    block_size_ += records_.emplace_back(text.substr(markup.begin, size)).size();
  }
}

Status XmlRecords::CheckEnd() {
  if (!window_.text().empty() || !root_is_closed_) {
    return window_.FailAt(window_.offset() - (window_.text().empty() ? 1 : 0), kUnfinishedRecord,
                          ": the file ends before its elements are closed, so it was probably cut short.");
  }
  if (!is_first_range_ || summary_.first_record != ReadSummary::kNoRecord || other_names_.size() < 2) return {};
  const std::vector<std::string> names(other_names_.begin(), other_names_.end());
  return window_.FailAt(
      0, "XML_ROW_TAG_MISSING",
      Format(": the file has no element {}. Set rowTag to one of its own, such as {}, or leave it out with PATTERN.",
             Quoted(*options_.xml.row_tag), Join(names, ", ")));
}

Result<bool> XmlRecords::NextBlock(size_t most) {
  records_.clear();
  while (!done_) {
    window_.Consume(std::exchange(block_size_, 0));
    FindRecords(most);
    if (!records_.empty()) return window_.CheckEncoding(block_size_).transform([] { return true; });
    window_.Consume(std::exchange(block_size_, 0));
    if (window_.at_end() && !std::exchange(done_, true)) TRY(CheckEnd());
    if (!done_) TRY(window_.ExtendRecord());
  }
  return false;
}

std::vector<std::string_view> InnerTexts(std::string_view record) {
  std::vector<std::string_view> texts;
  std::vector<size_t> open;
  for (Markup markup = NextMarkup(record, 0); markup.kind != Markup::Kind::kCutOff;
       markup = NextMarkup(record, markup.end)) {
    if (markup.kind == Markup::Kind::kStart) open.push_back(texts.size());
    if (markup.Opens()) texts.push_back(record.substr(markup.end, 0));
    if (markup.kind != Markup::Kind::kEnd || open.empty()) continue;
    texts[open.back()] = {texts[open.back()].begin(), record.begin() + markup.begin};
    open.pop_back();
  }
  return texts;
}

Result<std::string> GuessRowTag(InputFile& file) {
  const ReadOptions options;
  TextWindow window;
  TRY(window.Open(file, options));
  std::map<std::string_view, int> counts;
  int depth = 0;
  for (Markup markup = NextMarkup(window.text(), 0); markup.kind != Markup::Kind::kCutOff;
       markup = NextMarkup(window.text(), markup.end)) {
    if (markup.Opens() && depth == 1) ++counts[markup.name];
    depth += int{markup.kind == Markup::Kind::kStart} - int{markup.kind == Markup::Kind::kEnd};
  }
  if (counts.size() > 1) std::erase_if(counts, [](const auto& entry) { return entry.second == 1; });
  if (counts.size() == 1) return std::string(counts.begin()->first);
  return Fail("XML_ROW_TAG_MISSING", "{} does not show which element is a row. Set the option rowTag to its name.",
              file.info().path);
}

}  // namespace lakeload
