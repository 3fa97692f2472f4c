#include "decode/guide.h"

#include <grammar_impl.h>
#include <xgrammar/matcher.h>

#include <algorithm>
#include <limits>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/out_of_memory.h"
#include "decode/work_limit.h"

namespace tokenmill {
namespace {

constexpr float kBanned = -std::numeric_limits<float>::infinity();

// XGrammar enforces a rule's budget only as it makes a mask. Its public headers do not show rules.
bool has_budgets(const xgrammar::Grammar& grammar) {
  for (int32_t id = 0; id < grammar->NumRules(); ++id) {
    const auto& rule = grammar->GetRule(id);
    if (rule.max_tokens >= 0 || rule.max_chars >= 0) return true;
  }
  return false;
}

}  // namespace

Guide::Guide(const xgrammar::CompiledGrammar& grammar, GrammarSpan span,
             std::span<const int32_t> eos_ids)
    : grammar_(std::make_unique<xgrammar::CompiledGrammar>(grammar)),
      needs_masks_(has_budgets(grammar.GetGrammar())),
      span_(span),
      eos_ids_(eos_ids.begin(), eos_ids.end()),
      allowed_(ceil_div<size_t>(grammar.GetTokenizerInfo().GetVocabSize(), 32)) {
  catch_up();
}

Guide::Guide(Guide&&) noexcept = default;
Guide& Guide::operator=(Guide&&) noexcept = default;
Guide::~Guide() = default;

void Guide::with_matcher(const std::function<void()>& work) {
  try {
    run_within({}, "following the guidance", work);
  } catch (...) {
    matcher_.reset();
    throw;
  }
}

void Guide::catch_up() {
  if (matcher_) return;
  with_matcher([this] {
    matcher_ = std::make_unique<xgrammar::GrammarMatcher>(*grammar_);
    start_over();
  });
  for (const int32_t token : accepted_) {
    with_matcher([&] {
      if (needs_masks_ && state_ != State::kFree) fill_allowed();
      advance(token);
    });
  }
}

void Guide::rewind_to(size_t count) noexcept {
  if (count >= accepted_.size()) return;
  accepted_.resize(count);
  matcher_.reset();
}

void Guide::replay(std::span<const int32_t> tokens) {
  accepted_.assign(tokens.begin(), tokens.end());
  matcher_.reset();
  catch_up();
}

void Guide::start_over() {
  matcher_->Reset();
  state_ = span_.preamble_token  ? State::kBeforePreamble
           : span_.opening_token ? State::kFree
                                 : State::kMatching;
}

void Guide::fill_allowed() {
  int64_t words = std::ssize(allowed_);
  DLTensor tensor{allowed_.data(), {kDLCPU, 0}, 1, xgrammar::GetBitmaskDLType(), &words, {}, 0};
  matcher_->FillNextTokenBitmask(&tensor);
}

void Guide::mask(std::span<float> scores) {
  const auto ban_eos = [&] {
    for (const int32_t eos : eos_ids_) scores[eos] = kBanned;
  };
  catch_up();
  if (state_ == State::kFree) return span_.closing_token ? void() : ban_eos();

  with_matcher([this] { fill_allowed(); });
  const auto set = [this](int32_t token, bool is_allowed) {
    allowed_[token / 32] &= ~(1U << token % 32);
    allowed_[token / 32] |= static_cast<uint32_t>(is_allowed) << token % 32;
  };
  if (state_ == State::kBeforePreamble) set(*span_.preamble_token, true);
  if (span_.closing_token) {
    set(*span_.closing_token, matcher_->IsCompleted());
    for (const int32_t eos : eos_ids_)
      set(eos, eos == span_.closing_token && matcher_->IsCompleted());
  }
  if (std::ranges::count(allowed_, 0U) == std::ssize(allowed_)) {
    fail("the guidance has come to text that no token of the vocabulary can continue");
  }
  // Nearly every word allows all of its tokens or none.
  for (size_t first = 0; first < scores.size(); first += 32) {
    const std::span group = scores.subspan(first, std::min<size_t>(32, scores.size() - first));
    const uint32_t word = allowed_[first / 32];
    if (word == 0) std::ranges::fill(group, kBanned);
    if (word == 0 || word == UINT32_MAX) continue;
    for (size_t bit = 0; bit < group.size(); ++bit) {
      if ((word >> bit & 1) == 0) group[bit] = kBanned;
    }
  }
}

bool Guide::keep_allowed(std::vector<Candidate>& best, size_t count) {
  catch_up();
  if (state_ != State::kMatching || span_.closing_token || needs_masks_) return false;
  const auto allows = [this](int32_t token) {
    const bool is_allowed = matcher_->AcceptToken(token);
    if (is_allowed) matcher_->Rollback(1);
    return is_allowed;
  };
  size_t kept = 0;
  with_matcher([&] {
    for (size_t index = 0; kept < count && count - kept <= best.size() - index; ++index) {
      if (allows(best[index].token)) best[kept++] = best[index];
    }
  });
  best.resize(kept);
  return kept == count;
}

void Guide::accept(int32_t token) {
  catch_up();
  reserve_more(accepted_, 1);
  with_matcher([&] { advance(token); });
  accepted_.push_back(token);
}

void Guide::advance(int32_t token) {
  if (state_ == State::kFree) {
    if (token == span_.opening_token) state_ = State::kMatching;
  } else if (state_ == State::kBeforePreamble && token == span_.preamble_token) {
    state_ = State::kFree;
  } else if (token == span_.closing_token) {
    start_over();
  } else if (std::ranges::count(eos_ids_, token) == 0) {
    if (!matcher_->AcceptToken(token)) fail("the guidance does not allow the token {}", token);
    state_ = State::kMatching;
  }
}

std::vector<int32_t> Guide::forced_tokens() {
  catch_up();
  std::vector<int32_t> tokens;
  if (state_ == State::kMatching) with_matcher([&] { tokens = matcher_->FindJumpForwardTokens(); });
  return tokens;
}

}  // namespace tokenmill
