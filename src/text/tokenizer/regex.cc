#include "text/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <new>

#include "base/error.h"
#include "text/tokenizer/oniguruma.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::tokenizer {
namespace {

// PCRE2's fixed limit would refuse a sound pattern on a long run of one character.
constexpr size_t kBaseSteps = 10'000'000;
constexpr size_t kStepsPerByte = 16;

// A repeated group takes stack for each turn, and PCRE2's own 32 KiB soon runs out. The larger
// stack is address space, which takes memory only as it fills.
constexpr size_t kFirstStackBytes = size_t{32} << 10;
constexpr size_t kMaxStackBytes = size_t{1} << 30;

template <auto release>
struct Releaser {
  void operator()(auto* pointer) const { release(pointer); }
};

template <class T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;

template <class T>
T* allocated(T* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

using Compiled = Owned<pcre2_code, pcre2_code_free>;

Compiled compile(std::string_view pattern, int& error) {
  constexpr uint32_t kOptions =
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_ALT_EXTENDED_CLASS | PCRE2_NEVER_BACKSLASH_C;
  size_t offset = 0;
  Compiled compiled(
      pcre2_compile(units_of(pattern), pattern.size(), kOptions, &error, &offset, nullptr));
  if (error == PCRE2_ERROR_HEAP_FAILED) throw std::bad_alloc();
  return compiled;
}

}  // namespace

struct Regex::Code {
  std::string pattern;
  Compiled compiled;
};

Regex::Regex(std::string_view pattern) {
  int error = 0;
  Compiled compiled = compile(oniguruma_to_pcre2(pattern), error);
  if (!compiled) fail("the pattern \"{}\" is not valid: {}", pattern, message_of(error));
  // Where the process may not make code, PCRE2 interprets the pattern.
  pcre2_jit_compile(compiled.get(), PCRE2_JIT_COMPLETE);
  code_ = std::make_shared<Code>(std::string(pattern), std::move(compiled));
}

bool is_script(std::string_view name) {
  int error = 0;
  return compile(formatted("\\p{{sc:{}}}", name), error) != nullptr;
}

struct Matcher::Scratch {
  Owned<pcre2_match_data, pcre2_match_data_free> data{
      allocated(pcre2_match_data_create(1, nullptr))};
  Owned<pcre2_match_context, pcre2_match_context_free> context{
      allocated(pcre2_match_context_create(nullptr))};
  Owned<pcre2_jit_stack, pcre2_jit_stack_free> stack;
};

Matcher::Matcher(const Regex& regex)
    : code_(regex.code_.get()), scratch_(std::make_shared<Scratch>()) {}

std::optional<Match> Matcher::after(Match previous, std::string_view text) {
  if (previous.end == text.size()) return std::nullopt;
  const std::optional<Match> match = search(text, previous.end);
  if (!match || match->end > previous.end) return match;
  return search(text, previous.end + utf8::at(text, previous.end).size);
}

std::optional<Match> Matcher::search(std::string_view text, size_t from) {
  auto& [data, context, stack] = *scratch_;
  const size_t steps = kBaseSteps + kStepsPerByte * (text.size() - from);
  pcre2_set_match_limit(context.get(),
                        std::min<size_t>(steps, std::numeric_limits<uint32_t>::max()));
  // PCRE2 would check the rest of the text on each call.
  const int result = pcre2_match(code_->compiled.get(), units_of(text), text.size(), from,
                                 PCRE2_NO_UTF_CHECK, data.get(), context.get());
  if (result >= 0) {
    const size_t* offsets = pcre2_get_ovector_pointer(data.get());
    return Match{offsets[0], offsets[1]};
  }
  if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (result == PCRE2_ERROR_NOMEMORY) throw std::bad_alloc();
  if (result == PCRE2_ERROR_JIT_STACKLIMIT && !stack) {
    stack.reset(allocated(pcre2_jit_stack_create(kFirstStackBytes, kMaxStackBytes, nullptr)));
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
    return search(text, from);
  }
  fail("the tokenizer's pattern \"{}\" gave up on this text: {}", code_->pattern,
       message_of(result));
}

}  // namespace tokenmill::tokenizer
