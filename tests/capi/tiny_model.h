#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ort_genai.h"

// A model for tests that have no Python to make one. This header and its source are C++17.
namespace tiny {

using Tokens = std::vector<int32_t>;

constexpr int32_t kVocabSize = 64;
constexpr int32_t kEnd = 3;  // also the pad

// A seeded three-layer Llama checkpoint with a context of 8192, which lasts until the process ends.
// Its tokenizer knows "a" (0), "b" (1), "ab" (2) and "<end>".
const char* folder();

// With these, a greedy generator fills `length` tokens.
std::unique_ptr<OgaGeneratorParams> params_for(const OgaModel& model, int length);

Tokens sequence_of(const OgaGenerator& generator);

// Appends the prompt and generates to the end.
Tokens complete(OgaGenerator& generator, const Tokens& prompt);
Tokens complete(const OgaModel& model, const Tokens& prompt, int length);

}  // namespace tiny
