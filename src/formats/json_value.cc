#include "formats/json_value.h"

#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/json_document.h"

namespace tokenmill {
namespace {

// Keys and values come from untrusted files, and may be of any length.
std::string abridged(std::string_view text) {
  size_t end = 120;
  if (text.size() <= end) return std::string(text);
  while ((text[end] & 0xC0) == 0x80) --end;  // not within a UTF-8 character
  return std::string(text.substr(0, end)) + "...";
}

}  // namespace

struct JsonValue::Document {
  JsonDocument json;
  std::string source;
};

JsonValue::JsonValue(std::shared_ptr<const Document> document)
    : document_(std::move(document)), json_(&document_->json.root()) {}

JsonValue JsonValue::from_file(const std::filesystem::path& path) {
  return JsonValue(std::make_shared<Document>(JsonDocument(path), path.string()));
}

JsonValue JsonValue::from_text(std::string_view text, std::string source) {
  JsonDocument json(text, source);
  return JsonValue(std::make_shared<Document>(std::move(json), std::move(source)));
}

bool JsonValue::is_boolean() const { return json_->is_boolean(); }
bool JsonValue::is_text() const { return json_->is_string(); }
bool JsonValue::is_array() const { return json_->is_array(); }
bool JsonValue::is_object() const { return json_->is_object(); }

bool JsonValue::boolean() const {
  if (!is_boolean()) reject("true or false");
  return json_->get<bool>();
}

int32_t JsonValue::integer() const {
  using Limits = std::numeric_limits<int32_t>;
  const double value = json_->is_number() ? number() : std::nan("");
  if (value != std::trunc(value) || value < Limits::min() || value > Limits::max()) {
    reject("a 32-bit integer");
  }
  return static_cast<int32_t>(value);
}

int32_t JsonValue::integer_from(int32_t minimum) const {
  if (integer() < minimum) reject(formatted("{} or more", minimum));
  return integer();
}

size_t JsonValue::size() const {
  if (!json_->is_number_unsigned()) reject("a whole number, 0 or more");
  return json_->get<size_t>();
}

double JsonValue::number() const {
  if (!json_->is_number()) reject("a number");
  return json_->get<double>();
}

const std::string& JsonValue::text() const {
  if (!is_text()) reject("a string");
  return json_->get_ref<const std::string&>();
}

std::vector<int32_t> JsonValue::integers() const {
  if (!is_array()) return {integer()};
  std::vector<int32_t> values;
  for (const JsonValue& element : elements()) values.push_back(element.integer());
  return values;
}

std::vector<JsonValue> JsonValue::elements() const {
  if (!is_array()) reject("an array");
  std::vector<JsonValue> values;
  for (const Json& element : *json_) {
    values.push_back(child(element, formatted("{}[{}]", path_, values.size())));
  }
  return values;
}

std::vector<std::pair<std::string, JsonValue>> JsonValue::members() const {
  if (!is_object()) reject("an object");
  std::vector<std::pair<std::string, JsonValue>> values;
  for (const auto& [key, member] : json_->get_ref<const Json::object_t&>()) {
    values.emplace_back(key, child(member, path_to(key)));
  }
  return values;
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  if (!is_object()) reject("an object");
  const auto member = json_->find(key);
  if (member == json_->end() || member->is_null()) return std::nullopt;
  return child(*member, path_to(key));
}

JsonValue JsonValue::at(std::string_view key) const {
  std::optional<JsonValue> member = find(key);
  if (!member) fail("{}: {} is missing", source(), path_to(key));
  return *std::move(member);
}

bool JsonValue::has_key(std::string_view key) const { return json_->contains(key); }

const std::string& JsonValue::source() const { return document_->source; }

std::string JsonValue::place() const { return path_.empty() ? source() : source() + ": " + path_; }

std::string JsonValue::describe() const { return place() + " is " + abridged(json_->dump()); }

void JsonValue::reject(std::string_view expected) const {
  fail("{}, and should be {}", describe(), expected);
}

JsonValue JsonValue::child(const Json& json, std::string path) const {
  JsonValue value(document_);
  value.json_ = &json;
  value.path_ = std::move(path);
  return value;
}

std::string JsonValue::path_to(std::string_view key) const {
  return path_.empty() ? abridged(key) : path_ + "." + abridged(key);
}

}  // namespace tokenmill
