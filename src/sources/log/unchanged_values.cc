#include "sources/log/unchanged_values.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>

#include "plan/key_set.h"

namespace lakeload {
namespace {

// The values can be many and large, so memory holds only where each lies in a spool.
class Filler {
 public:
  Filler(const TableChanges& changes, const std::vector<std::string>& keys, ChangeLog& log)
      : table_(changes.table()), blocks_(*changes.blocks()), log_(log) {
    for (const std::string& key : keys) keys_.push_back(ColumnNamed(key));
    for (const std::string& name : changes.unchanged()) columns_.push_back(ColumnNamed(name));
  }

  Result<std::shared_ptr<ChangeBlocks>> Run(const RowFinder& find_rows) {
    TRY(EachChange(std::bind_front(&Filler::NoteNeed, this)));
    if (find_rows && !keys_.empty() && !known_.empty()) TRY(TakeHeldValues(find_rows));
    TRY(EachChange(std::bind_front(&Filler::Fill, this)));
    TRY(filled_->Flush());
    return filled_;
  }

 private:
  struct Place {
    int64_t offset = -1;
    size_t size = 0;
  };
  using Places = std::vector<Place>;

  struct Visit {
    const Schema& layout;
    const Change& change;
    std::vector<std::string_view> cells;
    Row key;
    // The same, unless the change has moved the row.
    Row earlier_key;
  };

  [[nodiscard]] Field ColumnNamed(const std::string& name) const {
    return blocks_.columns()[FindField(blocks_.columns(), name).value()];
  }

  Status EachChange(const std::function<Status(Visit&)>& visit) const {
    Row last_key;
    for (size_t index = 0; index < blocks_.size(); ++index) {
      const ChangeBlocks::Block block = TRY(blocks_.Load(index));
      std::vector<ArrayPtr> keys;
      keys.reserve(keys_.size());
      for (const Field& key : keys_) keys.push_back(TRY(blocks_.Convert(block, key)));
      for (size_t row = 0; row < block.changes.size(); ++row) {
        Visit each{*block.layout, block.changes[row]};
        for (const auto& column : block.cells) each.cells.push_back(column[row]);
        for (const ArrayPtr& key : keys) each.key.push_back(ValueAt(*key, static_cast<int64_t>(row)));
        each.earlier_key = each.change.type == ChangeType::kMove ? last_key : each.key;
        TRY(visit(each));
        last_key = std::move(each.key);
      }
    }
    return {};
  }

  Status NoteNeed(const Visit& each) {
    if (std::ranges::any_of(each.cells, [](std::string_view cell) { return IsUnchanged(cell); }))
      known_.try_emplace(each.earlier_key, columns_.size());
    return {};
  }

  Result<Place> Keep(std::string_view cell) {
    const Place place{values_.size(), cell.size()};
    TRY(values_.Append(cell));
    return place;
  }

  Status TakeHeldValues(const RowFinder& find_rows) {
    std::shared_ptr<KeySet> wanted;
    if (const DataType& type = keys_[0].type; !type.IsNested() && !type.IsFloating()) {
      std::vector<Value> firsts;
      firsts.reserve(known_.size());
      for (const auto& [key, places] : known_) firsts.push_back(key[0]);
      const ArrayPtr values = TRY(ArrayFromValues(type, firsts));
      wanted = std::make_shared<KeySet>(type, std::span(&values, 1));
    }
    Schema columns = keys_;
    columns.append_range(columns_);
    return find_rows(columns, wanted, [&](const BatchPtr& batch) -> Status {
      const std::vector<ArrayPtr>& arrays = batch->columns();
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        Row key;
        for (size_t i = 0; i < keys_.size(); ++i) key.push_back(ValueAt(*arrays[i], row));
        const auto found = known_.find(key);
        for (size_t i = 0; found != known_.end() && i < columns_.size(); ++i) {
          const Value value = ValueAt(*arrays[keys_.size() + i], row);
          if (!value.is_null()) found->second[i] = TRY(Keep(CellOf(value, columns_[i].type)));
        }
      }
      return {};
    });
  }

  Result<std::optional<std::string>> Recall(const Visit& each, size_t column, Place place) {
    if (place.offset >= 0) {
      std::string value(place.size, '\0');
      TRY(values_.ReadAt(place.offset, value));
      return value;
    }
    std::vector<std::string_view> keys;
    for (const Field& key : keys_) {
      if (const std::optional<size_t> slot = FindField(each.layout, key.name)) keys.push_back(each.cells[*slot]);
    }
    if (keys.empty() || keys.size() < keys_.size()) return std::nullopt;
    return log_.CurrentValue(table_, columns_[column], keys_, keys);
  }

  Status Fill(Visit& each) {
    const auto own = known_.find(each.key);
    // A delete keeps them, for the move that may follow.
    const bool is_remembered = own != known_.end() && each.change.type != ChangeType::kDelete;
    std::vector<std::optional<std::string>> recalled(columns_.size());
    Places places(columns_.size());
    for (size_t column = 0; column < columns_.size(); ++column) {
      const std::optional<size_t> slot = FindField(each.layout, columns_[column].name);
      if (!slot) continue;
      std::string_view& cell = each.cells[*slot];
      if (IsUnchanged(cell)) {
        // A row that has moved into the copied part of a table has no past there.
        if (each.change.type != ChangeType::kInsert) places[column] = known_.at(each.earlier_key)[column];
        recalled[column] = TRY(Recall(each, column, places[column]));
        cell = recalled[column] ? std::string_view(*recalled[column]) : std::string_view();
      } else if (is_remembered && cell.begin() != nullptr) {
        places[column] = TRY(Keep(cell));
      }
    }
    if (is_remembered) own->second = std::move(places);
    TRY(filled_->SetLayout(each.layout));
    return filled_->Add(each.change, each.cells);
  }

  const LogTable& table_;
  const ChangeBlocks& blocks_;
  ChangeLog& log_;
  Schema keys_;
  // Those that have unchanged cells.
  Schema columns_;
  // For each row that a change needs, its latest values in those columns.
  std::map<Row, Places> known_;
  Spool values_;
  std::shared_ptr<ChangeBlocks> filled_ = blocks_.EmptyCopy();
};

}  // namespace

Result<std::shared_ptr<ChangeBlocks>> FillUnchanged(const TableChanges& changes, const std::vector<std::string>& keys,
                                                    const RowFinder& find_rows, ChangeLog& log) {
  return Filler(changes, keys, log).Run(find_rows);
}

}  // namespace lakeload
