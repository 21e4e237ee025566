#include "query/callbacks.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <atomic>
#include <cstring>
#include <utility>

namespace lakeload {
namespace {

template <typename Info, typename Body>
void Report(Info info, void (*set_error)(Info, const char*), Body body) {
  const Status status = Catching("INTERNAL_ERROR", "The query failed", body);
  if (!status) set_error(info, ToDuckDbMessage(status.error()).c_str());
}

template <typename T>
void Delete(void* data) {
  delete static_cast<T*>(data);
}

}  // namespace

struct ScanCallbacks {
  struct Bound {
    Callbacks& callbacks;
    std::shared_ptr<RowSource> source;
  };

  struct Shared {
    SourceParts parts;
    // For each of DuckDB's vectors, the source's column. Nothing for the unused one.
    std::vector<std::optional<size_t>> columns;
    std::atomic<size_t> next_part = 0;
  };

  struct PerThread {
    StreamPtr stream;
    BatchPtr batch;
    int64_t next_row = 0;
  };

  static void Bind(duckdb_bind_info info) {
    Report(info, Duck().bind_set_error, [&]() -> Status {
      auto& callbacks = *static_cast<Callbacks*>(Duck().bind_get_extra_info(info));
      const DuckHandle<duckdb_value, &DuckDbLibrary::destroy_value> number(Duck().bind_get_parameter(info, 0));
      const std::shared_ptr<RowSource> source = callbacks.Find(Duck().get_int64(number.get())).source;
      Duck().bind_add_result_column(info, "unused", ToDuckType(TypeKind::kBoolean).get());
      for (size_t i = 0; i < source->schema().size(); ++i) {
        Duck().bind_add_result_column(info, Format("s{}", i).c_str(), ToDuckType(source->schema()[i].type).get());
      }
      Duck().bind_set_cardinality(info, static_cast<idx_t>(TRY(source->EstimateRows())), false);
      Duck().bind_set_bind_data(info, new Bound{callbacks, source}, Delete<Bound>);
      return {};
    });
  }

  static void Init(duckdb_init_info info) {
    Report(info, Duck().init_set_error, [&]() -> Status {
      RowSource& source = *static_cast<Bound*>(Duck().init_get_bind_data(info))->source;
      auto shared = std::make_unique<Shared>();
      std::vector<size_t> wanted;
      for (idx_t i = 0; i < Duck().init_get_column_count(info); ++i) {
        const size_t column = Duck().init_get_column_index(info, i) - 1;
        const bool is_real = column < source.schema().size();
        if (is_real) wanted.push_back(column);
        shared->columns.push_back(is_real ? std::optional(column) : std::nullopt);
      }
      shared->parts = TRY(source.Read(std::move(wanted)));
      Duck().init_set_max_threads(info, std::max<size_t>(shared->parts.count, 1));
      Duck().init_set_init_data(info, shared.release(), Delete<Shared>);
      return {};
    });
  }

  static void InitThread(duckdb_init_info info) { Duck().init_set_init_data(info, new PerThread(), Delete<PerThread>); }

  // False once no part is left.
  static Result<bool> FindRows(Shared& shared, PerThread& thread) {
    while (!thread.batch || thread.next_row == thread.batch->num_rows()) {
      if (!thread.stream) {
        const size_t part = shared.next_part++;
        if (part >= shared.parts.count) return false;
        thread.stream = TRY((shared.parts.open_encoded ? shared.parts.open_encoded : shared.parts.open)(part));
      }
      thread.batch = TRY(thread.stream->Next());
      thread.next_row = 0;
      if (!thread.batch) thread.stream.reset();
    }
    return true;
  }

  static void Scan(duckdb_function_info info, duckdb_data_chunk output) {
    Report(info, Duck().function_set_error, [&]() -> Status {
      auto& [callbacks, source] = *static_cast<Bound*>(Duck().function_get_bind_data(info));
      auto& shared = *static_cast<Shared*>(Duck().function_get_init_data(info));
      auto& thread = *static_cast<PerThread*>(Duck().function_get_local_init_data(info));
      TRY(callbacks.monitor_.CheckCancelled());
      const Result<bool> has_rows = FindRows(shared, thread);
      if (has_rows != true) return callbacks.Noted(has_rows.transform([](bool) {}));
      const int64_t rows =
          std::min(thread.batch->num_rows() - thread.next_row, static_cast<int64_t>(Duck().vector_size()));
      int next = 0;
      for (size_t i = 0; i < shared.columns.size(); ++i) {
        duckdb_vector vector = Duck().data_chunk_get_vector(output, i);
        if (const std::optional<size_t> column = shared.columns[i]) {
          TRY(callbacks.bridge_.FillVector(*thread.batch->column_data(next++), thread.next_row, rows,
                                           source->schema()[*column].type, vector));
        } else {
          std::memset(Duck().vector_get_data(vector), 0, static_cast<size_t>(rows));
        }
      }
      thread.next_row += rows;
      Duck().data_chunk_set_size(output, static_cast<idx_t>(rows));
      return {};
    });
  }
};

Status Callbacks::RegisterScan() {
  const DuckHandle<duckdb_table_function, &DuckDbLibrary::destroy_table_function> function(
      Duck().create_table_function());
  Duck().table_function_set_name(function.get(), std::string(kScan).c_str());
  Duck().table_function_add_parameter(function.get(), ToDuckType(TypeKind::kLong).get());
  Duck().table_function_set_extra_info(function.get(), this, nullptr);
  Duck().table_function_supports_projection_pushdown(function.get(), true);
  Duck().table_function_set_bind(function.get(), ScanCallbacks::Bind);
  Duck().table_function_set_init(function.get(), ScanCallbacks::Init);
  Duck().table_function_set_local_init(function.get(), ScanCallbacks::InitThread);
  Duck().table_function_set_function(function.get(), ScanCallbacks::Scan);
  if (Duck().register_table_function(connection_, function.get()) != DuckDBSuccess)
    return FromDuckDbMessage("it refuses the scan");
  return {};
}

Result<std::string> Callbacks::CallerOf(const DataType& type, bool is_volatile) {
  const std::scoped_lock lock(mutex_);
  const std::pair key(DuckTypeName(type), is_volatile);
  if (const auto known = callers_.find(key); known != callers_.end()) return known->second;
  const std::string name = Format("lakeload_call_{}", callers_.size());
  const DuckHandle<duckdb_scalar_function, &DuckDbLibrary::destroy_scalar_function> function(
      Duck().create_scalar_function());
  Duck().scalar_function_set_name(function.get(), name.c_str());
  Duck().scalar_function_set_varargs(function.get(), DuckType(Duck().create_logical_type(DUCKDB_TYPE_ANY)).get());
  Duck().scalar_function_set_return_type(function.get(), ToDuckType(type).get());
  Duck().scalar_function_set_special_handling(function.get());
  if (is_volatile) Duck().scalar_function_set_volatile(function.get());
  Duck().scalar_function_set_extra_info(function.get(), this, nullptr);
  Duck().scalar_function_set_function(
      function.get(), [](duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output) {
        auto& callbacks = *static_cast<Callbacks*>(Duck().scalar_function_get_extra_info(info));
        Report(info, Duck().scalar_function_set_error,
               [&] { return callbacks.Noted(callbacks.CallNative(input, output)); });
      });
  if (Duck().register_scalar_function(connection_, function.get()) != DuckDBSuccess) {
    return Fail("UNSUPPORTED_FEATURE", "The query engine cannot compute a value of the type {}.", type.ToSql());
  }
  return callers_[key] = name;
}

Status Callbacks::CallNative(duckdb_data_chunk input, duckdb_vector output) {
  if (Duck().data_chunk_get_size(input) == 0) return {};
  const Lent lent = Find(*static_cast<const int64_t*>(Duck().vector_get_data(Duck().data_chunk_get_vector(input, 0))));
  const BatchPtr batch = TRY(bridge_.ToBatch(input, lent.arguments));
  const ArrayPtr result = TRY((*lent.native)(std::span(batch->columns()).subspan(1), batch->num_rows()));
  return bridge_.ToVector(*result, lent.type, output);
}

Callbacks::Lease Callbacks::Lend(std::shared_ptr<RowSource> source) { return Lend(Lent{.source = std::move(source)}); }

Callbacks::Lease Callbacks::Lend(const TypedExpr& native) {
  Schema arguments = {{"number", TypeKind::kLong}};
  for (const TypedExpr& arg : native.args) arguments.push_back({"argument", arg.type});
  return Lend(Lent{.native = native.native, .arguments = ToArrowSchema(arguments), .type = native.type});
}

Callbacks::Lease Callbacks::Lend(Lent lent) {
  const std::scoped_lock lock(mutex_);
  lent_.emplace(++last_number_, std::move(lent));
  return {new int64_t(last_number_), [this](const int64_t* number) {
            const std::scoped_lock lock(mutex_);
            lent_.erase(*number);
            delete number;
          }};
}

Status Callbacks::Noted(Status status) {
  if (status) return status;
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = status.error();
  return status;
}

std::optional<Error> Callbacks::TakeFailure() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(failure_, std::nullopt);
}

Callbacks::Lent Callbacks::Find(int64_t number) {
  const std::scoped_lock lock(mutex_);
  return lent_.at(number);
}

}  // namespace lakeload
