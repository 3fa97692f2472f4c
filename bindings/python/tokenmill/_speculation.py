"""The names of the speculative options and statistics, which the C ABI gives one at a time."""

from tokenmill import _core

OPTION_NUMBERS = ("max_draft_tokens", "min_adaptive_k", "ngram_size")
OPTION_BOOLS = ("cooldown", "ngram_chained_lookup")

_COUNTS = """
    rounds completed_rounds interrupted_rounds active_rounds full_accept_rounds
    partial_accept_rounds zero_accept_rounds draft_tokens_proposed draft_tokens_evaluated
    draft_tokens_accepted correction_tokens bonus_tokens tokens_queued tokens_emitted
    tokens_discarded tokens_buffered draft_forward_passes target_forward_passes
    target_verify_forward_passes target_reanchor_forward_passes
    target_reconciliation_forward_passes standard_fallback_steps effective_k adaptive_k_increases
    adaptive_k_decreases adaptive_k_observations adaptive_k_probes cooldown_entries cooldown_steps
    cooldown_remaining ngram_lookup_hits ngram_lookup_misses ngram_lookup_tokens_proposed
    ngram_chained_tokens_proposed ngram_grammar_candidate_rejections ngram_history_syncs
    ngram_history_tokens_synced mtp_failures dflash2_failures dflash2_disables
    dflash2_admission_misses
"""
_NUMBERS = """
    total_draft_ms total_target_ms total_target_verify_ms total_target_reanchor_ms
    total_reconciliation_ms total_ngram_history_sync_ms total_ngram_lookup_ms
    avg_draft_ms_per_token acceptance_rate avg_draft_tokens_per_round mean_emitted_tokens_per_round
    expected_tokens_per_round avg_target_ms_per_round target_baseline_ms_per_token
    target_overhead_ratio estimated_speedup observed_speedup adaptive_k_throughput
"""

Statistics = dict[str, int | float | bool | list[int]]


def read_statistics(stats: _core.SpeculativeStats) -> Statistics:
    return {
        **{name: stats.count(name) for name in _COUNTS.split()},
        **{name: stats.number(name) for name in _NUMBERS.split()},
        "formula_supported": stats.flag("formula_supported"),
        "acceptance_length_histogram": [stats.rounds_of(n) for n in range(stats.histogram_size())],
    }
