#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tokenmill {

// What a generator's speculation has done. A round is one draft, from its making to the token that
// ends it.
struct SpeculationStats {
  uint64_t rounds = 0;
  uint64_t interrupted_rounds = 0;  // by an append, a rewind or a change of adapter
  uint64_t full_rounds = 0;         // that ended with all of the draft accepted
  uint64_t partial_rounds = 0;
  uint64_t empty_rounds = 0;
  uint64_t proposed = 0;
  uint64_t accepted = 0;
  uint64_t waiting = 0;  // drafted tokens that are yet to be compared
  uint64_t plain_steps = 0;
  uint64_t draft_passes = 0;
  uint64_t latest_length = 0;
  uint64_t length_increases = 0;
  uint64_t length_decreases = 0;
  uint64_t probes = 0;
  uint64_t cooldowns = 0;
  uint64_t cooldown_steps = 0;
  uint64_t cooldown_remaining = 0;
  uint64_t lookup_hits = 0;
  uint64_t lookup_misses = 0;
  uint64_t lookup_proposed = 0;
  uint64_t lookup_chained = 0;
  double draft_ms = 0;
  double lookup_ms = 0;
  double verify_ms = 0;
  double plain_ms = 0;
  std::array<uint64_t, 8> accepted_lengths{};  // rounds by tokens accepted; the last has the longer

  uint64_t completed_rounds() const { return full_rounds + partial_rounds + empty_rounds; }

  // By GenAI's names. These fail on any other.
  uint64_t count(std::string_view name) const;
  double number(std::string_view name) const;
  bool flag(std::string_view name) const;
};

}  // namespace tokenmill
