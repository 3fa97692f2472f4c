#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/encoder.h"
#include "model/speech_encoder.h"
#include "model/transformer.h"

// What the kernels compute, written plainly and in double precision.
namespace tokenmill::reference {

using Vector = std::vector<double>;
// For each of a decoder's layers and each position of an input: all its keys, then all its values.
using Memory = std::vector<std::vector<Vector>>;

// The values that remain of `x` once each block of 32 is rounded to int8.
Vector round_to_int8(std::span<const float> x);

Vector project(const Linear& linear, const Vector& x);
Vector normalise(const Norm& norm, const Vector& x);
double activate(Activation activation, double x);
Vector attend(const Vector& query, std::span<const Vector> keys, std::span<const Vector> values,
              double cap = 0);

// The logits of every position, one after another, with the model's low_ranks.
Vector forward(const Transformer& model, std::span<const int32_t> tokens, bool long_rotary = false,
               const Memory& memory = {});

// What an encoder without gates makes of some rows.
Vector encode(const Encoder& encoder, std::span<const float> rows);

// Of one clip, whose features are [mel bin][frame].
Memory hear(const SpeechEncoder& encoder, std::span<const float> features);

// The root of the summed squared error, over that of the summed squares of `expected`.
double relative_error(std::span<const float> actual, const Vector& expected);

}  // namespace tokenmill::reference
