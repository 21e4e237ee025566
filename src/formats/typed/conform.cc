#include "formats/typed/conform.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>

#include <algorithm>
#include <map>

#include "base/byte_buffer.h"
#include "base/text.h"
#include "formats/map_keys.h"
#include "formats/typed/clock_values.h"
#include "types/merge.h"
#include "types/store.h"
#include "types/text/text_column.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

using arrow::Type;
using Kind = ReadFault::Kind;

// Where stored values go.
struct Target {
  // For messages.
  std::string name;
  DataType type;
  // As in ReadColumn.
  DataType declared;
};

DataPtr Relabelled(const DataPtr& data, const DataType& type) {
  DataPtr copy = data->Copy();
  copy->type = ToArrow(type);
  return copy;
}

bool IsAllText(const arrow::BinaryArray& texts) {
  if (texts.length() == 0) return true;
  const std::string_view all(texts.GetView(0).begin(), texts.GetView(texts.length() - 1).end());
  if (FindInvalidUtf8(all)) return false;
  bool splits_character = false;
  for (int64_t row = 0; row < texts.length(); ++row) {
    const std::string_view text = texts.GetView(row);
    splits_character |= !text.empty() && IsUtf8Continuation(text[0]);
  }
  return !splits_character;
}

void FindExtras(const DataPtr& stored, const TimeZone& zone, ReadFaults& faults) {
  const Result<DataType> type = InferredTypeOf(*stored);
  if (type && WithoutVoid(*type).Is(TypeKind::kNull)) return;
  for (int64_t row = 0; row < stored->length; ++row) {
    if (stored->IsValid(row)) AppendStoredJson(stored, row, zone, faults.emplace_back(Kind::kExtra, row).json);
  }
}

// Moves the faults of a struct's field to the struct.
void Lift(ReadFaults& inner, const arrow::ArrayData& parent, const std::string& name, ReadFaults& outer) {
  for (ReadFault& fault : inner) {
    fault.row -= parent.offset;
    if (fault.row < 0 || fault.row >= parent.length || parent.IsNull(fault.row)) continue;
    fault.path.insert(fault.path.begin(), name);
    outer.push_back(std::move(fault));
  }
  inner.clear();
}

// Each step gives faults whose rows count in the array that it took, and whose paths start below that.
class Conformer {
 public:
  Conformer(const ReadRequest& request, const ReadColumn& column)
      : request_(request),
        zone_(request.options.text.zone),
        conversion_(column.conversion),
        declared_conversion_(column.declared_conversion) {}

  Result<DataPtr> Convert(const DataPtr& stored, const Target& target, ReadFaults& faults) const {
    const Type::type id = stored->type->id();
    if (id == Type::STRUCT && target.type.Is(TypeKind::kStruct)) return ConvertStruct(stored, target, faults);
    if ((id == Type::LIST && target.type.Is(TypeKind::kArray)) || (id == Type::MAP && target.type.Is(TypeKind::kMap)))
      return ConvertItems(stored, target, faults);
    if (target.type.Is(TypeKind::kVariant) && stored->type != VariantLayout())
      return ConvertToVariant(stored, target, faults);
    const bool is_nested = id == Type::STRUCT || id == Type::LIST || id == Type::MAP;
    const std::optional<DataType> leaf = LeafTypeOf(*stored);
    const bool is_clock = IsClockValue(*stored);
    if (!is_nested && !leaf && !is_clock) return ConvertForeign(stored, target);
    if (is_clock && CountType(*stored) == target.type) return Relabelled(stored, target.type);
    const DataType shown = TRY(InferredTypeOf(*stored));
    if (WithoutVoid(shown).Is(TypeKind::kNull)) return NullsOf(target.type, stored->length);
    if (IsInferred(target) && MergeTypes(target.type, shown) != target.type) {
      return Fail(kSchemaDrift, "the column {} is {}, but {} in the files before", target.name, shown.ToSql(),
                  target.type.ToSql());
    }
    if (IsFineTime(*stored)) return ConvertFineTimes(stored, target, faults);
    if (is_clock) return ConvertClockValues(stored, target, faults);
    return ConvertLeaf(stored, leaf.value_or(shown), target, faults);
  }

 private:
  [[nodiscard]] bool IsInferred(const Target& target) const {
    return conversion_ == Conversion::kInferred && target.declared.Is(TypeKind::kNull);
  }

  // Strings are never inferred as another type here, so only a table's or a hint's type can meet them.
  [[nodiscard]] Conversion TextConversion(const Target& target) const {
    const Conversion conversion = target.declared.Is(TypeKind::kNull) || conversion_ == Conversion::kInferredEarlier
                                      ? conversion_
                                      : declared_conversion_;
    return conversion == Conversion::kInferredEarlier ? conversion : Conversion::kExact;
  }

  [[nodiscard]] std::string HowToRetype(const Target& target, const DataType& type) const {
    return Format("set schemaHints to {} or, if the table has the column, run ALTER TABLE {} ALTER COLUMN {} TYPE {}",
                  Quoted(target.name + ' ' + type.ToSql()), request_.table_name.empty() ? "..." : request_.table_name,
                  target.name, type.ToSql());
  }

  static Target Below(const Target& parent, size_t index) {
    const Field& field = parent.type.children()[index];
    const Schema& declared = parent.declared.children();
    const bool is_aligned = index < declared.size() && declared[index].name == field.name;
    const std::optional<size_t> slot = is_aligned ? index : FindField(declared, field.name);
    return {parent.name + '.' + QuoteName(field.name), field.type, slot ? declared[*slot].type : DataType()};
  }

  void Report(const DataPtr& stored, int64_t row, std::string why, ReadFaults& faults) const {
    faults.push_back({.kind = Kind::kMisfit, .row = row, .why = std::move(why)});
    AppendStoredJson(stored, row, zone_, faults.back().json);
  }

  // With NULL, and a fault, for each value that is bad.
  template <typename IsBad, typename Explain>
  DataPtr Rejecting(const DataPtr& stored, IsBad is_bad, Explain explain, ReadFaults& faults) const {
    std::string valid;
    for (int64_t row = 0; row < stored->length; ++row) {
      if (!is_bad(row) || stored->IsNull(row)) continue;
      valid.resize(stored->offset + stored->length, 1);
      valid[stored->offset + row] = 0;
      Report(stored, row, explain(row), faults);
    }
    if (valid.empty()) return stored;
    for (int64_t row = 0; row < stored->length; ++row) {
      if (stored->IsNull(row)) valid[stored->offset + row] = 0;
    }
    DataPtr kept = stored->Copy();
    kept->buffers[0] = BitmapOf(valid);
    kept->null_count = arrow::kUnknownNullCount;
    return kept;
  }

  Result<DataPtr> RejectingAll(const DataPtr& stored, const std::string& why, const DataType& to,
                               ReadFaults& faults) const {
    Rejecting(stored, [](int64_t) { return true; }, [&](int64_t) -> auto& { return why; }, faults);
    return NullsOf(to, stored->length);
  }

  Result<DataPtr> ConvertToVariant(const DataPtr& stored, const Target& target, ReadFaults& faults) const {
    const DataType shown = VoidAsString(TRY(InferredTypeOf(*stored)));
    const ArrayPtr typed = arrow::MakeArray(TRY(Convert(stored, {target.name, shown, shown}, faults)));
    int64_t failed_row = 0;
    const auto encode = [&](const Value& value) { return ToVariant(value, shown); };
    return TRY(MapValues(*typed, target.type, encode, failed_row))->data();
  }

  Result<DataPtr> ConvertStruct(const DataPtr& stored, const Target& target, ReadFaults& faults) const {
    DataPtr result = Relabelled(stored, target.type);
    result->child_data.clear();
    std::vector<bool> is_read(stored->child_data.size());
    ReadFaults inner;
    const auto name_of = [&](size_t field) -> auto& { return stored->type->field(static_cast<int>(field))->name(); };
    const auto fields = MatchFields(target.type.children(), *stored->type, request_);
    if (!fields) return Failure(fields.error());
    for (const std::optional<size_t> field : *fields) {
      const Target below = Below(target, result->child_data.size());
      result->child_data.push_back(TRY(field ? Convert(stored->child_data[*field], below, inner)
                                             : NullsOf(below.type, stored->offset + stored->length)));
      if (!field) continue;
      is_read[*field] = true;
      Lift(inner, *stored, name_of(*field), faults);
    }
    if (conversion_ != Conversion::kInferred && !request_.rescues_extras) return result;
    for (size_t field = 0; field < is_read.size(); ++field) {
      if (is_read[field]) continue;
      FindExtras(stored->child_data[field], zone_, inner);
      Lift(inner, *stored, name_of(field), faults);
    }
    return result;
  }

  Result<DataPtr> ConvertItems(const DataPtr& stored, const Target& target, ReadFaults& faults) const {
    DataPtr result = Relabelled(stored, target.type);
    const DataPtr& items = stored->child_data[0];
    ReadFaults inner;
    DataPtr keys;
    if (target.type.Is(TypeKind::kArray)) {
      result->child_data[0] = TRY(Convert(items, Below(target, 0), inner));
    } else {
      keys = items->child_data[0]->Slice(items->offset, items->length);
      TRY(ConvertEntries(keys, items->child_data[1]->Slice(items->offset, items->length), target, *result, inner));
    }
    if (keys) result = WithoutEqualKeys(stored, result, target.type.children()[0].type, faults);
    const std::span offsets(stored->GetValues<int32_t>(1), stored->length + 1);
    for (ReadFault& fault : inner) {
      const int64_t row = std::ranges::upper_bound(offsets, fault.row) - offsets.begin() - 1;
      if (row < 0 || row >= stored->length || result->IsNull(row)) continue;
      fault.path.insert(fault.path.begin(),
                        keys ? KeyToText(keys, fault.row, zone_) : std::to_string(fault.row - offsets[row]));
      fault.row = row;
      faults.push_back(std::move(fault));
    }
    return result;
  }

  DataPtr WithoutEqualKeys(const DataPtr& stored, const DataPtr& maps, const DataType& key_type,
                           ReadFaults& faults) const {
    EqualKeyFinder finder(maps->child_data[0]->child_data[0]);
    const auto* offsets = maps->GetValues<int32_t>(1);
    std::optional<Value> key;
    const auto is_bad = [&](int64_t row) {
      key = finder.Find(offsets[row], offsets[row + 1]);
      return key.has_value();
    };
    const auto explain = [&](int64_t) { return ExplainEqualKeys(*key, key_type, zone_); };
    const DataPtr kept = Rejecting(stored, is_bad, explain, faults);
    maps->buffers[0] = kept->buffers[0];
    maps->null_count = kept->null_count.load();
    return maps;
  }

  // No map can hold an entry whose key is NULL or does not fit, so such an entry is a fault as a whole.
  Status ConvertEntries(const DataPtr& keys, const DataPtr& values, const Target& target, arrow::ArrayData& map,
                        ReadFaults& faults) const {
    const DataPtr new_keys = TRY(Convert(keys, Below(target, 0), faults));
    const DataPtr entries = PairUp(new_keys, TRY(Convert(values, Below(target, 1), faults)));
    entries->type = map.type->field(0)->type();
    map.child_data[0] = entries;
    if (new_keys->GetNullCount() == 0) return {};
    std::erase_if(faults, [&](const ReadFault& fault) { return new_keys->IsNull(fault.row); });
    std::string kept;
    std::vector<int32_t> kept_before = {0};
    for (int64_t i = 0; i < keys->length; ++i) {
      kept += static_cast<char>(new_keys->IsValid(i));
      kept_before.push_back(kept_before.back() + kept.back());
      if (new_keys->IsValid(i)) continue;
      Report(values, i, Format("The key is NULL or not a valid {}.", target.type.children()[0].type.ToSql()), faults);
    }
    const DataPtr filter = arrow::ArrayData::Make(arrow::boolean(), keys->length, {nullptr, BitmapOf(kept)});
    map.child_data[0] = TRY(FromArrow(arrow::compute::Filter(entries, filter))).array();
    const BufferPtr old_offsets = std::exchange(map.buffers[1], NewBuffer(map.buffers[1]->size()));
    for (int64_t i = map.offset; i <= map.offset + map.length; ++i)
      map.buffers[1]->mutable_data_as<int32_t>()[i] = kept_before[old_offsets->data_as<int32_t>()[i]];
    return {};
  }

  [[nodiscard]] Result<DataPtr> ConvertForeign(const DataPtr& stored, const Target& target) const {
    const bool is_interval = stored->type == ParquetIntervalLayout();
    const bool has_text = !is_interval && arrow::compute::CanCast(*stored->type, *arrow::utf8());
    if (has_text && target.type.Is(TypeKind::kString) && !IsInferred(target))
      return TRY(FromArrow(arrow::compute::Cast(stored, arrow::utf8()))).array();
    return Fail("UNSUPPORTED_DATA_TYPE",
                "the column {} has the type {}, which Delta lacks. Leave it out with a SELECT{}", target.name,
                is_interval ? "INTERVAL" : stored->type->ToString(),
                has_text ? ", or make it a STRING in the table or in schemaHints" : "");
  }

  Result<DataPtr> ConvertClockValues(const DataPtr& stored, const Target& target, ReadFaults& faults) const {
    const DataType& to = target.type;
    const bool is_text = to.Is(TypeKind::kString);
    if (!is_text && !to.IsFloating() && !to.Is(TypeKind::kDecimal)) {
      const std::string why =
          Format("The file has {}, and {} would not show that unit. To keep them, {}.", DescribeClockValues(*stored),
                 to.ToSql(), HowToRetype(target, InferredClockType(*stored)));
      return RejectingAll(stored, why, to, faults);
    }
    std::vector<Value> values(stored->length);
    for (int64_t row = 0; row < stored->length; ++row) {
      if (stored->IsValid(row))
        values[row] = is_text ? Value(ClockValueToText(*stored, row)) : NanosecondsAt(*stored, row);
    }
    const DataType from = is_text ? to : SecondsType();
    return ConvertLeaf(TRY(ArrayFromValues(from, values))->data(), from, target, faults);
  }

  Result<DataPtr> ConvertFineTimes(const DataPtr& stored, const Target& target, ReadFaults& faults) const {
    const DataType& to = target.type;
    const auto* times = stored->GetValues<FineTime>(1);
    if (to.Is(TypeKind::kString)) {
      std::vector<Value> texts(stored->length);
      for (int64_t row = 0; row < stored->length; ++row) {
        if (stored->IsValid(row)) texts[row] = FineTimeToText(*stored, row, zone_);
      }
      return TRY(ArrayFromValues(to, texts))->data();
    }
    const bool counts_nanos = to.Is(TypeKind::kLong);
    const auto count_at = [&](int64_t row) {
      return counts_nanos ? (Int128{times[row].micros} * 1000) + times[row].nanos : times[row].micros;
    };
    const auto is_bad = [&](int64_t row) { return counts_nanos ? !InRange(count_at(row), to) : times[row].nanos != 0; };
    const auto explain = [&](int64_t row) {
      const std::string text = Quoted(FineTimeToText(*stored, row, zone_));
      if (counts_nanos) return Format("{} is too far from 1970 for a BIGINT of nanoseconds.", text);
      return Format("{} has nanoseconds, which {} would cut. To keep them, {}.", text, to.ToSql(),
                    HowToRetype(target, TypeKind::kString));
    };
    const DataType from = counts_nanos ? to : LeafTypeOf(*stored).value_or(to);
    const DataPtr counts = Relabelled(Rejecting(stored, is_bad, explain, faults), from);
    counts->buffers[1] = NewBuffer((counts->offset + counts->length) * sizeof(int64_t));
    auto* out = counts->GetMutableValues<int64_t>(1);
    for (int64_t row = 0; row < counts->length; ++row) out[row] = static_cast<int64_t>(count_at(row));
    return ConvertLeaf(counts, from, target, faults);
  }

  Result<DataPtr> ConvertLeaf(DataPtr stored, const DataType& from, const Target& target, ReadFaults& faults) const {
    const DataType& to = target.type;
    if (from.IsNested() || !CanStore(from, to))
      return RejectingAll(stored, Format("The file's {} cannot be stored as {}.", from.ToSql(), to.ToSql()), to,
                          faults);
    if (from.Is(TypeKind::kString) || from.Is(TypeKind::kBinary)) return ConvertText(stored, target, faults);
    if (from.Is(TypeKind::kDecimal)) {
      const auto is_bad = [limit = kPowersOfTen.at(from.precision()), values = stored->GetValues<Int128>(1)](
                              int64_t row) { return values[row] >= limit || values[row] <= -limit; };
      const auto explain = [&](int64_t) { return Format("It has more digits than the file's {}.", from.ToSql()); };
      stored = Rejecting(stored, is_bad, explain, faults);
    }
    if (from == to) return stored;
    const ArrayPtr array = arrow::MakeArray(stored);
    int64_t failed_row = 0;
    if (const Result<ArrayPtr> all = StoreArray(array, from, to, zone_, failed_row)) return (*all)->data();
    std::vector<Value> values(stored->length);
    for (int64_t row = 0; row < stored->length; ++row) {
      Result<Value> value = StoreValue(ValueAt(*array, row), from, to, zone_);
      if (!value) Report(stored, row, value.error().message, faults);
      values[row] = std::move(value).value_or(Value());
    }
    return TRY(ArrayFromValues(to, values))->data();
  }

  Result<DataPtr> ConvertText(DataPtr stored, const Target& target, ReadFaults& faults) const {
    const DataType& to = target.type;
    if (to.Is(TypeKind::kBinary)) return Relabelled(stored, to);
    const arrow::BinaryArray texts(Relabelled(stored, TypeKind::kBinary));
    if (!IsAllText(texts)) {
      const auto explain = [&](int64_t row) {
        return Format("{} is not UTF-8 text. Make the column BINARY, in the table or in schemaHints.",
                      Quoted(texts.GetView(row)));
      };
      stored = Rejecting(stored, [&](int64_t row) { return FindInvalidUtf8(texts.GetView(row)); }, explain, faults);
    }
    if (to.Is(TypeKind::kString)) return Relabelled(stored, to);
    if (stored->length == 0) return NullsOf(to, 0);
    ByteBuffer padded;
    padded.Room(0);
    padded.Append({texts.GetView(0).begin(), texts.GetView(texts.length() - 1).end()});
    std::vector<std::string_view> cells(stored->length);
    for (int64_t row = 0; row < stored->length; ++row) {
      if (stored->IsValid(row))
        cells[row] = padded.view().substr(texts.value_offset(row) - texts.value_offset(0), texts.value_length(row));
    }
    const TextRules rules = RulesFor(TextConversion(target), request_);
    std::vector<CellMisfit> misfits;
    DataPtr converted = TRY(ConvertCells(cells, to, rules, misfits));
    for (const auto [row, misfit] : misfits) faults.emplace_back(MisfitFault(misfit, cells[row], to, rules)).row = row;
    return converted;
  }

  const ReadRequest& request_;
  const TimeZone& zone_;
  Conversion conversion_;
  Conversion declared_conversion_;
};

}  // namespace

Result<std::vector<std::optional<size_t>>> MatchFields(const Schema& wanted, const arrow::DataType& stored,
                                                       const ReadRequest& request) {
  std::multimap<std::string, size_t> by_key;
  for (const auto& field : stored.fields()) by_key.emplace(request.MatchKey(field->name()), by_key.size());
  std::vector<std::optional<size_t>> matches;
  for (const Field& field : wanted) {
    const auto [first, end] = by_key.equal_range(request.MatchKey(field.name));
    if (std::distance(first, end) > 1)
      return Fail("COLUMN_ALREADY_EXISTS", "it has two columns or fields named {}", QuoteName(field.name));
    matches.push_back(first == end ? std::nullopt : std::optional(first->second));
  }
  return matches;
}

Result<DataPtr> Conform(const DataPtr& stored, const std::string& name, const ReadColumn& column,
                        const ReadRequest& request, ReadFaults& faults) {
  const size_t before = faults.size();
  Result<DataPtr> converted =
      Conformer(request, column).Convert(stored, {QuoteName(name), column.type, column.declared}, faults);
  for (ReadFault& fault : std::span(faults).subspan(before)) fault.path.insert(fault.path.begin(), name);
  return converted;
}

void ReportExtra(const DataPtr& stored, const std::string& name, const ReadRequest& request, ReadFaults& faults) {
  const size_t before = faults.size();
  FindExtras(stored, request.options.text.zone, faults);
  for (ReadFault& fault : std::span(faults).subspan(before)) fault.path = {name};
}

}  // namespace lakeload
