#include "engine/speculation_stats.h"

#include <initializer_list>
#include <utility>

#include "base/error.h"

namespace tokenmill {
namespace {

template <class T>
T find(std::initializer_list<std::pair<std::string_view, T>> figures, std::string_view name,
       const char* kind) {
  for (const auto& [known, figure] : figures) {
    if (known == name) return figure;
  }
  fail("the speculative statistics have no {} named \"{}\"", kind, name);
}

template <class Top, class Bottom>
double ratio(Top top, Bottom bottom) {
  return bottom == 0 ? 0 : static_cast<double>(top) / static_cast<double>(bottom);
}

}  // namespace

uint64_t SpeculationStats::count(std::string_view name) const {
  const uint64_t corrections = partial_rounds + empty_rounds;
  const uint64_t emitted = accepted + completed_rounds();
  return find<uint64_t>({{"rounds", rounds},
                         {"completed_rounds", completed_rounds()},
                         {"interrupted_rounds", interrupted_rounds},
                         {"active_rounds", rounds - completed_rounds() - interrupted_rounds},
                         {"full_accept_rounds", full_rounds},
                         {"partial_accept_rounds", partial_rounds},
                         {"zero_accept_rounds", empty_rounds},
                         {"draft_tokens_proposed", proposed},
                         {"draft_tokens_evaluated", accepted + corrections},
                         {"draft_tokens_accepted", accepted},
                         {"correction_tokens", corrections},
                         {"bonus_tokens", full_rounds},
                         {"tokens_queued", proposed + completed_rounds()},
                         {"tokens_emitted", emitted},
                         {"tokens_discarded", proposed - accepted - waiting},
                         {"tokens_buffered", waiting},
                         {"draft_forward_passes", draft_passes},
                         {"target_forward_passes", rounds + plain_steps},
                         {"target_verify_forward_passes", rounds},
                         {"standard_fallback_steps", plain_steps},
                         {"effective_k", latest_length},
                         {"adaptive_k_increases", length_increases},
                         {"adaptive_k_decreases", length_decreases},
                         {"adaptive_k_observations", completed_rounds()},
                         {"adaptive_k_probes", probes},
                         {"cooldown_entries", cooldowns},
                         {"cooldown_steps", cooldown_steps},
                         {"cooldown_remaining", cooldown_remaining},
                         {"ngram_lookup_hits", lookup_hits},
                         {"ngram_lookup_misses", lookup_misses},
                         {"ngram_lookup_tokens_proposed", lookup_proposed},
                         {"ngram_chained_tokens_proposed", lookup_chained},
                         // Work that Tokenmill never does.
                         {"target_reanchor_forward_passes", 0},
                         {"target_reconciliation_forward_passes", 0},
                         {"ngram_history_syncs", 0},
                         {"ngram_history_tokens_synced", 0},
                         {"ngram_grammar_candidate_rejections", 0},
                         {"mtp_failures", 0},
                         {"dflash2_failures", 0},
                         {"dflash2_disables", 0},
                         {"dflash2_admission_misses", 0}},
                        name, "count");
}

double SpeculationStats::number(std::string_view name) const {
  const uint64_t emitted = count("tokens_emitted");
  const double per_round = ratio(emitted, completed_rounds());
  const double baseline = ratio(plain_ms, plain_steps);
  const double round_ms = ratio(draft_ms + verify_ms, rounds);
  const double speedup = ratio(per_round * baseline, round_ms);
  return find<double>(
      {{"total_draft_ms", draft_ms},
       {"total_target_ms", verify_ms},
       {"total_target_verify_ms", verify_ms},
       {"total_ngram_lookup_ms", lookup_ms},
       {"avg_draft_ms_per_token", ratio(draft_ms, proposed)},
       {"acceptance_rate", ratio(accepted, count("draft_tokens_evaluated"))},
       {"avg_draft_tokens_per_round", ratio(proposed, rounds)},
       {"mean_emitted_tokens_per_round", per_round},
       {"expected_tokens_per_round", per_round},
       {"avg_target_ms_per_round", ratio(verify_ms, rounds)},
       {"target_baseline_ms_per_token", baseline},
       {"target_overhead_ratio", ratio(ratio(verify_ms, rounds) - baseline, baseline)},
       {"estimated_speedup", speedup},
       {"observed_speedup", speedup},
       {"adaptive_k_throughput", ratio(per_round, round_ms)},
       {"total_reconciliation_ms", 0},
       {"total_target_reanchor_ms", 0},
       {"total_ngram_history_sync_ms", 0}},
      name, "number");
}

bool SpeculationStats::flag(std::string_view name) const {
  return find<bool>({{"formula_supported", rounds > 0 && plain_steps > 0}}, name, "flag");
}

}  // namespace tokenmill
