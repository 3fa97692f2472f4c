#include "backends/cpu/low_rank.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// Whole tiles on every instruction set, whose inputs stay in L2 from one ribbon to the next.
constexpr size_t kTaskTokens = 24;

size_t padded_rank(const PackedUpdate& update) { return round_up(update.rank, kRibbon); }

// Writes each of the matrix's rows as the output `place(row)` of consecutive ribbons.
template <class Place>
std::vector<std::byte> to_ribbons(const Matrix& matrix, size_t ribbons, FloatType type,
                                  const Place& place) {
  const size_t inputs = matrix.columns();
  std::vector<float> rows(matrix.rows() * inputs);
  matrix.read_floats(0, matrix.rows(), rows.data());
  std::vector<float> values(ribbons * inputs * kRibbon);
  for (size_t row = 0; row < matrix.rows(); ++row) {
    const size_t output = place(row);
    const size_t first = output / kRibbon * inputs * kRibbon + output % kRibbon;
    for (size_t input = 0; input < inputs; ++input) {
      values[first + input * kRibbon] = rows[row * inputs + input];
    }
  }
  std::vector<std::byte> bytes(values.size() * size_of(type));
  narrow(type, values.data(), values.size(), bytes.data());
  return bytes;
}

}  // namespace

void PackedAdapter::add(const LowRank& update, const PackedLinear& target) {
  const Site& site = update.site;
  // In fp32 a rank of 16 would add a sixth to the bytes of a small int4 model. Rounding to bf16
  // loses less than rounding the activations does.
  const FloatType type = target.int8_activations ? FloatType::kBFloat16 : FloatType::kFloat32;
  const size_t rank = update.a->rows();
  const auto packed_output = [&](size_t row) { return target.place_of(site.first_output + row); };

  std::map<size_t, size_t> stored;  // from the projection's ribbons to ours
  for (size_t row = 0; row < site.outputs; ++row) stored.emplace(packed_output(row) / kRibbon, 0);
  for (size_t count = 0; auto& [ribbon, ours] : stored) ours = count++;
  PackedUpdate packed{
      .site = site,
      .type = type,
      .inputs = update.a->columns(),
      .rank = rank,
      .a = to_ribbons(*update.a, ceil_div(rank, kRibbon), type, [](size_t row) { return row; }),
      .b = to_ribbons(*update.b, stored.size(), type,
                      [&](size_t row) {
                        const size_t output = packed_output(row);
                        return stored[output / kRibbon] * kRibbon + output % kRibbon;
                      }),
      .b_ribbons = std::vector<const std::byte*>(target.strips * kBlock / kRibbon)};
  for (const auto& [ribbon, ours] : stored) {
    packed.b_ribbons[ribbon] = packed.b.data() + ours * rank * kRibbon * size_of(type);
  }
  updates_[{site.layer, site.role}].push_back(std::move(packed));
}

std::span<const PackedUpdate> PackedAdapter::updates_of(const PackedLinear& linear) const {
  const auto found = updates_.find({linear.layer, linear.role});
  return found == updates_.end() ? std::span<const PackedUpdate>() : found->second;
}

void ActiveUpdates::select(const PackedLinear& linear, std::span<const TokenRun> runs) {
  uses_.clear();
  size_t reduced = 0;
  const auto updates_of = [&](const AdapterPtr& adapter) {
    return static_cast<const PackedAdapter&>(*adapter).updates_of(linear);
  };
  for (const TokenRun& run : runs) {
    const auto use = [&](std::span<const PackedUpdate> updates, std::span<const AdapterPtr> later) {
      for (const PackedUpdate& update : updates) {
        const auto replaces = [&](const AdapterPtr& adapter) {
          return std::ranges::count(updates_of(adapter), update.site, &PackedUpdate::site) > 0;
        };
        if (update.rank == 0 || std::ranges::any_of(later, replaces)) continue;
        uses_.push_back({&update, run.first_row, run.count, reduced});
        reduced += run.count * padded_rank(update);
      }
    };
    const std::span adapters = run.step->adapters;
    use(own_.fixed.updates_of(linear), {});
    use(own_.fallbacks.updates_of(linear), adapters);
    for (size_t i = 0; i < adapters.size(); ++i) {
      use(updates_of(adapters[i]), adapters.subspan(i + 1));
    }
  }
  reduced_.assign(reduced, 0);
}

void ActiveUpdates::reduce(Team& team, const Rows& x) {
  tasks_.clear();
  for (size_t use = 0; use < uses_.size(); ++use) {
    for (size_t token = 0; token < uses_[use].tokens; token += kTaskTokens) {
      for (size_t ribbon = 0; ribbon * kRibbon < uses_[use].update->rank; ++ribbon) {
        tasks_.push_back({use, ribbon, token});
      }
    }
  }
  team.for_each(tasks_.size(), [&](size_t index, size_t) {
    const auto [use_index, ribbon, token] = tasks_[index];
    const Use& use = uses_[use_index];
    const PackedUpdate& update = *use.update;
    kernels_.add_ribbon(
        {.weights = &update.a[ribbon * update.inputs * kRibbon * size_of(update.type)],
         .type = update.type,
         .width = update.inputs,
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
      const std::byte* ribbon = update.b_ribbons[(first_strip * kBlock + output) / kRibbon];
      if (ribbon == nullptr) continue;
      kernels_.add_ribbon(
          {.weights = ribbon,
           .type = update.type,
           .width = update.rank,
           .tokens = end - first,
           .inputs = &reduced_[use.first_reduced + (first - use.first_token) * padded_rank(update)],
           .inputs_stride = padded_rank(update),
           .sums = sums + (first - first_token) * outputs + output,
           .sums_stride = outputs});
    }
  }
}

}  // namespace tokenmill::cpu
