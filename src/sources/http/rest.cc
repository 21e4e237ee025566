#include "sources/http/rest.h"

#include <algorithm>

#include "base/text.h"
#include "formats/options.h"
#include "lakeload/quoting.h"
#include "sql/parser.h"
#include "types/calendar.h"

namespace lakeload {
namespace {

Result<RecordLayout> LayoutOf(const ApiOptions& options) {
  const std::optional<std::string> schema = options.Text("schema");
  const std::optional<std::string> hints = options.Text("schemaHints");
  if (schema && hints) return Fail("INVALID_OPTIONS", "schemaHints is for inference, so it does not go with schema.");
  RecordLayout layout{.infers = !schema};
  if (schema || hints) layout.columns = TRY(ParseDdlSchema(schema ? *schema : *hints));
  layout.rescued_column = options.Text("rescuedDataColumn").value_or(std::string(schema ? "" : kRescuedData));
  return layout;
}

class RestTable final : public ApiTable {
 public:
  RestTable(RestResource resource, ApiOptions options, RecordLayout layout, std::unique_ptr<ApiClient> client)
      : resource_(std::move(resource)),
        options_(std::move(options)),
        layout_(std::move(layout)),
        client_(std::move(client)) {}

  [[nodiscard]] std::string name() const override { return resource_.url.path; }

  Result<RecordLayout> Describe(const PlanContext& context, bool streams) override {
    if (streams || options_.Text("cursorColumn")) {
      // A read of all is a stream's first, which need not remember all of its records.
      whole_.merges = true;
      Records none("");
      first_url_ = TRY(UrlFrom(context, TRY(CursorFilter::For(options_, 0, whole_, none)).AskFrom()));
    } else {
      first_url_ = TRY(UrlFrom(context, std::nullopt));
    }
    return layout_;
  }

  Status ReadAll(RecordLayout& layout, Records& records, bool is_sample) override {
    constexpr int64_t kSampleRecords = 1000;
    const std::optional<int64_t> enough = is_sample ? std::optional(kSampleRecords) : std::nullopt;
    if (!whole_.merges) return ReadPages(first_url_, std::bind_front(&Records::Add, &records), enough);
    CursorFilter filter = TRY(CursorFilter::For(options_, 0, whole_, records));
    TRY(ReadPages(first_url_, std::bind_front(&CursorFilter::Take, &filter), enough));
    TRY(filter.Finish());
    layout.cursor_field = whole_.layout.cursor_field;
    layout.cursor_type = whole_.layout.cursor_type;
    return {};
  }

  Status ReadChanges(const PlanContext& context, ApiPoll& poll, Records& records) override {
    Schema inferred = std::move(poll.layout.inferred);
    poll.layout = layout_;
    if (layout_.infers) poll.layout.inferred = std::move(inferred);
    CursorFilter filter = TRY(CursorFilter::For(options_, context.env.clock.NowMicros(), poll, records));
    TRY(ReadPages(TRY(UrlFrom(context, filter.AskFrom())), std::bind_front(&CursorFilter::Take, &filter), {}));
    return filter.Finish();
  }

 private:
  [[nodiscard]] Result<Url> UrlFrom(const PlanContext& context, const std::optional<CursorValue>& from) const {
    Url url = resource_.url;
    for (const auto& [name, given] : options_.parameters()) {
      if (const std::optional<std::string> value = TRY(resource_.parameter_value(context, given, from)))
        url = url.With(name, *value);
    }
    const std::optional<std::string> parameter = options_.Text("cursorParameter");
    return parameter && from ? url.With(*parameter, from->ToText()) : url;
  }

  Status ReadPages(const Url& url, const RecordSplitter::Handler& handler, std::optional<int64_t> enough) {
    return resource_.paging.Read(*client_, url, options_.headers(), handler, enough);
  }

  RestResource resource_;
  ApiOptions options_;
  RecordLayout layout_;
  std::unique_ptr<ApiClient> client_;
  Url first_url_;
  ApiPoll whole_;
};

Result<std::optional<std::string>> WithCursor(const PlanContext& /*context*/, const std::string& given,
                                              const std::optional<CursorValue>& from) {
  if (!given.contains("{cursor}") && !given.contains("{cursor_seconds}") && !given.contains("{cursor_millis}"))
    return given;
  if (!from) return std::nullopt;
  const int64_t seconds = FloorDiv(from->micros(), kMicrosPerSecond);
  const std::string text = ReplaceAll(given, "{cursor_seconds}", std::to_string(seconds));
  return ReplaceAll(ReplaceAll(text, "{cursor_millis}", std::to_string(seconds * 1000)), "{cursor}", from->ToText());
}

Result<ApiTablePtr> Open(const Connection& /*connection*/, const ApiOptions& options,
                         std::unique_ptr<ApiClient> client) {
  TRY(options.AllowOnly(Format("path headers.<name> {} cursorParameter {}", kRecordOptions, Paging::kOptions)));
  RestResource resource{.parameter_value = WithCursor};
  resource.url = TRY(client->base().Below(options.Text("path").value_or("")));
  resource.paging = TRY(Paging::From(options));
  return OpenRestTable(std::move(resource), options, std::move(client));
}

Result<std::vector<SourceTable>> FindTables(const PlanContext& context, const Connection& connection,
                                            const TableSelection& selection, const ApiOptions& given) {
  ApiOptions options = given;
  if (!options.Text("path")) TRY(options.Add("path", "/" + Join(selection.name, "/")));
  return OneRestTable(context, connection, selection, options);
}

}  // namespace

Result<ApiTablePtr> OpenRestTable(RestResource resource, const ApiOptions& options, std::unique_ptr<ApiClient> client) {
  for (const char* name : {"cursorParameter", "startValue", "lookBack", "primaryKeys"}) {
    if (options.Text(name) && !options.Text("cursorColumn"))
      return Fail(kInvalidCursor, "{} needs cursorColumn, a field that rises with each change.", name);
  }
  RecordLayout layout = TRY(LayoutOf(options));
  return std::make_unique<RestTable>(std::move(resource), options, std::move(layout), std::move(client));
}

Result<std::vector<SourceTable>> OneRestTable(const PlanContext& context, const Connection& connection,
                                              const TableSelection& selection, const ApiOptions& options) {
  if (selection.is_schema)
    return Fail("UNSUPPORTED_FEATURE", "A connection of TYPE {} lists no tables. Name each with TABLE.",
                connection.type);
  TRY(OpenApiTable(context, connection, options));
  SourceTable table{selection.name, options.ToCall(connection.name)};
  if (!options.Text("cursorColumn")) return std::vector{table};
  std::vector<std::string> names;
  for (const PathStep& step : TRY(CursorPath(options))) names.push_back(InBackticks(step.name));
  table.relation.insert(0, "STREAM ");
  // Of two versions with one cursor, the one that was read later wins.
  table.sequence = Format("named_struct('cursor', {}, 'read_at', current_timestamp())", Join(names, "."));
  return std::vector{table};
}

const ApiType& RestType() {
  static const ApiType kType{
      "http", [](const Connection& connection) -> Result<HttpSettings> { return HttpSettings{connection.options}; },
      Open, FindTables};
  return kType;
}

}  // namespace lakeload
