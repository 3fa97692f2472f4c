#include "base/json.h"

#include <charconv>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/json_document.h"

namespace tokenmill {
namespace {

void take_apart(Json& value) noexcept {
  if (!value.is_structured()) return;
  for (Json& member : value) take_apart(member);
  value.clear();
}

// Builds a value in place from the parser's events. Json::parse would destroy its own if it failed,
// and has no limit on depth, though copying or printing a value recurses.
class Builder {
 public:
  Builder(Json& root, std::string_view source) : source_(source), next_(&root) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& text) {
    // The parser's own value is cut short where the locale's decimal mark has several bytes.
    std::from_chars(text.data(), text.data() + text.size(), value);
    return add(value);
  }
  bool string(std::string& text) { return add(std::move(text)); }
  bool binary(Json::binary_t&) { return false; }

  bool start_array(size_t) { return open(Json::value_t::array); }
  bool start_object(size_t) { return open(Json::value_t::object); }
  bool end_array() { return close(); }
  bool end_object() { return close(); }

  bool key(std::string& text) {
    next_ = &open_.back()->get_ref<Json::object_t&>()[std::move(text)];
    take_apart(*next_);  // the last of equal keys wins
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) {
    fail("{} is not valid JSON: {}", source_, reason_of(error));
  }

 private:
  bool add(Json value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }

  bool open(Json::value_t type) {
    if (open_.size() == kMaxJsonDepth) {
      fail("{} nests more than {} levels deep", source_, kMaxJsonDepth);
    }
    add(type);
    open_.push_back(next_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::string_view source_;
  std::vector<Json*> open_;
  Json* next_;
};

}  // namespace

// Having delegated, it is destroyed if it fails.
JsonDocument::JsonDocument(std::string_view text, std::string_view source) : JsonDocument() {
  if (text.empty()) fail("{} is empty, and should hold JSON", source);
  if (text.size() > kMaxJsonBytes) {
    fail("{} has {} bytes, and the limit is {}", source, text.size(), kMaxJsonBytes);
  }
  Builder builder(root_, source);
  Json::sax_parse(text, &builder);
}

JsonDocument::JsonDocument(const std::filesystem::path& file)
    : JsonDocument(read_text_file(file, kMaxJsonBytes), file.string()) {}

JsonDocument::~JsonDocument() { take_apart(root_); }

Json parse_json(std::string_view text, std::string_view source) {
  return JsonDocument(text, source).release();
}

std::string_view reason_of(const Json::exception& error) {
  constexpr size_t kLongest = 300;  // one about a number quotes all its digits
  std::string_view message = error.what();
  message = message.substr(message.find("] ") + 2, kLongest);
  return message.substr(0, message.find("; last read"));
}

}  // namespace tokenmill
