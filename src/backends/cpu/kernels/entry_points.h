#pragma once

#include "backends/cpu/kernels.h"

// The members of Kernels, which describes them.
namespace tokenmill::cpu::TOKENMILL_ISA {

void multiply_int8(const Product<ActivationBlock>& product);
void multiply_floats(const Product<float>& product);
void add_ribbon(const RibbonProduct& product);
void attend(const AttentionSpan& span);
void merge(PartialAttention from, PartialAttention into, size_t queries, size_t width);
void quantise(const float* values, size_t blocks, ActivationBlock* out, size_t stride);
void normalise(const float* values, const NormRows& norm, float* out);
void activate(Activation activation, bool gated, float* rows, size_t tokens);
void scale_and_cap(float* values, size_t blocks, float scale, float cap);
void to_float16(const float* values, size_t blocks, Float16* out);
float to_int16(const float* values, size_t size, float length, int16_t* out);

}  // namespace tokenmill::cpu::TOKENMILL_ISA
