#include "backends/cpu/low_rank.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Whole tiles on every instruction set, whose inputs stay in L2 from one ribbon to the next.
constexpr size_t kTaskTokens = 24;

size_t padded_rank(const PackedUpdate& update) { return update.a.count * kRibbon; }

void write_output(std::span<const float> row, size_t output, const Ribbons& ribbons) {
  std::byte* ribbon = ribbons[output / kRibbon];
  std::byte* values = ribbon + kRibbon * sizeof(float);
  float greatest = 1e-30F;  // keeps a row of zeros finite
  for (const float value : row) greatest = std::max(greatest, std::abs(value));
  const float scale = ribbons.int8 ? greatest / 127 : 1;
  std::memcpy(ribbon + output % kRibbon * sizeof(float), &scale, sizeof scale);
  for (size_t input = 0; input < row.size(); ++input) {
    const size_t index = input * kRibbon + output % kRibbon;
    if (ribbons.int8) {
      values[index] = static_cast<std::byte>(std::lrint(row[input] / scale));
    } else {
      std::memcpy(values + index * sizeof(float), &row[input], sizeof(float));
    }
  }
}

// Each of the matrix's rows becomes the output `place(row)`.
template <class Place>
void write(const Matrix& matrix, const Place& place, const Ribbons& ribbons) {
  const size_t inputs = matrix.columns();
  std::vector<float> values(matrix.rows() * inputs);
  matrix.read_floats(0, matrix.rows(), values.data());
  for (size_t row = 0; row < matrix.rows(); ++row) {
    write_output(std::span(values).subspan(row * inputs, inputs), place(row), ribbons);
  }
}

PackedUpdate lay_out(const LowRank& update, const PackedLinear& target) {
  const Site& site = update.site;
  // In fp32 a rank of 16 would add a fifth to the bytes of a small int4 model, and so to the time
  // of its decode. Where activations are rounded to int8, the same for the update loses as little.
  const bool int8 = target.int8_activations;
  const size_t rank = update.a->rows();
  const size_t first = target.padded_row(site.first_output) / kRibbon;
  const size_t last = target.padded_row(site.first_output + site.outputs - 1) / kRibbon;
  return {site,
          {int8, update.a->columns(), ceil_div(rank, kRibbon)},
          {int8, rank, last - first + 1},
          first};
}

}  // namespace

PackedAdapter::PackedAdapter(std::span<const LowRank> updates, const FindTarget& find_target) {
  size_t bytes = 0;
  for (const LowRank& update : updates) {
    const PackedUpdate packed = lay_out(update, find_target(update.site));
    for (const Ribbons& ribbons : {packed.a, packed.b})
      bytes += ribbons.count * ribbons.ribbon_bytes();
  }
  // Huge pages spare TLB misses, which cost a small model some 3% of its decode.
  memory_ = VirtualMemory(bytes, VirtualMemory::Pages::kHuge);
  std::byte* next = memory_.data();
  for (const LowRank& update : updates) {
    const Site& site = update.site;
    const PackedLinear& target = find_target(site);
    PackedUpdate packed = lay_out(update, target);
    packed.a.bytes = next;
    packed.b.bytes = packed.a[packed.a.count];
    next = packed.b[packed.b.count];
    const auto place_in_b = [&](size_t row) {
      return target.padded_row(site.first_output + row) - packed.first_ribbon * kRibbon;
    };
    write(*update.a, std::identity(), packed.a);
    write(*update.b, place_in_b, packed.b);
    add(packed);
  }
}

void ActiveUpdates::select(const PackedLinear& linear, std::span<const TokenRun> runs) {
  linear_ = &linear;
  uses_.clear();
  size_t reduced = 0;
  for (const TokenRun& run : runs) {
    for_each_update(own_.fixed, own_.fallbacks, run.step->adapters, linear.layer, linear.role,
                    [&](const PackedUpdate& update) {
                      if (update.a.count == 0) return;
                      uses_.push_back({&update, run.first_row, run.count, reduced});
                      reduced += run.count * padded_rank(update);
                    });
  }
  reduced_.assign(reduced, 0);
}

void ActiveUpdates::reduce(Team& team, const Rows& x) {
  tasks_.clear();
  for (size_t use = 0; use < uses_.size(); ++use) {
    for (size_t token = 0; token < uses_[use].tokens; token += kTaskTokens) {
      for (size_t ribbon = 0; ribbon < uses_[use].update->a.count; ++ribbon) {
        tasks_.push_back({use, ribbon, token});
      }
    }
  }
  team.for_each(tasks_.size(), [&](size_t index, size_t) {
    const auto [use_index, ribbon, token] = tasks_[index];
    const Use& use = uses_[use_index];
    const PackedUpdate& update = *use.update;
    kernels_.add_ribbon(
        {.weights = update.a[ribbon],
         .int8 = update.a.int8,
         .width = update.a.inputs,
         .tokens = std::min(kTaskTokens, use.tokens - token),
         .inputs = x[use.first_token + token],
         .inputs_stride = x.stride(),
         .sums = &reduced_[use.first_reduced + token * padded_rank(update) + ribbon * kRibbon],
         .sums_stride = padded_rank(update)});
  });
}

void ActiveUpdates::add_to(float* sums, size_t first_strip, size_t strips, size_t first_token,
                           size_t tokens) const {
  const size_t outputs = strips * kBlock;
  for (const Use& use : uses_) {
    const PackedUpdate& update = *use.update;
    const size_t first = std::max(first_token, use.first_token);
    const size_t end = std::min(first_token + tokens, use.first_token + use.tokens);
    for (size_t output = 0; first < end && output < outputs; output += kRibbon) {
      const size_t row =
          linear_->padded_row_of_strip(first_strip + output / kBlock) + output % kBlock;
      const size_t ribbon = row / kRibbon - update.first_ribbon;  // wraps round before the site
      if (ribbon >= update.b.count) continue;
      kernels_.add_ribbon(
          {.weights = update.b[ribbon],
           .int8 = update.b.int8,
           .width = update.b.inputs,
           .tokens = end - first,
           .inputs = &reduced_[use.first_reduced + (first - use.first_token) * padded_rank(update)],
           .inputs_stride = padded_rank(update),
           .sums = sums + (first - first_token) * outputs + output,
           .sums_stride = outputs});
    }
  }
}

}  // namespace tokenmill::cpu
