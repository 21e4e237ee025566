#pragma once

#include <cstdint>
#include <vector>

#include "base/byte_buffer.h"
#include "formats/avro/schema.h"
#include "formats/typed/byte_cursor.h"

namespace lakeload {

/// Decodes records into columns. Throws for damaged data.
class AvroDecoder {
 public:
  /// The schema must outlive the decoder. `is_read` has a flag for each field of its layout.
  AvroDecoder(const AvroType& schema, const std::vector<bool>& is_read);

  /// The bytes must stay until the block is done.
  void StartBlock(std::string_view bytes, int64_t records);
  /// Decodes until the block is done or the batch is full.
  void Decode();

  [[nodiscard]] bool IsFull() const;
  /// The records so far, as a struct. Starts the next batch.
  DataPtr Finish();

 private:
  struct Column {
    Column(const AvroType& of, bool reads, const std::vector<bool>* fields = nullptr);

    const AvroType& type;
    AvroType::Kind kind;
    bool is_read;
    // Neither skipped nor constant.
    bool is_plain;
    bool is_union;
    // Whether a value takes no bytes in the file.
    bool is_empty;
    // Of each value in `values`, or 0 where there are `ends`.
    size_t width = 0;
    bool has_ends = false;
    // About what a value takes in memory, without its text and items.
    size_t weight = 8;
    std::vector<Column> children;

    int32_t length = 0;
    std::vector<int32_t> nulls;
    ByteBuffer values;
    ByteBuffer ends;
  };

  void Read(Column& column, ByteCursor& in);
  void ReadFields(Column& record, ByteCursor& in);
  void ReadOther(Column& column, int branch, ByteCursor& in);
  void Skip(const Column& column, ByteCursor& in);
  int64_t CountItems(const Column& list, ByteCursor& in);
  void Charge(uint64_t count, size_t weight, bool is_empty = false);
  static void AddNull(Column& column);
  static void AddBytes(Column& column, std::string_view bytes);
  static DataPtr Build(Column& column);

  Column root_;
  ByteCursor block_;
  int64_t records_left_ = 0;
  // Memory that the batch needs, and what values without bytes have cost in this block.
  uint64_t charged_ = 0;
  uint64_t charged_for_nothing_ = 0;
};

}  // namespace lakeload
