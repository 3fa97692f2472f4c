#include <algorithm>
#include <cmath>
#include <optional>

#include "base/arithmetic.h"
#include "base/format.h"
#include "tasks/processors/family.h"
#include "tasks/processors/phi4_sounds.h"
#include "tasks/processors/steps.h"
#include "tasks/processors/tags.h"

// Phi-4-multimodal: a view of the whole image, then tiles of it at about its own size, with a mask
// of the patches that are not padding. Sounds may share the prompt.
namespace tokenmill {
namespace {

constexpr std::string_view kImagePlaceholder = "<|endoftext10|>";
constexpr std::string_view kSoundPlaceholder = "<|endoftext11|>";
constexpr size_t kTile = 448;
constexpr size_t kPatch = 14;
constexpr size_t kPatchesAcross = kTile / kPatch;

struct Phi4Settings {
  size_t max_tiles;
  Normalisation normalisation;
};

Phi4Settings read_settings(const Config& config) {
  Steps steps = Steps::for_images(config);
  const bool blue_first = steps.take_decoding();
  Phi4Settings settings{};
  steps.expect("Phi4VisionDynamicPreprocess").require("dyhd_base_resolution", kTile);
  settings.max_tiles = steps.attributes().size("dynamic_hd", 36, 128);
  settings.normalisation = steps.take_normalisation(blue_first);
  steps.expect("Phi4VisionProcessor").require("dyhd_base_resolution", kTile);
  steps.attributes().ignore({"interpolation"});
  steps.finish();
  return settings;
}

double ratio(size_t a, size_t b) { return static_cast<double>(a) / static_cast<double>(b); }

// In tiles: those that cover the image or, if they are too many, the nearest in shape.
ImageSize grid_for(const Image& image, size_t max_tiles) {
  ImageSize best{ceil_div(image.width, kTile), ceil_div(image.height, kTile)};
  if (best.width * best.height <= max_tiles) return best;
  double least_error = INFINITY;
  for (size_t tiles = 1; tiles <= max_tiles; ++tiles) {
    const bool half_filled = 2 * image.width * image.height > tiles * kTile * kTile;
    for (size_t columns = 1; columns <= tiles; ++columns) {
      if (tiles % columns != 0) continue;
      const size_t rows = tiles / columns;
      const double error = std::abs(ratio(image.width, image.height) - ratio(columns, rows));
      if (error < least_error || (error == least_error && half_filled)) {
        least_error = error;
        best = {columns, rows};
      }
    }
  }
  return best;
}

// An image at the largest size of its shape that a grid holds, in the top left corner.
struct Placement {
  Placement(const Image& image, size_t max_tiles)
      : grid(grid_for(image, max_tiles)), canvas{grid.width * kTile, grid.height * kTile} {
    // In fp32, as in GenAI: in double, 90 * (448 / 160) would be cut to 251.
    const auto across = static_cast<float>(ratio(canvas.width, image.width));
    const auto down = static_cast<float>(ratio(canvas.height, image.height));
    const auto scaled = [](size_t side, float factor) {
      return std::max<size_t>(static_cast<size_t>(static_cast<float>(side) * factor), 1);
    };
    size = across < down ? ImageSize{canvas.width, scaled(image.height, across)}
                         : ImageSize{scaled(image.width, down), canvas.height};
  }

  // Those that are not all padding.
  ImageSize patches() const {
    return {ceil_div(size.width, kPatch), ceil_div(size.height, kPatch)};
  }

  ImageSize grid;
  ImageSize canvas;
  ImageSize size{};
};

// Clears the cells of [row, column, y, x] that are all padding.
void mask_padding(const Placement& placement, std::span<float> mask) {
  const ImageSize grid = placement.grid;
  const ImageSize patches = placement.patches();
  for (size_t y = 0; y < grid.height * kPatchesAcross; ++y) {
    for (size_t x = y < patches.height ? patches.width : 0; x < grid.width * kPatchesAcross; ++x) {
      const size_t tile = y / kPatchesAcross * grid.width + x / kPatchesAcross;
      mask[(tile * kPatchesAcross + y % kPatchesAcross) * kPatchesAcross + x % kPatchesAcross] = 0;
    }
  }
}

// One for each square of four patches, and a separator at the end of each row.
constexpr size_t tokens_for(ImageSize patches) {
  return ceil_div(patches.height, 2) * (ceil_div(patches.width, 2) + 1);
}

std::string with_placeholders(std::string_view prompt, std::string_view kind,
                              std::string_view placeholder, size_t files) {
  std::string text = replace_tags(prompt, find_numbered_tags(prompt, kind),
                                  [&](size_t) { return std::string(placeholder); });
  // A prompt may also spell the placeholder, in place of a tag.
  check_tag_count(find_tags(text, placeholder).size(), files, kind, formatted("<|{}_1|>", kind));
  return text;
}

class Phi4Multimodal : public ProcessorFamily {
 public:
  Phi4Multimodal(const Config& config, const Tokenizer& tokenizer)
      : tokenizer_(tokenizer),
        image_placeholder_(tokenizer, kImagePlaceholder),
        sound_placeholder_(tokenizer, kSoundPlaceholder),
        settings_(read_settings(config)),
        writer_(settings_.normalisation) {
    if (config.speech) sounds_.emplace(config);
  }

  std::string image_tag(size_t index) const override {
    return formatted("<|image_{}|>", index + 1);
  }

  // A separator lies between the tiles and the view.
  ImageLayout layout(const Image& image) const override {
    const ImageSize patches = Placement(image, settings_.max_tiles).patches();
    return {tokens_for(patches) + 1 + tokens_for({kPatchesAcross, kPatchesAcross})};
  }

  void add_images(std::span<const Image> images, std::span<const ImageLayout> layouts,
                  NamedTensors& tensors, size_t threads) const override {
    size_t crops = 0;
    for (const Image& image : images) {
      const ImageSize grid = grid_for(image, settings_.max_tiles);
      crops = std::max(crops, 1 + grid.width * grid.height);
    }
    const Tensor& pixels = add_tensor(tensors, "pixel_values", ElementType::kFloat32,
                                      {images.size(), crops, Image::kChannels, kTile, kTile});
    const Tensor& mask = add_tensor(tensors, "image_attention_mask", ElementType::kFloat32,
                                    {images.size(), crops, kPatchesAcross, kPatchesAcross});
    std::ranges::fill(mask.floats(), 1.0F);
    std::vector<size_t> sizes;
    for (size_t i = 0; i < images.size(); ++i) {
      const Placement placement(images[i], settings_.max_tiles);
      const auto [width, height] = placement.size;
      const Image canvas =
          on_white(resize_width_first(images[i], width, height, Filter::kBilinear, threads),
                   placement.canvas, 0, 0);
      writer_.write_overview_and_tiles(canvas, kTile, row_of(pixels, i), threads);
      mask_padding(placement, row_of(mask, i).subspan(kPatchesAcross * kPatchesAcross));
      sizes.insert(sizes.end(), {canvas.height, canvas.width});
    }
    add_sizes(tensors, "image_sizes", {images.size(), 2}, sizes);
    add_sizes(tensors, "num_image_tokens", {images.size(), 1}, token_counts(layouts));
  }

  bool takes_sounds() const override { return sounds_.has_value(); }

  std::vector<size_t> add_sounds(std::span<const AudioFile> sounds,
                                 NamedTensors& tensors) const override {
    return sounds_.value().add(sounds, tensors);
  }

  // Files go to tags in order, whatever their numbers.
  ExpandedPrompt expand(std::string_view prompt, std::span<const ImageLayout> images,
                        std::span<const size_t> sounds) const override {
    std::string text = with_placeholders(prompt, "image", kImagePlaceholder, images.size());
    text = with_placeholders(text, "audio", kSoundPlaceholder, sounds.size());
    ExpandedPrompt expanded{tokenizer_.encode_escaped(text)};
    sound_placeholder_.widen(expanded.tokens, sounds);
    expanded.image_starts = image_placeholder_.widen(expanded.tokens, token_counts(images));
    return expanded;
  }

  void finish(NamedTensors& tensors) const override {
    const size_t mode = tensors.count("pixel_values") + 2 * tensors.count("audio_embeds");
    add_sizes(tensors, "audio_projection_mode", {1}, {mode});
  }

 private:
  const Tokenizer& tokenizer_;
  Placeholder image_placeholder_;
  Placeholder sound_placeholder_;
  Phi4Settings settings_;
  PixelWriter writer_;
  std::optional<Phi4Sounds> sounds_;
};

}  // namespace

std::unique_ptr<ProcessorFamily> phi4mm_family(const Config& config, const Tokenizer& tokenizer) {
  return std::make_unique<Phi4Multimodal>(config, tokenizer);
}

}  // namespace tokenmill
