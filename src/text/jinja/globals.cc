// The functions that every template can call, but for `namespace`, which the evaluator provides.

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "base/error.h"
#include "base/os/local_time.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace tokenmill::jinja {
namespace {

// The limit of Jinja's sandbox.
constexpr size_t kMaxRange = 100'000;

Value range(const Call& call) {
  int64_t next = call.has(1) ? call[0].as_integer() : 0;
  const int64_t stop = call[call.has(1) ? 1 : 0].as_integer();
  const int64_t step = call.integer(2, 1);
  if (step == 0) fail("a range's step cannot be zero");
  List numbers;
  while (step > 0 ? next < stop : next > stop) {
    if (numbers.size() == kMaxRange) fail("a range has more than the limit of {} items", kMaxRange);
    numbers.push_back(Value::integer(next));
    if (__builtin_add_overflow(next, step, &next)) break;
  }
  return Value::list(std::move(numbers));
}

// One field of strftime, in English whatever the process's locale is.
std::string time_field(const std::tm& time, std::string_view letter) {
  constexpr std::string_view kLetters = "aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyY%";
  if (letter.empty() || kLetters.find(letter) == kNotFound) {
    fail("the time format %{} is not supported", letter);
  }
  Budget::spend_steps(50);
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << std::put_time(&time, formatted("%{}", letter).c_str());
  return out.str();
}

Value strftime_now(const Call& call) {
  const std::tm now = local_time();
  std::string_view format = call[0].as_string();
  TextBuilder out;
  for (size_t at = 0; (at = format.find('%')) != kNotFound;) {
    out << format.substr(0, at);
    const bool unpadded = format.substr(at).starts_with("%-");
    format.remove_prefix(at + (unpadded ? 2 : 1));
    std::string field = time_field(now, first_character(format));
    if (unpadded) field.erase(0, std::min(field.find_first_not_of("0 "), field.size() - 1));
    out << field;
    format.remove_prefix(1);
  }
  return Value::string((out << format).take());
}

// A function that gives nothing the first time, and the separator from then on.
Value joiner(const Call& call) {
  const Value separator = call.get(0, Value::string(", "));
  return Value::function(
      [separator, used = false](const Arguments&) mutable {
        return std::exchange(used, true) ? separator : Value::string("");
      },
      separator);
}

constexpr Builtin kGlobals[] = {
    {"dict", "*", [](const Call& call) { return Value::dict(make_dict(call.arguments)); }},
    {"joiner", "sep?", joiner},
    {"raise_exception", "message",
     [](const Call& call) -> Value { throw Error(to_text(call[0])); }},
    {"range", "start stop? step?", range},
    {"strftime_now", "format", strftime_now},
};

}  // namespace

const Builtin* find_global(std::string_view name) { return find_builtin(kGlobals, name); }

Dict make_dict(const Arguments& arguments) {
  if (arguments.positional.size() > 1) fail("a dict is made from at most one unnamed argument");
  Dict dict;
  for (const Value& source : arguments.positional) {
    for (const Value& entry :
         source.is(Type::kDict) ? entry_tuples(source.as_dict()) : elements(source)) {
      const List pair = elements(entry);
      if (pair.size() != 2) entry.fail_expecting("a key and a value");
      dict.set(pair[0], pair[1]);
    }
  }
  for (const auto& [name, value] : arguments.named) dict.set(name, value);
  return dict;
}

}  // namespace tokenmill::jinja
