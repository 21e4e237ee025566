#include "statement_api.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "lakeload/quoting.h"
#include "lakeload/rows.h"

namespace lakeload {
namespace {

constexpr int64_t kMostBodyBytes = 16 << 20;
constexpr int kMostBodyTokens = 20'000;
constexpr std::chrono::minutes kLinkLifetime(15);
constexpr size_t kMostLinks = 100'000;

// What is wrong with a request's body.
struct BadField : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::optional<int64_t> ParseNumber(std::string_view text) {
  int64_t number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  return problem == std::errc() && end == text.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

const Json* Field(const Json& object, const std::string& name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::optional<std::string> TextField(const Json& object, const std::string& name) {
  const Json* field = Field(object, name);
  if (field == nullptr) return std::nullopt;
  if (!field->is_string()) throw BadField(name + " must be a string.");
  return field->get<std::string>();
}

// Whether the field has the second value. Without it, it has the first.
bool ChoiceField(const Json& object, const std::string& name, const std::string& usual, const std::string& other) {
  const std::string value = TextField(object, name).value_or(usual);
  if (value != usual && value != other) throw BadField(name + " must be " + usual + " or " + other + ".");
  return value == other;
}

int64_t LimitField(const Json& object, const std::string& name) {
  const Json* field = Field(object, name);
  if (field == nullptr) return std::numeric_limits<int64_t>::max();
  const std::optional<int64_t> limit = field->is_number()
                                           ? ParseNumber(field->dump())
                                           : ParseNumber(field->is_string() ? field->get<std::string>() : "");
  if (!limit) throw BadField(name + " must be a whole number, 0 or more.");
  return *limit;
}

std::chrono::seconds WaitField(const Json& object) {
  const std::string text = TextField(object, "wait_timeout").value_or("10s");
  const int64_t seconds = text.ends_with('s') ? ParseNumber(text.substr(0, text.size() - 1)).value_or(-1) : -1;
  if (seconds != 0 && (seconds < 5 || seconds > 50)) throw BadField("wait_timeout must be 0s, or from 5s to 50s.");
  return std::chrono::seconds(seconds);
}

// A string stays a parameter of the session, as that may also stand where SQL wants a path.
void BindParameters(const Json& parameters, StatementRequest& request) {
  if (!parameters.is_array()) throw BadField("parameters must be a list.");
  std::map<std::string, std::string> literals;
  for (const Json& parameter : parameters) {
    const std::string name = TextField(parameter, "name").value_or("");
    if (name.empty() || literals.contains(name) || request.bindings.parameters.contains(name))
      throw BadField("Each parameter needs a name of its own.");
    const Result<std::vector<ResultColumn>> declared =
        ParseColumns("c " + TextField(parameter, "type").value_or("STRING"));
    if (!declared || declared->size() != 1) throw BadField("The type of the parameter " + name + " is no SQL type.");
    const std::string& type = declared->front().type;
    const std::optional<std::string> value = TextField(parameter, "value");
    if (value && type == "STRING") {
      request.bindings.parameters[name] = *value;
    } else {
      literals[name] = "CAST(" + (value ? QuoteString(*value) : "NULL") + " AS " + type + ")";
    }
  }
  if (literals.empty()) return;
  // A long value that is used often must not fill the memory.
  size_t longest = 0;
  for (const auto& [name, literal] : literals) longest = std::max(longest, literal.size());
  if (static_cast<int64_t>(longest) * std::ranges::count(request.text, ':') > 4 * kMostBodyBytes)
    throw BadField("The statement is too long with its parameters. Pass long values as STRING.");
  Result<std::string> script = WithLiterals(request.text, literals, {});
  if (!script) throw BadField("Parameters are named: write :name in place of ?.");
  request.script = *std::move(script);
}

struct Execution {
  StatementRequest request;
  std::chrono::seconds wait{};
  bool cancels_on_timeout = false;
};

Execution ReadExecution(const std::string& text) {
  int tokens = 0;
  const auto count = [&](int /*depth*/, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (++tokens > kMostBodyTokens) throw BadField("The body has too many values.");
    return true;
  };
  const Json body = Json::parse(text, count, /*allow_exceptions=*/false);
  if (!body.is_object()) throw BadField("The body must be a JSON object.");
  StatementRequest request{.text = TextField(body, "statement").value_or("")};
  if (request.text.empty()) throw BadField("statement must hold SQL.");
  request.script = request.text;
  if (const Json* parameters = Field(body, "parameters")) BindParameters(*parameters, request);
  for (const std::string level : {"catalog", "schema"}) {
    const std::string name = TextField(body, level).value_or("");
    if (!name.empty()) request.prelude += "USE " + level + " " + InBackticks(name) + ";";
  }
  request.result = {
      .format = ChoiceField(body, "format", "JSON_ARRAY", "CSV") ? ResultFormat::kCsv : ResultFormat::kJsonArray,
      .is_linked = ChoiceField(body, "disposition", "INLINE", "EXTERNAL_LINKS"),
      .row_limit = LimitField(body, "row_limit"),
      .byte_limit = LimitField(body, "byte_limit")};
  if (request.result.format != ResultFormat::kJsonArray && !request.result.is_linked)
    throw BadField("This format needs the disposition EXTERNAL_LINKS.");
  return {std::move(request), WaitField(body), ChoiceField(body, "on_wait_timeout", "CONTINUE", "CANCEL")};
}

Json DescribeColumn(const ResultColumn& column, size_t position) {
  static const std::map<std::string, std::string> other_names = {{"TINYINT", "BYTE"},   {"SMALLINT", "SHORT"},
                                                                 {"BIGINT", "LONG"},    {"VOID", "NULL"},
                                                                 {"VARCHAR", "STRING"}, {"TIMESTAMP_NTZ", "TIMESTAMP"}};
  const std::string& type = column.type;
  const std::string word = type.substr(0, type.find_first_of("(< "));
  Json json = {{"name", column.name},
               {"position", position},
               {"type_name", other_names.contains(word) ? other_names.at(word) : word},
               {"type_text", type}};
  if (word == "DECIMAL") {
    json["type_precision"] = std::stoi(type.substr(word.size() + 1));
    json["type_scale"] = std::stoi(type.substr(type.find(',') + 1));
  }
  if (word == "INTERVAL" && type != word) json["type_interval_type"] = type.substr(word.size() + 1);
  return json;
}

Json DescribeChunk(const EncodedResult& result, size_t index) {
  const ResultChunk& chunk = result.chunks[index];
  return {{"chunk_index", index},
          {"row_offset", chunk.row_offset},
          {"row_count", chunk.row_count},
          {"byte_count", chunk.bytes.size()}};
}

Json Manifest(const EncodedResult& result, ResultFormat format) {
  Json columns = Json::array();
  for (const ResultColumn& column : result.columns) columns.push_back(DescribeColumn(column, columns.size()));
  Json chunks = Json::array();
  while (chunks.size() < result.chunks.size()) chunks.push_back(DescribeChunk(result, chunks.size()));
  return {{"format", format == ResultFormat::kCsv ? "CSV" : "JSON_ARRAY"},
          {"schema", {{"column_count", columns.size()}, {"columns", columns}}},
          {"total_row_count", result.row_count},
          {"total_byte_count", result.byte_count},
          {"total_chunk_count", chunks.size()},
          {"chunks", chunks},
          {"truncated", result.is_truncated}};
}

// Rows are JSON text already.
std::string WithMember(const Json& object, std::string_view name, std::string_view value_text) {
  std::string text = JsonText(object);
  text.back() = ',';
  text.reserve(text.size() + name.size() + value_text.size() + 4);
  text.append(JsonString(name)).append(":").append(value_text) += '}';
  return text;
}

}  // namespace

Result<HttpReply> StatementApi::Answer(const HttpRequest& request, const std::string& principal) {
  std::string_view rest = std::string_view(request.path).substr(kStatementsPath.size());
  if (request.method == "POST" && (rest.empty() || rest == "/")) return Execute(request, principal);
  if (!rest.starts_with('/')) return std::unexpected(NoSuchEndpoint());
  const std::string id(rest.substr(1, rest.find('/', 1) - 1));
  rest.remove_prefix(1 + id.size());
  const Result<Statements::Handle> statement = statements_.Find(principal, id);
  if (!statement) return std::unexpected(statement.error());
  if (request.method == "POST" && rest == "/cancel") {
    statements_.Cancel(*statement);
    return JsonReply(Json::object());
  }
  const StatementStatus status = statements_.Await(*statement);
  if (request.method == "GET" && rest.empty()) return StatusReply(request, status);
  constexpr std::string_view kChunks = "/result/chunks/";
  if (request.method != "GET" || !rest.starts_with(kChunks)) return std::unexpected(NoSuchEndpoint());
  const std::optional<int64_t> index = ParseNumber(rest.substr(kChunks.size()));
  if (!status.result || !index || *index >= std::ssize(status.result->chunks))
    return std::unexpected(Error{"CHUNK_NOT_FOUND", "The statement has no such chunk of a result."});
  return HttpReply{.body = ChunkText(request, status, static_cast<size_t>(*index))};
}

Result<HttpReply> StatementApi::Execute(const HttpRequest& request, const std::string& principal) {
  std::string body;
  const Status read = request.read_body(kMostBodyBytes, [&](std::string_view piece) {
    body += piece;
    return Status();
  });
  if (!read) return std::unexpected(read.error());
  Execution execution;
  try {
    execution = ReadExecution(std::exchange(body, {}));
  } catch (const BadField& fault) {
    return InvalidParameter(fault.what());
  }
  execution.request.principal = principal;
  execution.request.peer = request.peer;
  const Result<Statements::Handle> statement = statements_.Submit(std::move(execution.request));
  if (!statement) return std::unexpected(statement.error());
  StatementStatus status = statements_.Await(*statement, execution.wait);
  if (!status.has_ended() && execution.cancels_on_timeout && execution.wait.count() > 0) {
    statements_.Cancel(*statement);
    // One that has committed by now still succeeds.
    status = statements_.Await(*statement, execution.wait);
  }
  return StatusReply(request, status);
}

HttpReply StatementApi::StatusReply(const HttpRequest& request, const StatementStatus& status) {
  Json json = {
      {"statement_id", status.id}, {"status", {{"state", StateName(status.state)}}}, {"notices", status.notices}};
  if (status.state == StatementState::kFailed) {
    const std::string& name = status.error.error_class;
    json["status"]["error"] = {{"error_code", name == "INTERNAL_ERROR" || name == "IO_ERROR" ? name : "BAD_REQUEST"},
                               {"message", status.error.ToString()}};
  }
  if (!status.result) return JsonReply(json);
  json["manifest"] = Manifest(*status.result, status.asked.format);
  return {.body = WithMember(json, "result", status.result->chunks.empty() ? "{}" : ChunkText(request, status, 0))};
}

std::string StatementApi::ChunkText(const HttpRequest& request, const StatementStatus& status, size_t index) {
  Json chunk = DescribeChunk(*status.result, index);
  if (!status.asked.is_linked) return WithMember(chunk, "data_array", status.result->chunks[index].bytes);
  if (index + 1 < status.result->chunks.size()) {
    chunk["next_chunk_index"] = index + 1;
    chunk["next_chunk_internal_link"] =
        std::string(kStatementsPath) + "/" + status.id + "/result/chunks/" + std::to_string(index + 1);
  }
  const std::string path = std::string(kLinksPath) + RandomId();
  const Link link{status.result, index, status.asked.format, WallClock::now() + kLinkLifetime};
  Json linked = chunk;
  linked["external_link"] = (has_tls_ ? "https://" : "http://") + request.header("Host") + path;
  linked["expiration"] = IsoTime(link.expires);
  chunk["external_links"] = Json::array({linked});
  const std::scoped_lock lock(mutex_);
  links_.emplace(path, link);
  link_order_.push_back(path);
  for (; links_.size() > kMostLinks; link_order_.pop_front()) links_.erase(link_order_.front());
  return JsonText(chunk);
}

Result<HttpReply> StatementApi::FollowLink(const HttpRequest& request) {
  const std::scoped_lock lock(mutex_);
  const auto found = links_.find(request.path);
  const std::shared_ptr<const EncodedResult> result =
      found == links_.end() || found->second.expires < WallClock::now() ? nullptr : found->second.result.lock();
  if (!result) return std::unexpected(Error{"LINK_NOT_FOUND", "The link has expired. Ask for the chunk again."});
  const std::string_view bytes = result->chunks[found->second.chunk].bytes;
  return HttpReply{.content_type = found->second.format == ResultFormat::kCsv ? "text/csv" : "application/json",
                   .headers = {{"Content-Disposition", "attachment"}},
                   .read = [result, bytes](int64_t offset, std::span<char> into) -> Result<size_t> {
                     return bytes.copy(into.data(), into.size(), static_cast<size_t>(offset));
                   },
                   .size = std::ssize(bytes)};
}

}  // namespace lakeload
