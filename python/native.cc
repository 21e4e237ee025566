// The module lakeload._native: the public C++ API as it is. The package around it adds locks, types and exceptions.

#include <arrow/c/abi.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <future>

#include "lakeload/executors.h"
#include "lakeload/notebook.h"
#include "lakeload/pipeline.h"
#include "lakeload/rows.h"
#include "lakeload/session.h"

namespace lakeload {
namespace {

namespace nb = nanobind;

using Texts = std::map<std::string, std::string>;

constexpr auto kStreamCapsule = "arrow_array_stream";

nb::object Owned(PyObject* object) {
  if (object == nullptr) nb::raise_python_error();
  return nb::steal(object);
}

// A message may quote a file's name or content, which need not be UTF-8.
nb::object ToText(std::string_view text) {
  return Owned(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

template <typename T>
T OrRaise(Result<T> result) {
  if (!result) {
    const nb::object make = nb::module_::import_("lakeload.errors").attr("error_for");
    const nb::object error = make(ToText(result.error().error_class), ToText(result.error().message));
    PyErr_SetObject(error.type().ptr(), error.ptr());
    nb::raise_python_error();
  }
  return *std::move(result);
}

template <typename Work>
auto WithoutGil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

// Python handles signals only between its own steps, so the work gets a thread, and this one looks for them. That
// thread also has a full stack, whatever the caller's has.
template <typename Work>
auto Interruptibly(Session& session, const Work& work) {
  auto outcome = std::async(std::launch::async, work);
  while (WithoutGil([&] { return outcome.wait_for(std::chrono::milliseconds(50)); }) != std::future_status::ready) {
    if (PyErr_CheckSignals() == 0) continue;
    const nb::python_error interrupt;
    session.Cancel();
    WithoutGil([&] { outcome.wait(); });
    // Uses up a cancellation that came too late, which would fail the next statement.
    std::ignore = session.Execute("");
    throw nb::python_error(interrupt);
  }
  return OrRaise(outcome.get());
}

nb::object ToPython(const Cell& cell);

nb::object ToTuple(std::span<const Cell> cells) {
  nb::object tuple = Owned(PyTuple_New(std::ssize(cells)));
  for (Py_ssize_t i = 0; const Cell& cell : cells) PyTuple_SetItem(tuple.ptr(), i++, ToPython(cell).release().ptr());
  return tuple;
}

nb::object ToPython(const Cell& cell) {
  const auto convert = []<typename T>(const T& value) -> nb::object {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return nb::none();
    } else if constexpr (std::is_same_v<T, std::string>) {
      return ToText(value);
    } else if constexpr (std::is_same_v<T, Cell::Bytes>) {
      return nb::bytes(value.bytes.data(), value.bytes.size());
    } else if constexpr (std::is_same_v<T, Cell::Items>) {
      return ToTuple(value);
    } else {
      return nb::cast(value);
    }
  };
  return std::visit(convert, cell.value);
}

Cell ToCell(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return {nb::cast<bool>(value)};
  if (nb::isinstance<nb::int_>(value)) return {nb::cast<int64_t>(value)};
  if (nb::isinstance<nb::float_>(value)) return {nb::cast<double>(value)};
  if (nb::isinstance<nb::str>(value)) {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
    if (text == nullptr) nb::raise_python_error();
    return {std::string(text, static_cast<size_t>(size))};
  }
  if (nb::isinstance<nb::bytes>(value)) {
    const auto bytes = nb::borrow<nb::bytes>(value);
    return {Cell::Bytes{{bytes.c_str(), bytes.size()}}};
  }
  Cell::Items items;
  for (const nb::handle item : value) items.push_back(ToCell(item));
  return {std::move(items)};
}

nb::capsule ToArrowStream(const Rows& rows) {
  const auto destroy = [](void* pointer) noexcept {
    const std::unique_ptr<ArrowArrayStream> stream(static_cast<ArrowArrayStream*>(pointer));
    if (stream->release != nullptr) stream->release(stream.get());
  };
  nb::capsule capsule(new ArrowArrayStream{}, kStreamCapsule, destroy);
  OrRaise(rows.ToArrow(static_cast<ArrowArrayStream*>(capsule.data())));
  return capsule;
}

void DefineRows(nb::module_& module) {
  nb::class_<ResultColumn>(module, "Column")
      .def_prop_ro("name", [](const ResultColumn& column) { return ToText(column.name); })
      .def_ro("type", &ResultColumn::type)
      .def_ro("nullable", &ResultColumn::nullable)
      .def_ro("children", &ResultColumn::children, nb::rv_policy::copy);
  nb::class_<Rows>(module, "Rows")
      .def_static("from_arrow",
                  [](const nb::capsule& capsule) {
                    auto* stream = static_cast<ArrowArrayStream*>(capsule.data(kStreamCapsule));
                    return OrRaise(WithoutGil([&] { return Rows::FromArrow(stream); }));
                  })
      .def_static("from_cells",
                  [](std::string_view columns, const nb::list& rows) {
                    return OrRaise(Rows::FromCells(columns, rows.size(), [&](size_t i) { return ToCell(rows[i]); }));
                  })
      .def_prop_ro("columns", &Rows::columns)
      .def_prop_ro("relation", &Rows::Relation)
      .def("__len__", &Rows::size)
      .def("to_arrow", ToArrowStream)
      .def("cells", [](const Rows& rows, int64_t first, int64_t count) {
        nb::list all;
        rows.ForEach(
            [&](std::span<const Cell> row) {
              if (PyErr_CheckSignals() != 0) nb::raise_python_error();
              all.append(ToTuple(row));
            },
            first, count);
        return all;
      });
  // An atexit function cannot change the status. This runs after all of those, once Python's files are flushed.
  module.def("fail_at_exit", [] { Py_AtExit([] { std::exit(EXIT_FAILURE); }); });
  module.def("parse_columns", [](std::string_view text) { return OrRaise(ParseColumns(text)); });
}

std::string_view ViewOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes ToBytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

// Both functions give a text if they fail.
class PythonExecutors final : public Executors {
 public:
  using SlotsFunction = std::function<nb::object()>;
  using RunFunction = std::function<nb::object(nb::bytes, nb::list, std::function<bool()>)>;

  PythonExecutors(SlotsFunction slots, RunFunction run) : slots_(std::move(slots)), run_(std::move(run)) {}

  Result<size_t> Slots() override {
    const nb::gil_scoped_acquire held;
    return Checked(slots_()).transform([](const nb::object& slots) { return nb::cast<size_t>(slots); });
  }

  Result<std::vector<std::string>> Run(const std::string& load, std::vector<std::string> tasks,
                                       const std::function<bool()>& is_cancelled) override {
    const nb::gil_scoped_acquire held;
    nb::list list;
    for (std::string& task : tasks) list.append(ToBytes(std::exchange(task, {})));
    return Checked(run_(ToBytes(load), list, is_cancelled)).transform([](const nb::object& given) {
      std::vector<std::string> replies;
      for (const nb::handle reply : given) replies.emplace_back(ViewOf(nb::cast<nb::bytes>(reply)));
      return replies;
    });
  }

 private:
  static Result<nb::object> Checked(nb::object outcome) {
    if (!nb::isinstance<nb::str>(outcome)) return outcome;
    return std::unexpected(Error{"SPARK_JOB_FAILED", nb::cast<std::string>(outcome)});
  }

  SlotsFunction slots_;
  RunFunction run_;
};

nb::bytes RunTask(const nb::bytes& load, const nb::bytes& task) {
  // On a thread with a full stack.
  auto reply = std::async(std::launch::async, RunExecutorTask, ViewOf(load), ViewOf(task));
  return ToBytes(WithoutGil([&] { return reply.get(); }));
}

Session OpenSession(std::string warehouse, const std::function<void(nb::object)>& on_notice, nb::handle executors,
                    std::string principal) {
  const auto notify = [on_notice](const std::string& text) {
    const nb::gil_scoped_acquire held;
    on_notice(ToText(text));
  };
  SessionOptions options{std::move(warehouse), notify, std::move(principal)};
  if (!executors.is_none()) {
    options.executors =
        std::make_shared<PythonExecutors>(nb::cast<PythonExecutors::SlotsFunction>(executors.attr("slots")),
                                          nb::cast<PythonExecutors::RunFunction>(executors.attr("run")));
  }
  return OrRaise(WithoutGil([&] { return Session::Open(options); }));
}

// The result of the last statement that has one.
std::optional<Rows> Execute(Session& session, std::string_view script, const Texts& variables,
                            const Texts& parameters) {
  std::optional<Rows> last;
  const auto keep = [&](ResultSet& result) {
    return result.Keep().transform([&](Rows rows) { last = std::move(rows); });
  };
  Interruptibly(session, [&] { return session.Execute(script, {variables, parameters}, keep); });
  return last;
}

void SetTrigger(StreamJob& job, std::string_view kind, int64_t interval_micros) {
  using enum Trigger::Kind;
  job.trigger = {kind == "once" ? kOnce : (kind == "availableNow" ? kAvailableNow : kProcessingTime), interval_micros};
}

// The callbacks take the GIL as they are called. `for_each_batch` tells whether it succeeded, and keeps its exception.
void RunStream(Session& session, StreamJob job, const std::function<void(std::string)>& on_start,
               const std::function<void(StreamProgress)>& on_progress,
               const std::optional<std::function<bool(int64_t, std::string)>>& for_each_batch) {
  job.listener = {on_start, on_progress};
  if (for_each_batch) {
    job.for_each_batch = [call = *for_each_batch](int64_t batch_id, const std::string& query) -> Status {
      if (call(batch_id, query)) return {};
      return std::unexpected(Error{"FOREACH_BATCH_USER_FUNCTION_ERROR", "The function of foreachBatch failed."});
    };
  }
  OrRaise(WithoutGil([&] { return session.RunStream(job); }));
}

void DefineStreams(nb::module_& module) {
  nb::class_<StreamJob>(module, "StreamJob")
      .def(nb::init<>())
      .def_rw("query", &StreamJob::query)
      .def_rw("table", &StreamJob::table)
      .def_rw("partition_by", &StreamJob::partition_by)
      .def_rw("options", &StreamJob::options)
      .def("set_trigger", SetTrigger);
  nb::class_<StreamProgress>(module, "StreamProgress")
      .def_ro("stream_id", &StreamProgress::stream_id)
      .def_prop_ro("source", [](const StreamProgress& progress) { return ToText(progress.source); })
      .def_ro("batch_id", &StreamProgress::batch_id)
      .def_ro("started_micros", &StreamProgress::started_micros)
      .def_ro("duration_micros", &StreamProgress::duration_micros)
      .def_ro("input_rows", &StreamProgress::input_rows)
      .def_ro("output_rows", &StreamProgress::output_rows)
      .def_ro("rejected_rows", &StreamProgress::rejected_rows)
      .def_ro("files", &StreamProgress::files)
      .def_ro("files_outstanding", &StreamProgress::files_outstanding)
      .def_ro("bytes_outstanding", &StreamProgress::bytes_outstanding);
}

// `feed` gives a pair of an error's class and message if it fails.
void DefineSnapshots(Pipeline& pipeline, const std::string& origin, const std::string& target, const std::string& flow,
                     const std::function<nb::object(std::optional<std::string>)>& feed) {
  const auto next = [feed](const std::optional<std::string>& last) -> Result<std::optional<std::string>> {
    const nb::gil_scoped_acquire held;
    const nb::object given = feed(last);
    if (!nb::isinstance<nb::tuple>(given)) return nb::cast<std::optional<std::string>>(given);
    return std::unexpected(Error{nb::cast<std::string>(given[0]), nb::cast<std::string>(given[1])});
  };
  OrRaise(pipeline.DefineSnapshots(origin, target, flow, next));
}

void DefinePipelines(nb::module_& module) {
  nb::class_<PipelineOptions>(module, "PipelineOptions")
      .def(nb::init<>())
      .def_rw("path", &PipelineOptions::path)
      .def_rw("refresh", &PipelineOptions::refresh)
      .def_rw("full_refresh", &PipelineOptions::full_refresh)
      .def_rw("full_refresh_all", &PipelineOptions::full_refresh_all)
      .def_rw("dry_run", &PipelineOptions::dry_run)
      .def_rw("continuous", &PipelineOptions::continuous)
      .def("bind", [](PipelineOptions& options, const Texts& variables, const Texts& parameters) {
        options.bindings = {variables, parameters};
      });
  const auto open = [](Session& session, PipelineOptions options, const std::function<void(nb::object)>& on_progress) {
    options.on_progress = [on_progress](const std::string& line) {
      const nb::gil_scoped_acquire held;
      on_progress(ToText(line));
    };
    return Interruptibly(session, [&] { return Pipeline::Open(session, options); });
  };
  nb::class_<Pipeline>(module, "Pipeline")
      .def_static("open", open, nb::keep_alive<0, 1>())
      .def_prop_ro("python_sources",
                   [](const Pipeline& pipeline) {
                     nb::list sources;
                     for (const auto& [path, code] : pipeline.python_sources())
                       sources.append(nb::make_tuple(ToText(path), ToBytes(code)));
                     return sources;
                   })
      .def_prop_ro("configuration", &Pipeline::configuration)
      .def("define",
           [](Pipeline& pipeline, Session& session, const std::string& origin, std::string_view script) {
             Interruptibly(session, [&] { return pipeline.Define(origin, script); });
           })
      .def("define_snapshots", DefineSnapshots)
      .def("run", [](Pipeline& pipeline, Session& session) { Interruptibly(session, [&] { return pipeline.Run(); }); })
      .def_prop_ro("is_continuous", &Pipeline::is_continuous)
      .def("close", [](Pipeline& pipeline) { const Pipeline closed = std::move(pipeline); });
}

// `body` gives a text if it fails.
UserFunction CreateFunction(std::string_view name, std::string_view type, bool is_volatile,
                            const std::function<nb::object(Rows)>& body) {
  return OrRaise(UserFunction::Create(name, type, is_volatile, [body](const Rows& arguments) -> Result<Rows> {
    const nb::gil_scoped_acquire held;
    const nb::object results = body(arguments);
    if (!nb::isinstance<nb::str>(results)) return nb::cast<Rows>(results);
    return std::unexpected(Error{"PYTHON_EXCEPTION", nb::cast<std::string>(results)});
  }));
}

void DefineNotebooks(nb::module_& module) {
  nb::class_<UserFunction>(module, "UserFunction").def_static("create", CreateFunction);
  nb::class_<NotebookCell>(module, "NotebookCell")
      .def_ro("language", &NotebookCell::language)
      .def_prop_ro("text", [](const NotebookCell& cell) { return ToText(cell.text); })
      .def_ro("line", &NotebookCell::line)
      .def_ro("path", &NotebookCell::path);
  module.def("read_notebook",
             [](const std::string& path, bool follows_runs) { return OrRaise(ReadNotebook(path, follows_runs)); });
  module.def("find_notebooks", [](const std::string& path) { return OrRaise(FindNotebooks(path)); });
  module.def("check_sql", [](std::string_view script) {
    nb::list findings;
    for (const auto& [line, message] : CheckSql(script)) findings.append(nb::make_tuple(line, ToText(message)));
    return findings;
  });
  module.def("function_names", SqlFunctionNames);
}

void DefineSession(nb::module_& module) {
  nb::class_<QueryDescription>(module, "Description")
      .def_ro("text", &QueryDescription::text)
      .def_ro("columns", &QueryDescription::columns, nb::rv_policy::copy)
      .def_ro("is_stream", &QueryDescription::is_stream);
  nb::class_<Session>(module, "Session")
      .def_static("open", OpenSession, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("fork", [](const Session& session) { return OrRaise(WithoutGil([&] { return session.Fork(); })); })
      .def("execute", Execute)
      .def("describe",
           [](Session& session, std::string_view script) {
             return Interruptibly(session, [&] { return session.Describe(script); });
           })
      .def("secret", [](Session& session, std::string_view scope,
                        std::string_view key) { return ToText(OrRaise(session.Secret(scope, key))); })
      .def("redacted", &Session::Redacted)
      .def("resolve_path",
           [](const Session& session, std::string_view path) { return OrRaise(session.ResolvePath(path)); })
      .def("run_stream", RunStream, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("cancel", &Session::Cancel);
  module.def("with_literals",
             [](std::string_view script, const Texts& named, const std::vector<std::string>& positional) {
               return OrRaise(WithLiterals(script, named, positional));
             });
  module.def("run_task", RunTask);
  module.def("version", Version);
}

}  // namespace
}  // namespace lakeload

NB_MODULE(_native, module) {
  // Objects that a script still holds at its end are no leak.
  nanobind::set_leak_warnings(false);
  lakeload::DefineRows(module);
  lakeload::DefineStreams(module);
  lakeload::DefineSession(module);
  lakeload::DefinePipelines(module);
  lakeload::DefineNotebooks(module);
}
