#include "text/jinja/printing.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace tokenmill::jinja {
namespace {

std::string float_text(double value) {
  if (std::isnan(value)) return "nan";
  const double size = std::abs(value);
  if (size != 0 && (size < 1e-4 || size >= 1e16)) {
    char text[32];
    return {text, std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr};
  }
  char digits[32];
  const std::string text(
      digits, std::to_chars(digits, std::end(digits), value, std::chars_format::fixed).ptr);
  return text.find('.') == kNotFound ? text + ".0" : text;
}

// Writes a backslash and a letter if `character` is among `characters`.
bool write_short_escape(TextBuilder& out, char32_t character, std::u32string_view characters,
                        std::string_view letters) {
  const size_t index = characters.find(character);
  if (index != kNotFound) out << "\\" << letters.substr(index, 1);
  return index != kNotFound;
}

void write_string_repr(TextBuilder& out, std::string_view text) {
  const bool double_quoted = text.find('\'') != kNotFound && text.find('"') == kNotFound;
  const std::string_view quote = double_quoted ? "\"" : "'";
  out << quote;
  while (!text.empty()) {
    const std::string_view bytes = first_character(text);
    const uint32_t character = take_character(text);
    if (write_short_escape(out, character, U"\\\n\r\t", "\\nrt")) continue;
    if (is_printable(character)) {
      out << (bytes == quote ? "\\" : "") << bytes;
    } else if (character < 0x100) {
      out << formatted("\\x{:02x}", character);
    } else {
      out << (character < 0x10000 ? formatted("\\u{:04x}", character)
                                  : formatted("\\U{:08x}", character));
    }
  }
  out << quote;
}

void write_repr(TextBuilder& out, const Value& value) {
  Budget::spend_steps(1);
  const char* separator = "";
  if (value.is(Type::kString)) {
    write_string_repr(out, value.as_string());
  } else if (value.is_sequence()) {
    const bool tuple = value.is(Type::kTuple);
    out << (tuple ? "(" : "[");
    for (const Value& item : value.as_list())
      write_repr(out << std::exchange(separator, ", "), item);
    out << (!tuple ? "]" : value.as_list().size() == 1 ? ",)" : ")");
  } else if (value.is(Type::kDict)) {
    out << "{";
    for (const auto& [key, item] : value.as_dict()) {
      write_repr(out << std::exchange(separator, ", "), key);
      write_repr(out << ": ", item);
    }
    out << "}";
  } else {
    out << (value.is(Type::kUndefined) ? "Undefined" : to_text(value));
  }
}

std::string json_scalar(const Value& value) {
  if (value.is(Type::kNone)) return "null";
  if (value.is(Type::kBool)) return value.is_true() ? "true" : "false";
  if (!value.is_number()) value.fail_expecting("a value that JSON can hold");
  const double number = value.as_real();
  if (std::isfinite(number)) return to_text(value);
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  std::string take() { return out_.take(); }

  void write(const Value& value, int depth) {
    Budget::spend_steps(1);
    if (value.is(Type::kString)) {
      write_string(value.as_string());
    } else if (value.is_sequence()) {
      write_array(value.as_list(), depth);
    } else if (value.is(Type::kDict)) {
      write_object(value.as_dict(), depth);
    } else {
      out_ << json_scalar(value);
    }
  }

 private:
  void write_string(std::string_view text) {
    out_ << "\"";
    while (!text.empty()) {
      const std::string_view bytes = first_character(text);
      const uint32_t character = take_character(text);
      if (write_short_escape(out_, character, U"\"\\\n\r\t\b\f", "\"\\nrtbf")) continue;
      if (character >= ' ' && (character <= '~' || !style_.ensure_ascii)) {
        out_ << bytes;
      } else if (character < 0x10000) {
        out_ << formatted("\\u{:04x}", character);
      } else {
        const uint32_t bits = character - 0x10000;
        out_ << formatted("\\u{:x}\\u{:x}", 0xD800 + (bits >> 10), 0xDC00 + (bits & 0x3FF));
      }
    }
    out_ << "\"";
  }

  void write_array(const List& items, int depth) {
    out_ << "[";
    for (size_t i = 0; i < items.size(); ++i) {
      start_item(i, depth + 1);
      write(items[i], depth + 1);
    }
    if (!items.empty()) start_line(depth);
    out_ << "]";
  }

  void write_object(const Dict& dict, int depth) {
    std::vector<const Dict::Entry*> entries;
    for (const Dict::Entry& entry : dict) entries.push_back(&entry);
    if (style_.sort_keys) {
      std::stable_sort(entries.begin(), entries.end(),
                       [](auto* a, auto* b) { return order(a->first, b->first) < 0; });
    }
    out_ << "{";
    for (size_t i = 0; i < entries.size(); ++i) {
      const auto& [key, value] = *entries[i];
      start_item(i, depth + 1);
      write_string(key.is(Type::kString) ? key.as_string() : json_scalar(key));
      out_ << style_.key_separator;
      write(value, depth + 1);
    }
    if (!entries.empty()) start_line(depth);
    out_ << "}";
  }

  void start_item(size_t index, int depth) {
    if (index > 0) out_ << style_.item_separator;
    start_line(depth);
  }

  void start_line(int depth) {
    if (!style_.indent) return;
    out_ << "\n";
    for (int level = 0; level < depth; ++level) out_ << *style_.indent;
  }

  const JsonStyle& style_;
  TextBuilder out_;
};

}  // namespace

std::string to_text(const Value& value) {
  switch (value.type()) {
    case Type::kUndefined:
      return "";
    case Type::kNone:
      return "None";
    case Type::kBool:
      return value.is_true() ? "True" : "False";
    case Type::kInteger:
      return std::to_string(value.as_integer());
    case Type::kFloat:
      return value.digits() != nullptr ? *value.digits() : float_text(value.as_real());
    case Type::kString:
      Budget::spend_bytes(value.as_string().size());
      return value.as_string();
    case Type::kNamespace:
    case Type::kLoop:
    case Type::kFunction:
      fail("printing {} is not supported", value.description());
    default:
      return to_repr(value);
  }
}

std::string to_repr(const Value& value) {
  TextBuilder out;
  write_repr(out, value);
  return out.take();
}

std::string to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value, 0);
  return writer.take();
}

}  // namespace tokenmill::jinja
