#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "model/config.h"
#include "model/signature.h"

namespace tokenmill::ort {

// An input that is computed from a step's tokens and positions.
struct IntegerInput {
  enum class Content { kTokens, kMask, kPositions, kLength, kLastPosition, kZero };

  std::string name;
  Content content;
  Signature::Port port;
};

// An output that comes back as an input of the next step.
struct CacheTensor {
  enum class Kind {
    kKeys,           // [rows, heads, positions, head size]
    kValues,         // likewise
    kKeysAndValues,  // [2, rows, heads, positions, head size]
    kState,          // [rows, ...], of a convolution or a recurrence
  };

  std::string past;
  std::string present;
  Kind kind;
  size_t layer;
  ElementType type;
  std::vector<int64_t> shape;  // with one row and one position
  bool in_place = false;       // whether one buffer is both past and present

  bool has_positions() const { return kind != Kind::kState; }
  size_t row_axis() const { return kind == Kind::kKeysAndValues ? 1 : 0; }
};

// What each input and output of a decoder's graph is for.
struct Roles {
  std::vector<IntegerInput> integers;
  std::vector<CacheTensor> cache;
  std::vector<std::string> memory_inputs;  // which an encoder gives
  std::vector<std::string> extra_inputs;   // the rest, which are the caller's to give
  std::string embeddings;                  // the input, if the folder has a graph that makes them
  size_t embedding_size = 0;
  std::string logits;

  bool last_logits_only = false;
  bool has_state = false;
  bool has_position_planes = false;
  size_t fixed_positions = 0;  // if the graph fixes the size of its cache
  size_t min_capacity = 0;     // attention that keeps a sliding window wants room for all of it
  bool takes_batches = false;
  bool takes_ragged_batches = false;  // whose rows have different lengths

  // A run of a longer sequence has to end past this length, or it gets LongRoPE's short tables. One
  // that would not is padded: in the mask alone if that is enough, or else with filler tokens.
  size_t short_context = SIZE_MAX;
  bool needs_filler = false;
};

// Fails on a graph that cannot be driven as the config describes it.
Roles find_roles(const Config& config, const Signature& signature, const RotarySwitch& rotary);

}  // namespace tokenmill::ort
