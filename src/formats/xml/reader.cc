#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "formats/column_tree.h"
#include "formats/map_paths.h"
#include "formats/readers.h"
#include "formats/xml/parser.h"
#include "formats/xml/records.h"

namespace lakeload {
namespace {

// An element. Its attributes, and the texts beside those or beside its children, are children of their own.
struct Element {
  std::string name;
  std::string text;
  // Indices in the record: its children follow it, and `end` is past the last of its descendants.
  size_t end = 0;
  // How many elements start before it.
  size_t number = 0;
  // A declaration of a namespace, or an attribute of XML Schema. Such is no value that a plain column would lose.
  bool is_markup = false;
  bool is_attribute = false;
  bool is_nil = false;
};

class RecordParser final : public XmlHandler {
 public:
  explicit RecordParser(const XmlOptions& options) : options_(options) {}

  // What is wrong with the record, if anything.
  Result<std::optional<std::string>> Parse(std::string_view record) {
    if (!parser_) {
      is_inside_ = false;
      parser_.emplace(*this).Feed("<rows>");
      is_inside_ = true;
    }
    record_ = record;
    inner_texts_.clear();
    size_ = started_ = 0;
    open_.clear();
    text_.clear();
    is_too_deep_ = false;
    std::optional<std::string> error = parser_->Feed(record);
    if (!error && (!open_.empty() || size_ == 0)) error = "an element is not closed";
    if (error || is_too_deep_) parser_.reset();
    if (is_too_deep_)
      return Fail("NESTING_TOO_DEEP", "values nest more than {} deep, which is the limit.", kMaxDataNesting);
    return error;
  }

  [[nodiscard]] const Element& operator[](size_t index) const { return elements_[index]; }
  [[nodiscard]] bool IsSimple(size_t index) const { return elements_[index].end == index + 1; }

  template <typename Visit>
  void EachChild(size_t index, Visit visit) const {
    for (size_t child = index + 1; child < elements_[index].end; child = elements_[child].end) visit(child);
  }

  std::string_view InnerXml(size_t index) {
    if (inner_texts_.empty()) inner_texts_ = InnerTexts(record_);
    return Trimmed(inner_texts_.at(elements_[index].number));
  }

  [[nodiscard]] std::string ToJson(size_t index) const {
    std::string json;
    if (IsSimple(index)) {
      AppendJsonString(elements_[index].text, json);
      return json;
    }
    std::map<std::string_view, std::vector<std::string>> members;
    EachChild(index, [&](size_t child) { members[elements_[child].name].push_back(ToJson(child)); });
    for (const auto& [name, values] : members) {
      AppendJsonString(name, json += json.empty() ? '{' : ',');
      json += values.size() == 1 ? ":" + values[0] : ":[" + Join(values, ",") + "]";
    }
    return json + '}';
  }

 private:
  Element& Add(std::string_view prefix, std::string_view name) {
    if (size_ == elements_.size()) elements_.emplace_back();
    Element& element = elements_[size_++];
    element.name.assign(prefix).append(options_.ignore_namespace ? LocalName(name) : name);
    element.text.clear();
    element.end = size_;
    element.is_markup = element.is_attribute = element.is_nil = false;
    return element;
  }

  [[nodiscard]] std::string_view Trimmed(std::string_view text) const { return options_.trim ? Trim(text) : text; }

  void KeepLooseText() {
    if (!Trim(text_).empty()) Add(options_.value_tag, "").text = Trimmed(text_);
    text_.clear();
  }

  void OnStart(std::string_view name, Attributes attributes) override {
    is_too_deep_ |= std::ssize(open_) >= kMaxDataNesting;
    if (!is_inside_ || is_too_deep_) return;
    KeepLooseText();
    open_.push_back(size_);
    Add("", name).number = started_++;
    for (; attributes != nullptr && *attributes != nullptr; attributes += 2) {
      const std::string_view key = attributes[0];
      const std::string_view value = attributes[1] != nullptr ? attributes[1] : "";
      elements_[open_.back()].is_nil |= key == "xsi:nil" && (value == "true" || value == "1");
      if (options_.exclude_attributes) continue;
      Element& attribute = Add(options_.attribute_prefix, key);
      attribute.text = Trimmed(value);
      attribute.is_attribute = true;
      attribute.is_markup = key.starts_with("xmlns") || key.starts_with("xsi:");
    }
  }

  void OnEnd(std::string_view /*name*/) override {
    if (open_.empty() || is_too_deep_) return;
    const size_t index = open_.back();
    open_.pop_back();
    if (size_ == index + 1 && index > 0) elements_[index].text = Trimmed(std::exchange(text_, {}));
    KeepLooseText();
    elements_[index].end = size_;
  }

  void OnText(std::string_view text) override { text_ += text; }

  const XmlOptions& options_;
  std::optional<XmlParser> parser_;
  // Kept from record to record, with the memory of their strings.
  std::vector<Element> elements_;
  size_t size_ = 0;
  size_t started_ = 0;
  std::string_view record_;
  std::vector<std::string_view> inner_texts_;
  std::vector<size_t> open_;
  std::string text_;
  bool is_inside_ = false;
  bool is_too_deep_ = false;
};

class XmlReader final : public FileReader {
 public:
  explicit XmlReader(const ReadRequest& request)
      : options_(request.options),
        records_(options_),
        record_(options_.xml),
        tree_(request, syntax_),
        maps_(request.hints.maps) {}

  Status Start(InputFile& file, const ByteRange& range) override {
    file_ = &file;
    return records_.Open(file, range);
  }

  Result<BatchPtr> Next(ReadFaults& faults) override {
    faults_ = &faults;
    tree_.Truncate(0, faults);
    if (!TRY(records_.NextBlock(tree_.most_rows()))) return nullptr;
    for (const std::string_view text : records_.records()) {
      if (const std::optional<std::string> error = TRY(Parse(text))) {
        tree_.root().Open();
        faults.push_back(tree_.root().Locate({.why = Format("{} is not well-formed XML: {}.", Quoted(text), *error)}));
      } else {
        AddRecord();
      }
    }
    return tree_.Finish(faults);
  }

  Result<int64_t> LineOf(int64_t row) override { return records_.LineOf(records_.records().at(row)); }
  Result<std::string> RecordOf(int64_t row) override { return std::string(records_.records().at(row)); }
  [[nodiscard]] const ReadSummary& summary() const override { return records_.summary(); }

  Status Survey(InputFile& file, const ByteRange& range, SurveyDepth depth, SchemaEvidence& evidence,
                const Monitor& monitor) override {
    constexpr int kSampleBlocks = 8;
    TRY(Start(file, range));
    size_t fields = 0;
    for (int block = 0; (depth == SurveyDepth::kWhole || block < kSampleBlocks) && TRY(records_.NextBlock(SIZE_MAX));
         ++block) {
      TRY(monitor.CheckCancelled());
      for (const std::string_view text : records_.records()) {
        const bool is_broken = TRY(Parse(text)).has_value();
        evidence.has_broken_record |= is_broken;
        if (!is_broken) Show(0, evidence, &maps_, fields);
        if (fields > 2 * kMaxColumns) return TooManyColumnsFailure(file.info().path);
      }
    }
    return {};
  }

 private:
  Result<std::optional<std::string>> Parse(std::string_view text) {
    Result<std::optional<std::string>> outcome = record_.Parse(text);
    if (outcome) return outcome;
    return Fail(outcome.error(), "{}, line {}: {}", file_->info().path, TRY(records_.LineOf(text)),
                outcome.error().message);
  }

  [[nodiscard]] bool IsNull(size_t index) const {
    return record_[index].is_nil || (record_.IsSimple(index) && record_[index].text == options_.null_value);
  }

  // `maps` is null where none lies below.
  void Show(size_t index, SchemaEvidence& evidence, const MapPaths* maps, size_t& fields) const {
    if (index > 0 && IsNull(index)) return;
    if (maps != nullptr && maps->given() != TypeKind::kNull)
      return evidence.Declare(MapPaths::SurveyedType(maps->given()));
    if (index > 0 && record_.IsSimple(index)) evidence.text.Add(record_[index].text, options_.text);
    std::vector<SchemaEvidence*> seen;
    record_.EachChild(index, [&](size_t child) {
      if (fields > 2 * kMaxColumns) return;
      const size_t before = evidence.size();
      SchemaEvidence* const own = seen.emplace_back(&evidence.Column(record_[child].name));
      fields += evidence.size() - before;
      const MapPaths* const below = maps != nullptr ? maps->Below(record_[child].name) : nullptr;
      Show(child, *own, below != nullptr ? below->Elements() : nullptr, fields);
    });
    std::ranges::sort(seen);
    for (const auto [one, next] : seen | std::views::pairwise) one->repeats |= one == next;
  }

  void AddRecord() {
    if (!options_.schema.single_variant) return AddStruct(0, tree_.root());
    tree_.root().Open();
    if (ColumnNode* column = tree_.root().FindField(*options_.schema.single_variant)) Add(0, *column);
  }

  // Elements that share a name become an array.
  void Encode(size_t index, VariantBuilder& builder) const {
    if (IsNull(index)) return builder.AddNull();
    if (record_.IsSimple(index)) return builder.AddUntyped(record_[index].text);
    std::map<std::string_view, std::vector<size_t>> members;
    record_.EachChild(index, [&](size_t child) { members[record_[child].name].push_back(child); });
    builder.Open();
    for (const auto& [name, children] : members) {
      builder.NextField(name);
      if (children.size() > 1) builder.Open();
      for (const size_t child : children) {
        if (children.size() > 1) builder.NextElement();
        Encode(child, builder);
      }
      if (children.size() > 1) builder.CloseArray();
    }
    builder.CloseObject();
  }

  void AddStruct(size_t index, ColumnNode& node) {
    node.Open();
    if (!record_[index].text.empty()) AddField(index, options_.xml.value_tag, node);
    record_.EachChild(index, [&](size_t child) { AddField(child, record_[child].name, node); });
  }

  void AddField(size_t index, std::string_view name, ColumnNode& parent) {
    ColumnNode* const field = parent.FindField(name);
    if (field != nullptr && field->type().Is(TypeKind::kArray)) {
      if (!field->IsFilled()) field->Open();
      Add(index, field->child(0));
      tree_.Condense(*field, *faults_);
    } else if (field != nullptr && !field->IsFilled()) {
      Add(index, *field);
    } else if (field != nullptr) {
      faults_->push_back(
          parent.Locate({.kind = field->is_inferred() ? ReadFault::Kind::kUnforeseen : ReadFault::Kind::kMisfit,
                         .why = Format("the element repeats, so it needs an ARRAY, not {}.", field->type().ToSql()),
                         .json = record_.ToJson(index)},
                        name));
    } else if (parent.IsExtra(name) && !IsNull(index)) {
      faults_->push_back(parent.Locate({.kind = ReadFault::Kind::kExtra, .json = record_.ToJson(index)}, name));
    }
  }

  void Add(size_t index, ColumnNode& node) {
    const DataType& type = node.type();
    const bool is_simple = record_.IsSimple(index);
    if (IsNull(index)) {
      node.AddNull();
    } else if (type.Is(TypeKind::kVariant)) {
      Encode(index, tree_.StartVariant());
      tree_.FinishVariant(node, [&] { return record_.ToJson(index); }, *faults_);
    } else if (type.IsNested() && is_simple && record_[index].text.empty()) {
      node.Open();
    } else if (type.Is(TypeKind::kStruct) && (!is_simple || node.HasField(options_.xml.value_tag))) {
      AddStruct(index, node);
    } else if (type.Is(TypeKind::kMap) && !is_simple && !node.child(0).type().IsNested()) {
      node.Open();
      record_.EachChild(index, [&](size_t child) {
        node.child(0).AddText(tree_.Keep(record_[child].name));
        Add(child, node.child(1));
      });
      tree_.CheckKeys(node, [&] { return record_.ToJson(index); }, *faults_);
    } else if (type.IsNested()) {
      faults_->push_back(node.AddMisshapen(record_.ToJson(index)));
    } else if (is_simple) {
      node.AddText(tree_.Keep(record_[index].text));
    } else {
      AddComplexToLeaf(index, node);
    }
  }

  // A given schema leaves attributes out by giving a plain type. A STRING holds child elements as XML.
  void AddComplexToLeaf(size_t index, ColumnNode& node) {
    std::vector<size_t> values;
    record_.EachChild(index, [&](size_t child) {
      if (!record_[child].is_markup && !(record_[child].is_attribute && options_.schema.given)) values.push_back(child);
    });
    const bool is_text = values.empty() || (values.size() == 1 && record_[values[0]].name == options_.xml.value_tag);
    const bool has_attributes = std::ranges::any_of(values, [&](size_t child) { return record_[child].is_attribute; });
    if (node.is_inferred() || has_attributes || !(is_text || node.type().Is(TypeKind::kString))) {
      faults_->push_back(node.AddMisshapen(record_.ToJson(index)));
      faults_->back().why += " Use a STRUCT or, to leave attributes out, set excludeAttribute.";
    } else if (is_text) {
      node.AddText(tree_.Keep(values.empty() ? "" : record_[values[0]].text));
    } else {
      node.AddText(tree_.Keep(record_.InnerXml(index)));
    }
  }

  const ReadOptions& options_;
  InputFile* file_ = nullptr;
  XmlRecords records_;
  RecordParser record_;
  LeafSyntax syntax_;
  ColumnTree tree_;
  const MapPaths maps_;
  ReadFaults* faults_ = nullptr;
};

}  // namespace

std::unique_ptr<FileReader> NewXmlReader(const ReadRequest& request) { return std::make_unique<XmlReader>(request); }

}  // namespace lakeload
