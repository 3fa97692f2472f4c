#include "backends/cpu/packed_linear.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "base/arithmetic.h"

namespace tokenmill::cpu {
namespace {

// From eight 4-bit codes in order to the order 0 4 1 5 2 6 3 7, in a word or a vector of them.
constexpr auto kInterleaveHalves = [](auto word) {
  auto differing = (word ^ word >> 8) & 0x0000FF00;
  word ^= differing | differing << 8;
  differing = (word ^ word >> 4) & 0x00F000F0;
  return word ^ (differing | differing << 4);
};

// Where the items of a panel's first output go. The other outputs' follow each of them.
struct Places {
  std::byte* first;
  size_t step;   // to the next item, within each four
  size_t round;  // from one four to the next

  std::byte* of(size_t item) const { return first + item % 4 * step + item / 4 * round; }
};
static_assert(kStreams == 4, "a round of Places gives each stream a slice");

template <class T, class Change>
void transpose_square(const T* from, size_t stride, std::byte* to, size_t step, Change change) {
  // NOLINTNEXTLINE(modernize-use-using): GCC ignores the attribute in a dependent alias.
  typedef T Four __attribute__((vector_size(4 * sizeof(T))));
  const auto row = [&](size_t index) {
    Four four;
    std::memcpy(&four, from + index * stride, sizeof four);
    return change(four);
  };
  const auto put_columns = [&](size_t index, Four top, Four bottom) {
    const Four left = __builtin_shufflevector(top, bottom, 0, 1, 4, 5);
    const Four right = __builtin_shufflevector(top, bottom, 2, 3, 6, 7);
    std::memcpy(to + index * step, &left, sizeof left);
    std::memcpy(to + (index + 1) * step, &right, sizeof right);
  };
  const Four rows[] = {row(0), row(1), row(2), row(3)};
  put_columns(0, __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
              __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5));
  put_columns(2, __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7),
              __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7));
}

// Puts the first `count` items of some outputs' rows in their places, four by four where it can.
template <class T, class Change = std::identity>
[[gnu::flatten]] void transpose(const T* items, size_t rows, size_t stride, size_t count, Places to,
                                Change change = {}) {
  for (size_t row = 0; row < rows; ++row, items += stride, to.first += sizeof(T)) {
    const size_t in_squares = row < rows / 4 * 4 ? count / 4 * 4 : 0;
    for (size_t i = 0; row % 4 == 0 && i < in_squares; i += 4) {
      transpose_square(items + i, stride, to.first + i / 4 * to.round, to.step, change);
    }
    for (size_t i = in_squares; i < count; ++i) {
      const T item = change(T{items[i]});
      std::memcpy(to.of(i), &item, sizeof item);
    }
  }
}

// Returns whether nothing was lost.
bool cut_to_bfloat16(std::span<const float> values, uint16_t* __restrict to) {
  uint32_t all = 0;
  for (const float value : values) {
    all |= std::bit_cast<uint32_t>(value);
    *to++ = std::bit_cast<uint32_t>(value) >> 16;
  }
  return (all & 0xFFFF) == 0;
}

// The same, for either 16-bit type.
bool narrow_exactly(FloatType type, std::span<const float> values, std::vector<uint16_t>& to) {
  to.resize(values.size());
  if (type == FloatType::kBFloat16) return cut_to_bfloat16(values, to.data());
  narrow(type, values.data(), values.size(), reinterpret_cast<std::byte*>(to.data()));
  return std::ranges::equal(values, to, {}, {},
                            [](uint16_t bits) { return Float16{bits}.to_float(); });
}

// Packs one strip at a time, through buffers that it keeps.
class StripPacker {
 public:
  StripPacker(const Matrix& source, const PackedLinear& packed, std::byte* memory)
      : source_(source), format_(packed.format), blocks_(packed.blocks), memory_(memory) {}

  // Returns false, having written nothing, if the format's type is too narrow for these rows.
  bool pack(size_t first_row, size_t rows, size_t strip) {
    read(first_row, rows);
    if (!narrow_floats()) return false;
    for (size_t row = 0; row < rows; row += format_.outputs) {
      pack_panel((strip * kBlock + row) / format_.outputs, row,
                 std::min(format_.outputs, rows - row));
    }
    return true;
  }

 private:
  void read(size_t first_row, size_t rows) {
    if (format_.bits == 0) {
      floats_.resize(rows * source_.columns());
      return source_.read_floats(first_row, rows, floats_.data());
    }
    words_.resize(rows * source_.code_bytes_per_row() / 4);
    floats_.resize(rows * source_.blocks_per_row());
    zero_points_.resize(format_.has_zero_points ? floats_.size() : 0);
    source_.read_blocks(
        first_row, rows,
        {reinterpret_cast<uint8_t*>(words_.data()), floats_.data(), zero_points_.data()});
    const int middle = 1 << (format_.bits - 1);
    for (uint8_t& zero_point : zero_points_) zero_point -= middle;
  }

  bool narrow_floats() {
    if (format_.type == FloatType::kFloat32) return true;
    if (format_.type != source_.form().type)
      return narrow_exactly(format_.type, floats_, narrowed_);
    narrowed_.resize(floats_.size());
    narrow(format_.type, floats_.data(), floats_.size(),
           reinterpret_cast<std::byte*>(narrowed_.data()));
    return true;
  }

  void pack_panel(size_t panel, size_t first_row, size_t rows) const {
    const auto put_floats = [&](size_t count, const Places& to) {
      format_.type == FloatType::kFloat32
          ? transpose(&floats_[first_row * count], rows, count, count, to)
          : transpose(&narrowed_[first_row * count], rows, count, count, to);
    };
    const Places slices{memory_ + panel * blocks_ * format_.run_bytes, format_.stream_bytes,
                        format_.slice_bytes};
    if (format_.bits == 0) return put_floats(source_.columns(), slices);

    const size_t stride = source_.code_bytes_per_row() / 4;
    const size_t words = std::min(stride, blocks_ * format_.bits);
    format_.bits == 4
        ? transpose(&words_[first_row * stride], rows, stride, words, slices, kInterleaveHalves)
        : transpose(&words_[first_row * stride], rows, stride, words, slices);
    const size_t groups = source_.blocks_per_row();
    Places scaling{
        memory_ + kStreams * format_.stream_bytes + panel * format_.groups * format_.scaling_bytes,
        format_.scaling_bytes, 4 * format_.scaling_bytes};
    put_floats(groups, scaling);
    if (!format_.has_zero_points) return;
    scaling.first += format_.outputs * size_of(format_.type);
    transpose(&zero_points_[first_row * groups], rows, groups, groups, scaling);
  }

  const Matrix& source_;
  PanelFormat format_;
  size_t blocks_;
  std::byte* memory_;
  std::vector<float> floats_;  // the values, or the scales
  std::vector<uint16_t> narrowed_;
  std::vector<uint32_t> words_;
  std::vector<uint8_t> zero_points_;
};

PanelFormat panel_format(const WeightForm& form, FloatType type, size_t outputs, size_t panels,
                         size_t blocks) {
  const size_t slices = form.quantised() ? form.bits * kBlock / 32 : kBlock;
  const size_t slice_bytes = outputs * (form.quantised() ? 4 : size_of(type));
  const size_t run_bytes = slices / kStreams * slice_bytes;
  const size_t scaling_bytes =
      form.quantised() ? outputs * (size_of(type) + form.has_zero_points) : 0;
  // Streams a multiple of 4 KB apart would compete for the same sets of the cache.
  const size_t stream_bytes = round_up(panels * blocks * run_bytes, 4096) + 4096 / kStreams;
  const size_t group = form.quantised() ? form.block_size : kBlock;
  return {.outputs = outputs,
          .bits = form.bits,
          .type = type,
          .has_zero_points = form.has_zero_points,
          .slice_bytes = slice_bytes,
          .run_bytes = run_bytes,
          .scaling_bytes = scaling_bytes,
          .groups = ceil_div(blocks * kBlock, group),
          .group_shift = std::countr_zero(group),
          .stream_bytes = stream_bytes};
}

size_t halves(StripOrder order) { return order == StripOrder::kGated ? 2 : 1; }

// Stops at the first value that does not, which in weights trained in fp32 is the very first.
bool fits_in(FloatType type, const Matrix& matrix, Team& team) {
  std::atomic<bool> fits = true;
  std::vector<std::vector<float>> strips(team.size());
  std::vector<std::vector<uint16_t>> narrowed(team.size());
  team.for_each(ceil_div(matrix.rows(), kBlock), [&](size_t strip, size_t worker) {
    if (!fits) return;
    const size_t rows = std::min(kBlock, matrix.rows() - strip * kBlock);
    strips[worker].resize(rows * matrix.columns());
    matrix.read_floats(strip * kBlock, rows, strips[worker].data());
    if (!narrow_exactly(type, strips[worker], narrowed[worker])) fits = false;
  });
  return fits;
}

// Leaves the memory zeroed if the type is too narrow, which the first strips nearly always show.
std::optional<PackedLinear> pack_as(FloatType type, const Linear& source, StripOrder order,
                                    size_t panel_outputs, std::byte* zeroed, Team& team) {
  const Matrix& matrix = *source.weight;
  PackedLinear packed = lay_out(matrix, order, type, panel_outputs);
  packed.weights = zeroed;
  if (!source.bias.empty()) packed.bias.resize(packed.strips * kBlock);
  std::vector<StripPacker> packers(team.size(), StripPacker(matrix, packed, zeroed));
  std::atomic<bool> too_narrow = false;
  std::atomic<bool> written = false;
  team.for_each(packed.strips, [&](size_t strip, size_t worker) {
    if (too_narrow) return;
    const size_t first_output = strip / halves(order) * kBlock;
    const size_t first_row = strip % halves(order) * packed.outputs + first_output;
    const size_t rows = std::min(kBlock, packed.outputs - first_output);
    (packers[worker].pack(first_row, rows, strip) ? written : too_narrow) = true;
    if (!source.bias.empty()) {
      std::copy_n(&source.bias[first_row], rows, &packed.bias[strip * kBlock]);
    }
  });
  if (!too_narrow) return packed;
  if (written) std::memset(zeroed, 0, packed.bytes());
  return std::nullopt;
}

}  // namespace

FloatType stored_type(const Matrix& matrix, Team& team) {
  const WeightForm& form = matrix.form();
  if (form.quantised()) return matrix.narrowest_scale_type();
  if (form.type != FloatType::kFloat32) return form.type;
  for (const FloatType type : {FloatType::kBFloat16, FloatType::kFloat16}) {
    if (fits_in(type, matrix, team)) return type;
  }
  return form.type;
}

PackedLinear lay_out(const Matrix& matrix, StripOrder order, FloatType type, size_t panel_outputs) {
  PackedLinear packed;
  packed.order = order;
  packed.outputs = matrix.rows() / halves(order);
  packed.strips = ceil_div(packed.outputs, kBlock) * halves(order);
  packed.blocks = ceil_div(matrix.columns(), kBlock);
  const size_t panels = packed.strips * kBlock / panel_outputs;
  packed.format = panel_format(matrix.form(), type, panel_outputs, panels, packed.blocks);
  return packed;
}

PackedLinear pack(const Linear& source, StripOrder order, size_t panel_outputs, std::byte* zeroed,
                  Team& team) {
  // Trying each type in turn reads the source once, where asking stored_type would read it twice.
  const WeightForm& form = source.weight->form();
  for (FloatType type = least_type(form);;) {
    if (auto packed = pack_as(type, source, order, panel_outputs, zeroed, team)) {
      source.weight->release(0, source.weight->rows());
      return std::move(*packed);
    }
    type = type == FloatType::kBFloat16 ? FloatType::kFloat16 : form.type;
  }
}

}  // namespace tokenmill::cpu
