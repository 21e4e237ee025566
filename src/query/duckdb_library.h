#pragma once

#include <duckdb.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "base/error.h"

// clang-format off
#define LAKELOAD_DUCKDB_FUNCTIONS(EACH) \
  EACH(bind_add_result_column) EACH(bind_get_extra_info) EACH(bind_get_parameter) EACH(bind_set_bind_data) \
  EACH(bind_set_cardinality) EACH(bind_set_error) EACH(close) EACH(connect) EACH(connection_get_arrow_options) \
  EACH(create_config) EACH(create_decimal_type) EACH(create_list_type) EACH(create_logical_type) \
  EACH(create_scalar_function) EACH(create_struct_type) EACH(create_table_function) EACH(data_chunk_from_arrow) \
  EACH(data_chunk_get_size) EACH(data_chunk_get_vector) EACH(data_chunk_set_size) EACH(data_chunk_to_arrow) \
  EACH(destroy_arrow_converted_schema) EACH(destroy_arrow_options) EACH(destroy_config) EACH(destroy_data_chunk) \
  EACH(destroy_error_data) EACH(destroy_logical_type) EACH(destroy_prepare) EACH(destroy_result) \
  EACH(destroy_scalar_function) EACH(destroy_table_function) EACH(destroy_value) EACH(disconnect) \
  EACH(error_data_message) EACH(execute_prepared_streaming) EACH(fetch_chunk) EACH(free) \
  EACH(function_get_bind_data) EACH(function_get_init_data) EACH(function_get_local_init_data) \
  EACH(function_set_error) EACH(get_int64) EACH(init_get_bind_data) EACH(init_get_column_count) \
  EACH(init_get_column_index) EACH(init_set_error) EACH(init_set_init_data) EACH(init_set_max_threads) \
  EACH(interrupt) EACH(open_ext) EACH(prepare) EACH(prepare_error) EACH(register_scalar_function) \
  EACH(register_table_function) EACH(result_error) EACH(scalar_function_get_extra_info) \
  EACH(scalar_function_set_error) EACH(scalar_function_set_extra_info) EACH(scalar_function_set_function) \
  EACH(scalar_function_set_name) EACH(scalar_function_set_return_type) EACH(scalar_function_set_special_handling) \
  EACH(scalar_function_set_varargs) EACH(scalar_function_set_volatile) EACH(schema_from_arrow) EACH(set_config) \
  EACH(table_function_add_parameter) EACH(table_function_set_bind) EACH(table_function_set_extra_info) \
  EACH(table_function_set_function) EACH(table_function_set_init) EACH(table_function_set_local_init) \
  EACH(table_function_set_name) EACH(table_function_supports_projection_pushdown) EACH(vector_get_data) \
  EACH(vector_reference_vector) EACH(vector_size) EACH(vector_ensure_validity_writable) EACH(vector_get_validity) \
  EACH(create_selection_vector) EACH(destroy_selection_vector) EACH(selection_vector_get_data_ptr) EACH(slice_vector)
// clang-format on

namespace lakeload {

/// DuckDB's C API, without the prefix. Loading the library takes as long as a small load, so it is not linked.
struct DuckDbLibrary {
#define LAKELOAD_DECLARE(name) decltype(&duckdb_##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  LAKELOAD_DUCKDB_FUNCTIONS(LAKELOAD_DECLARE)
#undef LAKELOAD_DECLARE
};

Status LoadDuckDb();
/// Only after LoadDuckDb has succeeded.
const DuckDbLibrary& Duck();

/// Owns one of DuckDB's handles, which `kDestroy` frees.
template <typename Handle, void (*DuckDbLibrary::*kDestroy)(Handle*)>
class DuckHandle {
 public:
  explicit DuckHandle(Handle handle = {}) : handle_(handle) {}
  DuckHandle(DuckHandle&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  DuckHandle& operator=(DuckHandle&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~DuckHandle() { (Duck().*kDestroy)(&handle_); }

  [[nodiscard]] Handle get() const { return handle_; }
  Handle* out() { return &handle_; }

 private:
  Handle handle_;
};

using DuckConnection = DuckHandle<duckdb_connection, &DuckDbLibrary::disconnect>;
using DuckChunk = DuckHandle<duckdb_data_chunk, &DuckDbLibrary::destroy_data_chunk>;
using DuckType = DuckHandle<duckdb_logical_type, &DuckDbLibrary::destroy_logical_type>;

/// Our errors cross DuckDB as text.
std::string ToDuckDbMessage(const Error& error);
/// One of DuckDB's messages as our error. It never shows the SQL that we wrote.
Failure FromDuckDbMessage(std::string_view message);

}  // namespace lakeload
