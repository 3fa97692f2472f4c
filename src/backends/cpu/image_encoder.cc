#include "backends/cpu/image_encoder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/cpu/encoder.h"
#include "base/error.h"

namespace tokenmill::cpu {
namespace {

constexpr size_t kChannels = ImageEncoder::kChannels;

const Tensor* find(const NamedTensors& inputs, const std::string& name) {
  const auto found = inputs.find(name);
  return found == inputs.end() ? nullptr : found->second.get();
}

// A prompt's share of a tensor that has a row for each.
template <class T>
std::span<T> row_of(std::span<T> all, size_t row, size_t rows) {
  return all.subspan(row * (all.size() / rows), all.size() / rows);
}

class PackedImageEncoder final : public MediaEncoder {
 public:
  PackedImageEncoder(const ImageEncoder& encoder, const Options& options)
      : threads_(options.threads),
        patch_size_(encoder.patch_size),
        side_(encoder.side),
        merged_side_(encoder.merged_side),
        tile_tokens_(encoder.tile_tokens()),
        token_(encoder.token),
        patches_(encoder.patches, options),
        positions_(encoder.positions),
        body_(encoder.body, options),
        connector_(encoder.connector, options) {}

  std::vector<EncodedPrompt> encode(const NamedTensors& inputs,
                                    const std::atomic<bool>& cancelled) const override {
    std::vector<EncodedPrompt> prompts = prompts_in(inputs);
    const Tensor* pixels = find(inputs, "pixel_values");
    if (pixels != nullptr) check_shape(*pixels, prompts.size());
    std::vector<Tile> tiles;
    for (size_t row = 0; row < prompts.size(); ++row) {
      place_spans(prompts[row]);
      list_tiles(prompts[row].spans, pixels, row, tiles);
      check_mask(find(inputs, "pixel_attention_mask"), pixels, row, prompts[row].spans.size());
    }
    for (const auto& [values, span] : tiles) {
      span->rows = encode_tile(values, static_cast<size_t>(pixels->shape()[4]), cancelled);
    }
    return prompts;
  }

 private:
  struct Tile {
    std::span<const float> values;
    EmbeddedSpan* span;
  };

  // As in a convolution, pixels past the last whole patch go unseen.
  void check_shape(const Tensor& pixels, size_t rows) const {
    const std::vector<int64_t>& shape = pixels.shape();
    if (shape.size() != 5 || std::cmp_not_equal(shape[0], rows) || shape[2] != kChannels ||
        shape[3] != shape[4] || static_cast<size_t>(shape[4]) / patch_size_ != side_) {
      fail("pixel_values has the shape {}, and the model takes [{}, tiles, {}, {}, {}]",
           describe_shape(shape), rows, kChannels, side_ * patch_size_, side_ * patch_size_);
    }
  }

  void place_spans(EncodedPrompt& prompt) const {
    const std::vector<int32_t>& tokens = prompt.tokens;
    for (auto at = tokens.begin(); (at = std::find(at, tokens.end(), token_)) != tokens.end();) {
      const auto first = static_cast<size_t>(at - tokens.begin());
      for (size_t count = 0; count < tile_tokens_; ++count, ++at) {
        if (at != tokens.end() && *at == token_) continue;
        fail(
            "input_ids has {} image tokens from position {}, and a tile takes {}, which should be "
            "the image_seq_len of processor_config.json",
            count, first, tile_tokens_);
      }
      prompt.spans.push_back({first, tile_tokens_, nullptr});
    }
  }

  // Tiles of zeros pad a row that has fewer than the others.
  static void list_tiles(std::span<EmbeddedSpan> spans, const Tensor* pixels, size_t row,
                         std::vector<Tile>& tiles) {
    size_t count = pixels == nullptr ? 0 : pixels->shape()[1];
    const auto tile = [&, padded = count](size_t index) {
      return row_of(row_of(pixels->floats(), row, pixels->shape()[0]), index, padded);
    };
    const auto is_zero = [](float value) { return value == 0; };
    while (count > spans.size() && std::ranges::all_of(tile(count - 1), is_zero)) --count;
    if (count != spans.size()) {
      fail("input_ids has places for {} tiles of images, and pixel_values has {}", spans.size(),
           count);
    }
    for (size_t index = 0; index < count; ++index) tiles.push_back({tile(index), &spans[index]});
  }

  // The processor stretches each tile to the full size, and so never masks a pixel.
  static void check_mask(const Tensor* mask, const Tensor* pixels, size_t row, size_t tiles) {
    if (mask == nullptr || tiles == 0) return;
    std::vector<int64_t> shape = pixels->shape();
    shape.erase(shape.begin() + 2);
    if (mask->shape() != shape) {
      fail("pixel_attention_mask has the shape {}, and should have {}",
           describe_shape(mask->shape()), describe_shape(shape));
    }
    const std::span all = row_of(mask->int64s(), row, shape[0]);
    const std::span used = all.first(all.size() / shape[1] * tiles);
    if (std::ranges::find(used, 0) != used.end()) {
      fail("pixel_attention_mask hides part of a tile, which is not supported");
    }
  }

  // Attention knows a patch by its added position alone, so patches go through in the order in
  // which the connector joins them: square by square.
  size_t place_of(size_t patch) const {
    const size_t square = patch / (merged_side_ * merged_side_);
    const size_t squares = side_ / merged_side_;
    const size_t row = square / squares * merged_side_ + patch / merged_side_ % merged_side_;
    return row * side_ + square % squares * merged_side_ + patch % merged_side_;
  }

  void cut_patches(std::span<const float> tile, size_t pixels, float* patches) const {
    Team(threads_).for_each(side_ * side_, [&](size_t patch, size_t) {
      const size_t place = place_of(patch);
      const float* corner = &tile[(place / side_ * pixels + place % side_) * patch_size_];
      for (size_t line = 0; line < kChannels * patch_size_; ++line) {
        std::copy_n(corner + (line / patch_size_ * pixels + line % patch_size_) * pixels,
                    patch_size_, patches + patch * patches_.inputs() + line * patch_size_);
      }
    });
  }

  void add_positions(std::span<float> rows) const {
    const size_t width = positions_->columns();
    Team team(threads_);
    const Rows added(team.size(), width);
    team.for_each(side_ * side_, [&](size_t patch, size_t worker) {
      positions_->read_floats(place_of(patch), 1, added[worker]);
      for (size_t i = 0; i < width; ++i) rows[patch * width + i] += added[worker][i];
    });
  }

  std::shared_ptr<const float[]> encode_tile(std::span<const float> tile, size_t pixels,
                                             const std::atomic<bool>& cancelled) const {
    const size_t inputs = side_ * side_ * patches_.inputs();
    const size_t outputs = side_ * side_ * patches_.outputs();
    const VirtualMemory memory((inputs + outputs) * sizeof(float), VirtualMemory::Pages::kHuge);
    const std::span patches(memory.data<float>(), inputs);
    const std::span rows(memory.data<float>() + inputs, outputs);
    cut_patches(tile, pixels, patches.data());
    patches_.apply(patches, rows, cancelled);
    add_positions(rows);
    body_.run(rows, cancelled);

    const size_t size = tile_tokens_ * connector_.outputs();
    auto tokens = std::make_shared<float[]>(size);
    connector_.apply(rows, {tokens.get(), size}, cancelled);
    return tokens;
  }

  size_t threads_;
  size_t patch_size_;
  size_t side_;
  size_t merged_side_;
  size_t tile_tokens_;
  int32_t token_;
  LinearMap patches_;
  MatrixPtr positions_;
  EncoderStack body_;
  LinearMap connector_;
};

}  // namespace

std::unique_ptr<MediaEncoder> make_image_encoder(const ImageEncoder& encoder,
                                                 const Options& options) {
  return std::make_unique<PackedImageEncoder>(encoder, options);
}

size_t packed_bytes(const ImageEncoder& encoder, const Options& options) {
  return packed_bytes(encoder.patches, options) + packed_bytes(encoder.body, options) +
         packed_bytes(encoder.connector, options);
}

}  // namespace tokenmill::cpu
