#include "text/tokenizer/field.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <new>

#include "base/error.h"
#include "base/json_document.h"
#include "base/os/mapped_file.h"
#include "base/os/virtual_memory.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

namespace dom = simdjson::dom;

constexpr size_t kMaxQuotedBytes = 80;

simdjson::error_code parse(std::span<const std::byte> bytes, dom::document& document) {
  if (bytes.size() > kMaxJsonBytes) return simdjson::CAPACITY;
  // The parser reads past the end. On small pages, this copy would take longer than the parsing.
  const VirtualMemory copy(bytes.size() + simdjson::SIMDJSON_PADDING, VirtualMemory::Pages::kHuge);
  std::ranges::copy(bytes, copy.data());
  dom::parser parser;
  if (const auto error = parser.allocate(bytes.size(), kMaxJsonDepth)) return error;
  constexpr bool kCopyAgain = false;
  return parser.parse_into_document(document, copy.data<char>(), bytes.size(), kCopyAgain).error();
}

}  // namespace

template <class T>
T Field::as(std::string_view expected) const {
  T value{};
  if (is_null() || std::bit_cast<dom::element>(handle_).get(value)) fail_expecting(expected);
  return value;
}

Field Field::operator[](std::string_view key) const {
  dom::element member;
  if (as<dom::object>("an object")[key].get(member)) return {Handle{}, key};
  return {std::bit_cast<Handle>(member), key};
}

Field Field::item(size_t index) const {
  dom::element found;
  if (as<dom::array>("an array").at(index).get(found)) {
    fail_expecting(formatted("an array of at least {} items", index + 1));
  }
  return {std::bit_cast<Handle>(found), name_};
}

bool Field::is_null() const {
  return handle_ == Handle{} || std::bit_cast<dom::element>(handle_).is_null();
}

bool Field::is_string() const {
  return !is_null() && std::bit_cast<dom::element>(handle_).is_string();
}

bool Field::is_array() const {
  return !is_null() && std::bit_cast<dom::element>(handle_).is_array();
}

std::string_view Field::string() const { return as<std::string_view>("a string"); }
bool Field::boolean() const { return as<bool>("true or false"); }
double Field::number() const { return as<double>("a number"); }
size_t Field::count() const { return as<uint64_t>("a count"); }

std::string_view Field::character() const {
  if (!utf8::is_one_character(string())) fail_expecting("one character");
  return string();
}

int32_t Field::token_id() const {
  const auto id = as<uint64_t>("a token id");
  if (id > kMaxTokenId) fail_expecting(formatted("a token id of at most {}", kMaxTokenId));
  return static_cast<int32_t>(id);
}

std::array<std::string_view, 2> Field::string_pair() const {
  constexpr std::string_view kExpected = "a pair of strings";
  const auto items = as<dom::array>(kExpected);
  std::array<std::string_view, 2> pair;
  if (items.size() != 2 || items.at(0).get(pair[0]) || items.at(1).get(pair[1])) {
    fail_expecting(kExpected);
  }
  return pair;
}

size_t Field::item_count() const { return as<dom::array>("an array").size(); }
size_t Field::member_count() const { return as<dom::object>("an object").size(); }

void Field::for_each_item(const Visitor& visit) const {
  for (const dom::element item : as<dom::array>("an array")) {
    visit({std::bit_cast<Handle>(item), name_});
  }
}

void Field::for_each_member(const Visitor& visit) const {
  for (const auto [key, value] : as<dom::object>("an object")) {
    visit({std::bit_cast<Handle>(value), key});
  }
}

void Field::fail_expecting(std::string_view expected) const {
  if (handle_ == Handle{}) fail("\"{}\" is missing, and should be {}", name_, expected);
  std::string value = simdjson::minify(std::bit_cast<dom::element>(handle_));
  if (value.size() > kMaxQuotedBytes) {
    value.resize(utf8::valid_size(std::string_view(value).substr(0, kMaxQuotedBytes)));
    value += "...";
  }
  fail("\"{}\" has {} where {} should be", name_, value, expected);
}

void read_fields(const std::filesystem::path& path, const Field::Visitor& read) {
  dom::document document;
  if (const auto error = parse(MappedFile(path).bytes(), document)) {
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    const JsonDocument again(path);  // The slower parser can say what the mistake is, and where.
    fail("{} is not valid JSON: {}", path.string(), simdjson::error_message(error));
  }
  try {
    read({std::bit_cast<Field::Handle>(document.root()), "the file"});
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace tokenmill::tokenizer
