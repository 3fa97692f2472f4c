#include <algorithm>
#include <charconv>

#include "base/json.h"
#include "fuzz/harness.h"
#include "fuzz/mutator.h"

namespace tokenmill::fuzz {
namespace {

// Separated by spaces.
constexpr std::string_view kEdgeValues =
    R"(null true false "" [] {} [[]] [{}] [null] [0] [-1,1] 0 1 2 3 7 32 33 255 256 65536 4194303 )"
    "16777216 2147483647 2147483648 4294967295 4294967296 4611686018427387904 9223372036854775807 "
    "9223372036854775808 18446744073709551615 18446744073709551616 -1 -2147483648 -2147483649 "
    "-9223372036854775808 0.5 -0.0 1e-320 1e-40 1e19 1e39 1e308 -1e308";

// Each value and key as a part of the text. A tree would lose repeated keys and how a number is
// written, and could not hold what is broken.
std::vector<std::string_view> values_in(std::string_view text) {
  constexpr std::string_view kPunctuation = "\"[]{},: \n";
  std::vector<std::string_view> values;
  std::vector<size_t> open;
  for (size_t at = 0; at < text.size(); ++at) {
    size_t start = at;
    if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\';
    } else if ((text[at] == ']' || text[at] == '}') && !open.empty()) {
      start = open.back();
      open.pop_back();
    } else if (kPunctuation.find(text[at]) == std::string_view::npos) {
      at = std::min(text.find_first_of(kPunctuation, at), text.size()) - 1;
    } else {
      if (text[at] == '[' || text[at] == '{') open.push_back(at);
      continue;
    }
    values.push_back(text.substr(start, at + 1 - start));
  }
  return values;
}

std::string in_quotes(const std::string& text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::ignore);
}

class JsonMutator {
 public:
  JsonMutator(std::string_view text, Chance& chance)
      : text_(text), values_(values_in(text)), chance_(chance) {}

  std::string mutate() {
    if (values_.empty()) return any_value();
    const std::string_view value = chance_.pick(values_);
    const std::string before(text_.substr(0, value.data() - text_.data()));
    const std::string_view after = text_.substr(before.size() + value.size());
    if (after.starts_with(':')) return (before + any_word()).append(after);
    if (after.starts_with(',') && chance_.one_in(8))
      return without_last_key(before).append(after, 1);
    return (before + (chance_.one_in(3) ? any_value() : akin_to(value))).append(after);
  }

 private:
  static std::string without_last_key(const std::string& text) {
    return text.substr(0, text.find_last_of("[{,") + 1);
  }

  std::string any_word() { return in_quotes(chance_.pick(chance_.words)); }

  std::string any_value() {
    static const std::vector<std::string_view> edges = values_in(kEdgeValues);
    if (chance_.one_in(4)) return any_word();
    return std::string(chance_.pick(values_.empty() || chance_.one_in(2) ? edges : values_));
  }

  std::string akin_to(std::string_view value) {
    if (value[0] == '"') return chance_.one_in(3) ? any_word() : changed_text(value);
    if (value[0] == '[' || value[0] == '{') return with_one_more(value);
    int32_t number = 0;
    std::from_chars(value.data(), value.data() + value.size(), number);
    const int64_t nearby[] = {number - 1L, number + 1L, number * 2L, number / 2, number * 1024L};
    return chance_.one_in(2) ? any_value() : std::to_string(chance_.pick(nearby));
  }

  std::string changed_text(std::string_view value) {
    const Json text = Json::parse(value, nullptr, false);
    return text.is_string() ? in_quotes(mutate_bytes(text.get<std::string>())) : any_word();
  }

  // Of two members with one key, the last counts.
  std::string with_one_more(std::string_view container) {
    std::string grown(container.substr(0, container.size() - 1));
    if (container.size() > 2) grown += ',';
    if (container[0] == '{') grown += any_word() + ':';
    const bool nests = chance_.one_in(8);
    return grown.append(nests ? std::string(container) : any_value()) + container.back();
  }

  std::string_view text_;
  std::vector<std::string_view> values_;
  Chance& chance_;
};

}  // namespace

std::string mutate_json(std::string_view text, Chance& chance) {
  return JsonMutator(text, chance).mutate();
}

}  // namespace tokenmill::fuzz
