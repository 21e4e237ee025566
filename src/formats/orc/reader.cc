#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <orc/OrcFile.hh>

#include "formats/readers.h"
#include "formats/text_window.h"
#include "formats/typed/byte_cursor.h"
#include "formats/typed/calendar.h"
#include "formats/typed/typed_reader.h"
#include "types/calendar.h"

// This calls the ORC library itself: Arrow's adapter wraps timestamps outside the years 1677 to 2262.

namespace lakeload {
namespace {

// As Spark reads the decimals of Hive 0.11, which state no scale.
constexpr int kUnboundedScale = 18;

// Of the file's tail, and of its footer. The library has no calls for these.
constexpr int kFooterField = 2;
constexpr int kEncryptionField = 10;
constexpr int kCalendarField = 11;

class OrcInput final : public orc::InputStream {
 public:
  explicit OrcInput(InputFile& file) : file_(file) {}

  [[nodiscard]] uint64_t getLength() const override { return file_.info().size; }
  [[nodiscard]] uint64_t getNaturalReadSize() const override { return kBlockBytes; }
  [[nodiscard]] const std::string& getName() const override { return file_.info().path; }
  void read(void* into, uint64_t length, uint64_t offset) override {
    const Result<size_t> size = file_.ReadAt(static_cast<int64_t>(offset), {static_cast<char*>(into), length});
    if (size != length) throw std::runtime_error(size ? "it is cut off" : size.error().message);
  }

 private:
  InputFile& file_;
};

// The library allocates, and clears, as much as a length in the file asks for.
class BoundedPool final : public orc::MemoryPool {
 public:
  void AllowFor(int64_t file_bytes) { most_bytes_ = std::max<uint64_t>(kMaxRecordBytes, file_bytes * 16); }

  char* malloc(uint64_t size) override {
    if (size > most_bytes_) throw std::runtime_error("it states an impossible length");
    return static_cast<char*>(::operator new(size));
  }
  void free(char* bytes) override { ::operator delete(bytes); }

 private:
  uint64_t most_bytes_ = 0;
};

// The bytes of a field of a protocol buffer whose fields are all numbers or have a length.
std::string_view FindProtoField(std::string_view message, uint64_t number) {
  for (ByteCursor cursor(message); cursor.left() > 0;) {
    const uint64_t tag = cursor.Unsigned();
    const char* start = cursor.position();
    const uint64_t value = cursor.Unsigned();
    const std::string_view field = (tag & 7) == 2 ? cursor.Take(value) : std::string_view(start, cursor.position());
    if (tag >> 3 == number) return field;
  }
  return {};
}

// With a row for each of `is_chosen`: the next of `data` where that is set, and NULL elsewhere.
DataPtr Spread(const DataPtr& data, std::string_view is_chosen) {
  const arrow::Type::type id = data->type->id();
  const bool has_offsets = id == arrow::Type::LIST || id == arrow::Type::MAP || arrow::is_binary_like(id);
  const size_t width = has_offsets ? sizeof(int32_t) : std::max(data->type->byte_width(), 0);
  std::string valid;
  std::string values;
  int64_t next = 0;
  const auto append_next = [&] { values.append(data->GetValues<char>(1, 0) + (next * width), width); };
  for (const char chosen : is_chosen) {
    valid += static_cast<char>(chosen != 0 && data->IsValid(next));
    if (id == arrow::Type::BOOL) {
      values += static_cast<char>(chosen != 0 && arrow::bit_util::GetBit(data->buffers[1]->data(), next));
    } else if (width > 0) {
      chosen != 0 || has_offsets ? append_next() : values.resize(values.size() + width);
    }
    next += chosen;
  }
  if (has_offsets) append_next();
  DataPtr spread = data->Copy();
  spread->length = std::ssize(is_chosen);
  spread->null_count = arrow::kUnknownNullCount;
  spread->buffers[0] = BitmapOf(valid);
  if (id != arrow::Type::STRUCT) {
    spread->buffers[1] = id == arrow::Type::BOOL ? BitmapOf(values) : CopyToBuffer(values);
    return spread;
  }
  for (DataPtr& field : spread->child_data) field = Spread(field, is_chosen);
  return spread;
}

// Copies the first `count` values of the library's vectors.
class VectorCopier {
 public:
  explicit VectorCopier(bool is_julian) : is_julian_(is_julian) {}

  [[nodiscard]] DataPtr Copy(const orc::Type& type, const orc::ColumnVectorBatch& vector, size_t count) const {
    // The type is set below.
    DataPtr data = arrow::ArrayData::Make(arrow::int8(), static_cast<int64_t>(count), {nullptr}, 0);
    if (vector.hasNulls) {
      data->buffers[0] = BitmapOf({vector.notNull.data(), count});
      data->null_count = arrow::kUnknownNullCount;
    }
    const auto numbers = [&]<typename Vector>(LayoutPtr layout, const Vector& typed) {
      data->type = std::move(layout);
      data->buffers.push_back(
          CopyToBuffer({reinterpret_cast<const char*>(typed.data.data()), count * sizeof *typed.data.data()}));
    };
    switch (type.getKind()) {
      case orc::BOOLEAN:
        data->type = arrow::boolean();
        data->buffers.push_back(
            BitmapOf({reinterpret_cast<const char*>(As<orc::ByteVectorBatch>(vector).data.data()), count}));
        break;
      case orc::BYTE: numbers(arrow::int8(), As<orc::ByteVectorBatch>(vector)); break;
      case orc::SHORT: numbers(arrow::int16(), As<orc::ShortVectorBatch>(vector)); break;
      case orc::INT: numbers(arrow::int32(), As<orc::IntVectorBatch>(vector)); break;
      case orc::LONG: numbers(arrow::int64(), As<orc::LongVectorBatch>(vector)); break;
      case orc::FLOAT: numbers(arrow::float32(), As<orc::FloatVectorBatch>(vector)); break;
      case orc::DOUBLE: numbers(arrow::float64(), As<orc::DoubleVectorBatch>(vector)); break;
      case orc::DATE:
        Fill<int32_t>(*data, arrow::date32(), vector,
                      [&, days = As<orc::LongVectorBatch>(vector).data.data()](size_t i) {
                        if (!std::in_range<int32_t>(days[i])) throw std::runtime_error("a date is out of range");
                        return static_cast<int32_t>(is_julian_ ? FromJulianDays(days[i]) : days[i]);
                      });
        break;
      case orc::TIMESTAMP:
      case orc::TIMESTAMP_INSTANT:
        CopyTimes(As<orc::TimestampVectorBatch>(vector), type.getKind() == orc::TIMESTAMP_INSTANT, *data);
        break;
      case orc::DECIMAL: CopyDecimals(type, vector, *data); break;
      case orc::STRING:
      case orc::VARCHAR:
      case orc::CHAR: CopyTexts(As<orc::StringVectorBatch>(vector), arrow::utf8(), *data); break;
      case orc::LIST:
      case orc::MAP: CopyItems(type, vector, *data); break;
      case orc::STRUCT: CopyFields(type, As<orc::StructVectorBatch>(vector), *data); break;
      case orc::UNION: CopyMembers(type, As<orc::UnionVectorBatch>(vector), *data); break;
      default: CopyTexts(As<orc::StringVectorBatch>(vector), arrow::binary(), *data);
    }
    return data;
  }

 private:
  template <typename Vector>
  static const Vector& As(const orc::ColumnVectorBatch& vector) {
    return dynamic_cast<const Vector&>(vector);
  }

  static bool IsValid(const orc::ColumnVectorBatch& vector, size_t i) {
    return !vector.hasNulls || vector.notNull.data()[i] != 0;
  }

  template <typename T, typename Get>
  static void Fill(arrow::ArrayData& data, LayoutPtr layout, const orc::ColumnVectorBatch& vector, Get get) {
    const auto count = static_cast<size_t>(data.length);
    data.type = std::move(layout);
    T* values = data.buffers.emplace_back(NewBuffer(count * sizeof(T)))->template mutable_data_as<T>();
    for (size_t i = 0; i < count; ++i) values[i] = IsValid(vector, i) ? get(i) : T();
  }

  void CopyTimes(const orc::TimestampVectorBatch& vector, bool is_instant, arrow::ArrayData& data) const {
    constexpr int64_t kDay = kMicrosPerDay / kMicrosPerSecond;
    constexpr int64_t kMostSeconds = INT64_MAX / kMicrosPerSecond / 100 * 99;
    Fill<FineTime>(data, FineTimeLayout(is_instant), vector, [&](size_t i) {
      int64_t seconds = vector.data.data()[i];
      const int64_t nanos = vector.nanoseconds.data()[i];
      if (seconds > kMostSeconds || seconds < -kMostSeconds || nanos >= 1'000'000'000 || nanos <= -1'000'000'000)
        throw std::runtime_error("a timestamp is out of range");
      if (is_julian_ && seconds < 0)
        seconds = (FromJulianDays(FloorDiv(seconds, kDay)) * kDay) + FloorMod(seconds, kDay);
      return FineTime{(seconds * kMicrosPerSecond) + FloorDiv(nanos, 1000), FloorMod(nanos, 1000)};
    });
  }

  static void CopyDecimals(const orc::Type& type, const orc::ColumnVectorBatch& vector, arrow::ArrayData& data) {
    const bool is_bounded = type.getPrecision() > 0;
    const auto layout = arrow::Decimal128Type::Make(is_bounded ? static_cast<int>(type.getPrecision()) : 38,
                                                    is_bounded ? static_cast<int>(type.getScale()) : kUnboundedScale);
    if (!layout.ok()) throw std::runtime_error(layout.status().message());
    if (const auto* narrow = dynamic_cast<const orc::Decimal64VectorBatch*>(&vector))
      return Fill<Int128>(data, *layout, vector, [&](size_t i) { return narrow->values.data()[i]; });
    Fill<Int128>(data, *layout, vector, [values = As<orc::Decimal128VectorBatch>(vector).values.data()](size_t i) {
      return (Int128{values[i].getHighBits()} << 64) | values[i].getLowBits();
    });
  }

  static void CopyTexts(const orc::StringVectorBatch& vector, LayoutPtr layout, arrow::ArrayData& data) {
    const auto count = static_cast<size_t>(data.length);
    data.type = std::move(layout);
    auto* offsets = data.buffers.emplace_back(NewBuffer((count + 1) * sizeof(int32_t)))->mutable_data_as<int32_t>();
    const int64_t* lengths = vector.length.data();
    offsets[0] = 0;
    for (size_t i = 0; i < count; ++i) {
      const int64_t length = IsValid(vector, i) ? lengths[i] : 0;
      if (length < 0 || __builtin_add_overflow(offsets[i], length, offsets + i + 1))
        throw std::runtime_error("it states an impossible length");
    }
    char* bytes = data.buffers.emplace_back(NewBuffer(offsets[count]))->mutable_data_as<char>();
    // Without a dictionary, the texts follow each other, and one copy does for all.
    const char* const* starts = vector.data.data();
    std::string_view run;
    for (size_t i = 0; i < count; ++i) {
      const auto size = static_cast<size_t>(offsets[i + 1] - offsets[i]);
      if (size > 0 && starts[i] != run.end())
        bytes = std::ranges::copy(std::exchange(run, {starts[i], starts[i]}), bytes).out;
      run = {run.begin(), run.size() + size};
    }
    std::ranges::copy(run, bytes);
  }

  void CopyItems(const orc::Type& type, const orc::ColumnVectorBatch& vector, arrow::ArrayData& data) const {
    const auto* list = dynamic_cast<const orc::ListVectorBatch*>(&vector);
    const int64_t* starts = (list != nullptr ? list->offsets : As<orc::MapVectorBatch>(vector).offsets).data();
    auto* offsets =
        data.buffers.emplace_back(NewBuffer((data.length + 1) * sizeof(int32_t)))->mutable_data_as<int32_t>();
    offsets[0] = 0;
    for (int64_t i = 1; i <= data.length; ++i) {
      if (starts[i] < offsets[i - 1] || starts[i] > INT32_MAX)
        throw std::runtime_error("it states an impossible length");
      offsets[i] = static_cast<int32_t>(starts[i]);
    }
    const auto count = static_cast<size_t>(offsets[data.length]);
    if (list != nullptr) {
      data.type = arrow::list(arrow::null());
      data.child_data = {Copy(*type.getSubtype(0), *list->elements, count)};
      return;
    }
    const auto& map = As<orc::MapVectorBatch>(vector);
    data.type = arrow::map(arrow::utf8(), arrow::null());
    data.child_data = {
        PairUp(Copy(*type.getSubtype(0), *map.keys, count), Copy(*type.getSubtype(1), *map.elements, count))};
  }

  void CopyFields(const orc::Type& type, const orc::StructVectorBatch& vector, arrow::ArrayData& data) const {
    std::vector<std::string> names;
    for (size_t i = 0; i < type.getSubtypeCount(); ++i) {
      names.push_back(type.getFieldName(i));
      data.child_data.push_back(Copy(*type.getSubtype(i), *vector.fields.at(i), data.length));
    }
    data.type = StructLayout(names);
  }

  // A struct with a field for each member, as for Avro's unions.
  void CopyMembers(const orc::Type& type, const orc::UnionVectorBatch& vector, arrow::ArrayData& data) const {
    std::vector<std::string> names;
    for (size_t member = 0; member < type.getSubtypeCount(); ++member) {
      std::string is_chosen(data.length, 0);
      for (size_t i = 0; i < is_chosen.size(); ++i)
        is_chosen[i] = static_cast<char>(IsValid(vector, i) && vector.tags.data()[i] == member);
      const size_t count = std::ranges::count(is_chosen, 1);
      names.push_back(Format("member{}", member));
      data.child_data.push_back(Spread(Copy(*type.getSubtype(member), *vector.children.at(member), count), is_chosen));
    }
    data.type = StructLayout(names);
  }

  bool is_julian_;
};

class OrcReader final : public TypedReader {
 public:
  using TypedReader::TypedReader;

 private:
  Result<DataPtr> Open(InputFile& file) override {
    vector_.reset();
    rows_.reset();
    pool_.AllowFor(file.info().size);
    orc::ReaderOptions options;
    reader_ = orc::createReader(std::make_unique<OrcInput>(file), options.setMemoryPool(pool_));
    const std::string tail = reader_->getSerializedFileTail();
    const std::string_view footer = FindProtoField(tail, kFooterField);
    if (!FindProtoField(footer, kEncryptionField).empty())
      return Fail("ENCRYPTED_FILE", "it is encrypted. Decrypt it with the program that wrote it");
    // The Java writer uses the old calendar, unless it says otherwise.
    is_julian_ = reader_->getWriterId() == orc::ORC_JAVA_WRITER && FindProtoField(footer, kCalendarField) != "\2";
    const orc::Type& type = reader_->getType();
    if (type.getMaximumColumnId() > 4 * kMaxColumns || Depth(type, 0) > kMaxDataNesting)
      return Fail("TOO_MANY_COLUMNS", "it is over the limit of {} columns or {} levels", kMaxColumns, kMaxDataNesting);
    DataPtr columns = CopyRows(type, *type.createRowBatch(1, pool_, false, true), 0);
    layout_ = columns->type;
    return columns;
  }

  static int Depth(const orc::Type& type, int above) {
    int depth = above;
    for (size_t i = 0; i < type.getSubtypeCount() && above <= kMaxDataNesting; ++i)
      depth = std::max(depth, Depth(*type.getSubtype(i), above + 1));
    return depth;
  }

  // A file of bare values has one column.
  [[nodiscard]] DataPtr CopyRows(const orc::Type& type, const orc::ColumnVectorBatch& vector, size_t count) const {
    DataPtr data = VectorCopier(is_julian_).Copy(type, vector, count);
    if (type.getKind() == orc::STRUCT) return data;
    return arrow::ArrayData::Make(StructLayout({"value"}), data->length, {nullptr}, {data}, 0);
  }

  Status Enter(const ByteRange& range) override {
    // Stripes are too large to share the work evenly, so each is cut into pieces where its index allows.
    constexpr uint64_t kMostPieces = 32;
    std::vector<int64_t> middles;
    std::vector<uint64_t> first_rows;
    uint64_t bytes_per_row = 1;
    uint64_t rows = 0;
    uint64_t end_of_last = 0;
    for (uint64_t i = 0; i < reader_->getNumberOfStripes(); ++i) {
      const std::unique_ptr<orc::StripeInformation> owned = reader_->getStripe(i);
      const orc::StripeInformation& stripe = *owned;
      if (stripe.getOffset() < std::exchange(end_of_last, stripe.getOffset() + stripe.getLength()) ||
          std::cmp_greater(std::max(stripe.getOffset(), end_of_last), file().info().size))
        throw std::runtime_error("its stripes overlap");
      const uint64_t stride = reader_->getRowIndexStride();
      const uint64_t strides = stride == 0 || stripe.getIndexLength() == 0 ? 1 : stripe.getNumberOfRows() / stride;
      const uint64_t pieces = std::clamp<uint64_t>(strides, 1, kMostPieces);
      for (uint64_t piece = 0; piece < pieces; ++piece) {
        middles.push_back(
            static_cast<int64_t>(stripe.getOffset() + (stripe.getLength() * ((2 * piece) + 1) / (2 * pieces))));
        first_rows.push_back(rows + (strides * piece / pieces * stride));
      }
      bytes_per_row = std::max(bytes_per_row, stripe.getLength() / std::max<uint64_t>(stripe.getNumberOfRows(), 1));
      rows += stripe.getNumberOfRows();
    }
    if (rows != reader_->getNumberOfRows()) throw std::runtime_error("its rows do not add up");
    const auto [first, end] = ChooseParts(std::move(middles), range);
    first_rows.push_back(rows);
    rows_before_ = static_cast<int64_t>(first_rows[first]);
    rows_left_ = first_rows[end] - first_rows[first];
    if (rows_left_ == 0) return {};

    std::list<uint64_t> columns;
    for (int i = 0; i < layout_->num_fields(); ++i) {
      if (IsRead(i)) columns.push_back(i);
    }
    orc::RowReaderOptions options;
    if (reader_->getType().getKind() == orc::STRUCT) options.include(columns);
    // With GMT, a timestamp shows the time on the writer's clock.
    options.setTimezoneName("GMT").setUseTightNumericVector(true).forcedScaleOnHive11Decimal(kUnboundedScale);
    rows_ = reader_->createRowReader(options);
    if (rows_before_ > 0) rows_->seekToRow(first_rows[first]);
    vector_ = rows_->createRowBatch(std::clamp<uint64_t>((1 << 20) / bytes_per_row, 1, 4096));
    return {};
  }

  Result<DataPtr> ReadRows() override {
    if (rows_left_ == 0) return nullptr;
    if (!rows_->next(*vector_)) throw std::runtime_error("its rows do not add up");
    const uint64_t count = std::min(vector_->numElements, rows_left_);
    rows_left_ -= count;
    const DataPtr data = CopyRows(rows_->getSelectedType(), *vector_, count);
    arrow::ArrayDataVector columns(layout_->num_fields());
    for (size_t i = 0, next = 0; i < columns.size(); ++i) {
      if (IsRead(i)) columns[i] = data->child_data.at(next++);
    }
    return arrow::ArrayData::Make(layout_, data->length, {nullptr}, std::move(columns), 0);
  }

  Result<int64_t> RowsBeforeRange() override { return rows_before_; }

  BoundedPool pool_;
  std::unique_ptr<orc::Reader> reader_;
  std::unique_ptr<orc::RowReader> rows_;
  std::unique_ptr<orc::ColumnVectorBatch> vector_;
  LayoutPtr layout_;
  bool is_julian_ = false;
  int64_t rows_before_ = 0;
  uint64_t rows_left_ = 0;
};

}  // namespace

std::unique_ptr<FileReader> NewOrcReader(const ReadRequest& request) { return std::make_unique<OrcReader>(request); }

}  // namespace lakeload
