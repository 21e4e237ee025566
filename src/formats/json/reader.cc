#include "formats/json/reader.h"

#include <algorithm>
#include <array>

#include "base/each_cpu.h"
#include "base/text.h"
#include "formats/json/cursor.h"
#include "formats/json/records.h"
#include "formats/json/variant.h"
#include "formats/map_paths.h"

namespace lakeload {
namespace {

using Token = JsonCursor::Token;
using Problem = JsonCursor::Problem;

// No column can have an empty name.
std::string_view ColumnName(std::string_view key) { return key.empty() ? "_unnamed" : key; }

// Walks the record as standard JSON and, if that fails, as the options allow. `walk` starts inside the object, and
// leaves no trace if it fails. `keep` gives a padded copy.
template <typename Walk, typename Keep>
Result<bool> Parse(JsonCursor& cursor, const JsonOptions& options, std::string_view record, Walk walk, Keep keep) {
  const auto attempt = [&](std::string_view text) {
    Token root;
    cursor.Start(text);
    return cursor.Read(root) && root.IsObject() && walk();
  };
  if (attempt(record)) return true;
  const std::optional<std::string> standard = ToStandardJson(record, options);
  if (standard && attempt(keep(*standard))) return true;
  return cursor.problem() == Problem::kTooDeep ? TooDeepFailure() : Result<bool>(false);
}

std::string WhyBroken(std::string_view text, Problem problem) {
  std::string_view remedy;
  if (const std::string_view half = FindHalfSurrogate(text); problem == Problem::kBadEscape && !half.empty()) {
    return Format(
        "{} has {}, which is half of a surrogate pair and so no character, as when text is cut inside an emoji. To "
        "keep such an escape as it is written, set allowBackslashEscapingAnyCharacter to 'true'.",
        Quoted(text), half);
  }
  if (text.contains('\0')) {
    remedy = " It has NUL bytes, as UTF-16 does: set encoding, for example to 'UTF-16LE'.";
  } else if (text.contains("/*") || text.contains(" //") || text.starts_with("//")) {
    remedy = " If it has comments, set allowComments to 'true'.";
  } else if (text.starts_with('{') && problem == Problem::kControlCharacter) {
    remedy = " If strings hold raw tabs, set allowUnquotedControlChars to 'true'.";
  } else if (text.starts_with('{') && problem == Problem::kBadEscape) {
    remedy = " If a backslash may stand before any character, set allowBackslashEscapingAnyCharacter to 'true'.";
  }
  return Format("{} is not {}.{}", Quoted(text), text.starts_with('{') ? "valid JSON" : "a JSON object", remedy);
}

class RowWalker final : public JsonRecordHandler {
 public:
  explicit RowWalker(const ReadRequest& request)
      : options_(request.options.json),
        single_variant_(request.options.schema.single_variant),
        cursor_(options_),
        tree_(request, syntax_) {}

  Result<BatchPtr> ReadBlock(JsonRecords& records, ReadFaults& faults) {
    faults_ = &faults;
    tree_.Truncate(0, faults);
    texts_.clear();
    return TRY(records.NextBlock(*this)) ? tree_.Finish(faults) : nullptr;
  }

  [[nodiscard]] std::string_view TextOf(int64_t row) const { return texts_.at(row); }

  Result<bool> TakeRecord(std::string_view text) override {
    const auto walk = [&] {
      const bool is_whole = AddRecord() && cursor_.AtEnd();
      if (!is_whole) tree_.Truncate(texts_.size(), *faults_);
      return is_whole;
    };
    const bool is_whole =
        TRY(Parse(cursor_, options_, text, walk, [&](std::string_view standard) { return tree_.Keep(standard); }));
    if (is_whole) texts_.push_back(text);
    return is_whole;
  }

  void TakeBroken(std::string_view text) override {
    tree_.root().Open();
    faults_->push_back(tree_.root().Locate({.why = WhyBroken(text, cursor_.problem())}));
    texts_.push_back(text);
  }

  [[nodiscard]] bool IsFull() const override { return texts_.size() >= tree_.most_rows(); }

 private:
  std::string_view KeepAfter(char before, std::string_view text) {
    char* const copy = tree_.Allocate(text.size() + 1);
    *copy = before;
    return {copy + 1, text.copy(copy + 1, text.size())};
  }

  bool AddRecord() {
    if (!single_variant_) return AddStruct(tree_.root());
    tree_.root().Open();
    const Token start{kJsonNested, "{"};
    ColumnNode* const column = tree_.root().FindField(*single_variant_);
    bool has_value = false;
    return column != nullptr ? AddVariant(*column, start) : Skip(start, has_value);
  }

  [[gnu::noinline]] bool AddVariant(ColumnNode& node, const Token& token) {
    const char* const start = cursor_.token_start();
    if (!AddJson(cursor_, token, tree_.StartVariant())) return false;
    tree_.FinishVariant(node, [&] { return cursor_.CompactFrom(start); }, *faults_);
    return true;
  }

  LAKELOAD_FOR_EACH_CPU bool AddStruct(ColumnNode& node) {
    node.Open();
    if (!cursor_.Enter()) return false;
    for (bool is_first = true;; is_first = false) {
      ColumnNode::Successor& likely = node.likely_next();
      ColumnNode* target = likely.field;
      if (target != nullptr && target->size() < node.size() && cursor_.Repeats(likely.lead, is_first)) [[likely]] {
        node.TakeLikely();
      } else {
        const char* const start = cursor_.position();
        std::string_view name;
        const JsonCursor::Member member = cursor_.NextMember(is_first, name);
        if (member != JsonCursor::Member::kNamed) return member == JsonCursor::Member::kNoMore;
        target = node.FindField(ColumnName(name));
        if (target != nullptr) likely.lead.Set({start, cursor_.position()}, is_first);
        if (target == nullptr || target->IsFilled()) {
          if (!AddHomeless(node, ColumnName(name), target != nullptr)) return false;
          continue;
        }
      }
      if (!Add(*target)) return false;
    }
  }

  // For the rest of a value that goes into no node. `has_value` is set if it would give a column.
  bool Skip(const Token& token, bool& has_value) {
    has_value |=
        token.kind != kJsonNull && !token.IsObject() && (token.kind != kJsonNested || !options_.drop_null_fields);
    const auto skip_next = [&](auto... /*name*/) {
      Token next;
      return cursor_.Read(next) && Skip(next, has_value);
    };
    return token.kind != kJsonNested ||
           (token.IsObject() ? cursor_.EachField(skip_next) : cursor_.EachElement(skip_next));
  }

  [[gnu::noinline]] bool AddHomeless(const ColumnNode& parent, std::string_view name, bool is_repeat) {
    Token token;
    bool has_value = false;
    if (!cursor_.Read(token)) return false;
    const char* const start = cursor_.token_start();
    if (!Skip(token, has_value)) return false;
    if (!has_value || !(is_repeat || parent.IsExtra(name))) return true;
    faults_->push_back(parent.Locate({.kind = is_repeat ? ReadFault::Kind::kMisfit : ReadFault::Kind::kExtra,
                                      .why = is_repeat ? "the record has this name twice, in some letter case." : "",
                                      .json = cursor_.CompactFrom(start)},
                                     name));
    return true;
  }

  [[gnu::always_inline]] bool Add(ColumnNode& node) {
    Token token;
    if (!cursor_.Read(token)) return false;
    if (node.type().Is(TypeKind::kVariant)) [[unlikely]]
      return AddVariant(node, token);
    if (token.kind == kJsonNested) return AddNested(node, token.IsObject());
    if (token.kind == kJsonNull) {
      node.AddNull();
    } else if (node.type().IsNested()) [[unlikely]] {
      faults_->push_back(node.AddMisshapen(cursor_.CompactFrom(cursor_.token_start())));
    } else {
      node.AddText(token.is_borrowed ? KeepAfter('"', token.text) : token.text, token.kind);
    }
    return true;
  }

  [[gnu::noinline]] bool AddNested(ColumnNode& node, bool is_object) {
    const TypeKind kind = node.type().kind();
    if (is_object && kind == TypeKind::kStruct) return AddStruct(node);
    if (!is_object && kind == TypeKind::kArray) {
      node.Open();
      return cursor_.EachElement([&] {
        const bool is_whole = Add(node.child(0));
        if (is_whole) tree_.Condense(node, *faults_);
        return is_whole;
      });
    }
    const char* const start = cursor_.token_start();
    if (is_object && kind == TypeKind::kMap && !node.child(0).type().IsNested()) {
      node.Open();
      const bool is_whole = cursor_.EachField([&](std::string_view key) {
        node.child(0).AddText(KeepAfter('"', key), kJsonString);
        return Add(node.child(1));
      });
      if (is_whole) tree_.CheckKeys(node, [&] { return cursor_.CompactFrom(start); }, *faults_);
      return is_whole;
    }
    bool has_value = false;
    if (!Skip({kJsonNested, {start, 1}}, has_value)) return false;
    if (node.type().IsNested()) {
      faults_->push_back(node.AddMisshapen(cursor_.CompactFrom(start)));
    } else if (kind == TypeKind::kNull && !has_value) {
      node.AddNull();
    } else {
      node.AddText(KeepAfter(' ', cursor_.CompactFrom(start)), kJsonNested);
    }
    return true;
  }

  const JsonOptions& options_;
  const std::optional<std::string>& single_variant_;
  JsonCursor cursor_;
  JsonSyntax syntax_;
  ColumnTree tree_;
  ReadFaults* faults_ = nullptr;
  std::vector<std::string_view> texts_;
};

class SurveyWalker final : public JsonRecordHandler {
 public:
  explicit SurveyWalker(const ReadRequest& request)
      : options_(request.options), cursor_(options_.json), maps_(request.hints.maps) {}

  void Into(SchemaEvidence& evidence) {
    evidence_ = &evidence;
    fields_ = 0;
  }
  [[nodiscard]] bool IsFull() const override { return fields_ > 2 * kMaxColumns; }

  Result<bool> TakeRecord(std::string_view text) override {
    const auto walk = [&] {
      notes_.clear();
      return NoteFields(1, &maps_) && cursor_.AtEnd();
    };
    const auto keep = [&](std::string_view standard) {
      standard_.Resize(0);
      standard_.Append(standard);
      return standard_.view();
    };
    // Notes take many times the memory of their text, so a long record is first checked, and then needs few.
    is_checked_ = text.size() > kLongRecordBytes;
    const auto check = [&] { return SkipInside(/*is_object=*/true) && cursor_.AtEnd(); };
    if (is_checked_ && !TRY(Parse(cursor_, options_.json, text, check, keep))) return false;
    const bool is_whole = TRY(Parse(cursor_, options_.json, text, walk, keep));
    if (is_whole) Apply();
    return is_whole;
  }

  void TakeBroken(std::string_view /*text*/) override { evidence_->has_broken_record = true; }

 private:
  static constexpr size_t kLongRecordBytes = 1 << 20;
  static constexpr size_t kMostCheckedNotes = 4096;

  struct Noted {
    int depth = 0;
    // Empty for an element.
    std::string_view name;
    Token value;
    TypeKind given = TypeKind::kNull;
  };

  bool SkipInside(bool is_object) {
    const auto skip_next = [&](auto... /*name*/) {
      Token next;
      return cursor_.Read(next) && (next.kind != kJsonNested || SkipInside(next.IsObject()));
    };
    return is_object ? cursor_.EachField(skip_next) : cursor_.EachElement(skip_next);
  }

  // `maps` is null where none lies below.
  bool NoteFields(int depth, const MapPaths* maps) {
    return cursor_.EachField([&](std::string_view key) { return Note(ColumnName(key), depth, maps); });
  }

  bool Note(std::string_view name, int depth, const MapPaths* maps) {
    if (is_checked_ && notes_.size() >= kMostCheckedNotes) {
      Apply();
      notes_.clear();
    }
    Noted& noted = notes_.emplace_back(depth, name);
    if (!cursor_.Read(noted.value)) return false;
    if (maps != nullptr) maps = name.empty() ? maps->Elements() : maps->Below(name);
    noted.given = maps != nullptr ? maps->given() : TypeKind::kNull;
    if (noted.given == TypeKind::kVariant) return noted.value.kind != kJsonNested || SkipInside(noted.value.IsObject());
    if (!noted.value.IsObject()) noted.given = TypeKind::kNull;
    if (noted.value.kind != kJsonNested) return true;
    if (!noted.value.IsObject()) return cursor_.EachElement([&] { return Note({}, depth + 1, maps); });
    return noted.given == TypeKind::kMap ? SkipInside(/*is_object=*/true) : NoteFields(depth + 1, maps);
  }

  void Apply() {
    path_[0] = evidence_;
    for (const Noted& noted : notes_) {
      if (IsFull()) return;
      // Without inference a nested value is text, whatever it holds.
      if (noted.depth > 1 && !options_.infer_types) continue;
      SchemaEvidence& parent = *path_[noted.depth - 1];
      const size_t before = parent.size();
      SchemaEvidence& own = *(path_[noted.depth] = noted.name.empty() ? &parent.Element() : &parent.Column(noted.name));
      fields_ += parent.size() - before;
      noted.given != TypeKind::kNull ? own.Declare(MapPaths::SurveyedType(noted.given)) : Show(noted.value, own);
    }
  }

  void Show(const Token& value, SchemaEvidence& evidence) const {
    if (value.kind == kJsonNested) {
      evidence.is_struct |= value.text[0] == '{';
      if (value.text[0] == '[') evidence.Element();
    } else if (value.kind == kJsonString) {
      TextEvidence alone;
      if (options_.json.infer_timestamps && !evidence.is_string) alone.Add(value.text, time_rules_);
      evidence.is_string |= !alone.Type().IsTimestamp();
      evidence.text.Merge(alone);
    } else if (value.kind != kJsonNull) {
      evidence.text.AddCell(value.text, plain_rules_);
    }
  }

  const ReadOptions& options_;
  JsonCursor cursor_;
  const MapPaths maps_;
  const TextRules plain_rules_{.number_style = NumberStyle::kPlain};
  const TextRules time_rules_{.date_pattern = options_.text.date_pattern,
                              .timestamp_pattern = options_.text.timestamp_pattern,
                              .prefer_date = false};
  SchemaEvidence* evidence_ = nullptr;
  size_t fields_ = 0;
  // Of the current record, which shows nothing until it has turned out whole.
  std::vector<Noted> notes_;
  bool is_checked_ = false;
  std::array<SchemaEvidence*, kMaxDataNesting + 1> path_{};
  ByteBuffer standard_;
};

class JsonReader final : public FileReader {
 public:
  explicit JsonReader(const ReadRequest& request) : options_(request.options), rows_(request), survey_(request) {}

  Status Start(InputFile& file, const ByteRange& range) override { return records_.Open(file, options_, range); }
  Result<BatchPtr> Next(ReadFaults& faults) override { return rows_.ReadBlock(records_, faults); }
  Result<int64_t> LineOf(int64_t row) override { return records_.LineOf(rows_.TextOf(row)); }
  Result<std::string> RecordOf(int64_t row) override { return std::string(rows_.TextOf(row)); }
  [[nodiscard]] const ReadSummary& summary() const override { return records_.summary(); }

  Status Survey(InputFile& file, const ByteRange& range, SurveyDepth depth, SchemaEvidence& evidence,
                const Monitor& monitor) override {
    constexpr int kSampleBlocks = 8;
    TRY(Start(file, range));
    survey_.Into(evidence);
    for (int block = 0; (depth == SurveyDepth::kWhole || block < kSampleBlocks) && TRY(records_.NextBlock(survey_));
         ++block) {
      TRY(monitor.CheckCancelled());
      if (survey_.IsFull()) return TooManyColumnsFailure(file.info().path);
    }
    return {};
  }

 private:
  const ReadOptions& options_;
  JsonRecords records_;
  RowWalker rows_;
  SurveyWalker survey_;
};

}  // namespace

std::unique_ptr<FileReader> NewJsonReader(const ReadRequest& request) { return std::make_unique<JsonReader>(request); }

}  // namespace lakeload
