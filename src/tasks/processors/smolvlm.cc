#include <algorithm>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/folder.h"
#include "tasks/processors/family.h"
#include "tasks/processors/settings.h"
#include "tasks/processors/tags.h"

// SmolVLM and Idefics 3: an image is stretched to whole square tiles, which a small view of all of
// it follows.
namespace tokenmill {
namespace {

constexpr std::string_view kTag = "<image>";
constexpr std::string_view kFence = "<fake_token_around_image>";

// The size of the same shape whose longer side is `longer`. The other is cut to a whole number by
// transformers' arithmetic, and then raised to a multiple of `step`.
ImageSize with_longer_side(ImageSize size, size_t longer, size_t step) {
  const double aspect = static_cast<double>(size.width) / static_cast<double>(size.height);
  const auto rounded = [&](double side) { return round_up(static_cast<size_t>(side), step); };
  const auto length = static_cast<double>(longer);
  if (size.width >= size.height) return {longer, std::max<size_t>(rounded(length / aspect), 1)};
  return {std::max<size_t>(rounded(length * aspect), 1), longer};
}

Normalisation read_normalisation(ProcessorSettings& settings) {
  Normalisation normalisation;
  if (settings.flag("do_rescale", true)) {
    normalisation.factor = settings.number("rescale_factor", 1.0 / 255);
  }
  if (settings.flag("do_normalize", true)) {
    normalisation.mean = normalisation.deviation = {0.5F, 0.5F, 0.5F};
    settings.read_statistics("image_mean", "image_std", normalisation);
  }
  return normalisation;
}

Filter read_filter(ProcessorSettings& settings) {
  const std::optional<JsonValue> number = settings.find("resample");
  if (!number) return Filter::kLanczos;
  if (number->integer_from(0) > static_cast<int>(Filter::kBicubic)) number->reject("0 to 3");
  return static_cast<Filter>(number->integer());
}

size_t read_tokens_per_tile(const Config& config) {
  const auto file = find_file(config.folder, "processor_config.json");
  ProcessorSettings settings(file ? std::optional(JsonValue::from_file(*file)) : std::nullopt);
  return settings.size("image_seq_len", 169, 1 << 16);
}

class SmolVlm : public ProcessorFamily {
 public:
  SmolVlm(const Config& config, ProcessorSettings settings, const Tokenizer& tokenizer)
      : tokenizer_(tokenizer),
        placeholder_(tokenizer, kTag),
        tokens_per_tile_(read_tokens_per_tile(config)),
        writer_(read_normalisation(settings)),
        filter_(read_filter(settings)),
        tile_(ProcessorSettings(settings.find("max_image_size"))
                  .size("longest_edge", 364, kMaxConfiguredSide)),
        splits_(settings.flag("do_image_splitting", true)),
        gives_mask_(settings.flag("do_pad", true)) {
    if (!settings.flag("do_resize", true)) return;
    ProcessorSettings size(settings.find("size"));
    const ImageSize fixed{size.size("width", 0, kMaxConfiguredSide),
                          size.size("height", 0, kMaxConfiguredSide)};
    if (fixed.width > 0 && fixed.height > 0 && !size.find("longest_edge")) {
      fixed_size_ = fixed;
    } else {
      longer_side_ = size.size("longest_edge", size_t{4} * 364, kMaxConfiguredSide);
      size.refuse_other_keys();
    }
  }

  std::string image_tag(size_t /*index*/) const override { return std::string(kTag); }

  // An image that fits one tile has no rows, and is only the view of all of it.
  ImageLayout layout(const Image& image) const override {
    const ImageSize first = first_size(image);
    const size_t longer = round_up(std::max(first.width, first.height), tile_);
    if (!splits_ || longer == tile_) return {tokens_per_tile_};
    const ImageSize stretched = with_longer_side(first, longer, tile_);
    const size_t rows = ceil_div(stretched.height, tile_);
    const size_t columns = ceil_div(stretched.width, tile_);
    if (rows * columns * tile_ * tile_ > kMaxImagePixels) {
      fail("an image of {} x {} pixels is too large to split", first.width, first.height);
    }
    return {(rows * columns + 1) * tokens_per_tile_, rows, columns};
  }

  void add_images(std::span<const Image> images, std::span<const ImageLayout> layouts,
                  NamedTensors& tensors, size_t threads) const override {
    size_t tiles = 0;
    for (const ImageLayout& each : layouts) tiles += tiles_in(each);
    std::span<float> out = add_tensor(tensors, "pixel_values", ElementType::kFloat32,
                                      {1, tiles, Image::kChannels, tile_, tile_})
                               .floats();
    const auto write = [&](const Image& image) {
      writer_.write_tiles(image, tile_, out, threads);
      out = out.subspan(image.pixels.size());
    };
    for (size_t i = 0; i < images.size(); ++i) {
      const ImageSize size = first_size(images[i]);
      Image image = resize(images[i], size.width, size.height, filter_, threads);
      if (layouts[i].rows > 0) {
        image =
            resize(image, layouts[i].columns * tile_, layouts[i].rows * tile_, filter_, threads);
        write(image);
      }
      write(resize(image, tile_, tile_, filter_, threads));
    }
    if (gives_mask_) {  // no tile has padding
      const Tensor& mask = add_tensor(tensors, "pixel_attention_mask", ElementType::kInt64,
                                      {1, tiles, tile_, tile_});
      std::ranges::fill(mask.int64s(), 1);
    }
  }

  ExpandedPrompt expand(std::string_view prompt, std::span<const ImageLayout> images,
                        std::span<const size_t> /*sounds*/) const override {
    const std::vector<Tag> tags = find_tags(prompt, kTag);
    check_tag_count(tags.size(), images.size(), "image", kTag);
    const std::string text = replace_tags(prompt, tags, [&](size_t i) { return spell(images[i]); });
    ExpandedPrompt expanded{tokenizer_.encode_escaped(text)};
    std::vector<size_t> first_tiles{0};
    for (const ImageLayout& image : images) {
      first_tiles.push_back(first_tiles.back() + tiles_in(image));
    }
    const std::vector<size_t> starts =
        placeholder_.widen(expanded.tokens, std::vector(first_tiles.back(), tokens_per_tile_));
    first_tiles.pop_back();
    for (const size_t tile : first_tiles) expanded.image_starts.push_back(starts[tile]);
    return expanded;
  }

 private:
  static size_t tiles_in(const ImageLayout& layout) { return layout.rows * layout.columns + 1; }

  // With one placeholder for each tile.
  static std::string spell(const ImageLayout& layout) {
    std::string text;
    for (size_t row = 1; row <= layout.rows; ++row) {
      for (size_t column = 1; column <= layout.columns; ++column) {
        text += formatted("{}<row_{}_col_{}>{}", kFence, row, column, kTag);
      }
      text += row < layout.rows ? "\n" : "\n\n";
    }
    return text + formatted("{0}<global-img>{1}{0}", kFence, kTag);
  }

  // Before the stretch to tiles. Resizing twice gives other pixels than once.
  ImageSize first_size(const Image& image) const {
    const ImageSize size{image.width, image.height};
    return longer_side_ ? with_longer_side(size, *longer_side_, 2) : fixed_size_.value_or(size);
  }

  const Tokenizer& tokenizer_;
  Placeholder placeholder_;
  size_t tokens_per_tile_;
  PixelWriter writer_;
  Filter filter_;
  size_t tile_;
  bool splits_;
  bool gives_mask_;
  std::optional<size_t> longer_side_;
  std::optional<ImageSize> fixed_size_;
};

}  // namespace

std::unique_ptr<ProcessorFamily> smolvlm_family(const Config& config, const Tokenizer& tokenizer) {
  return std::make_unique<SmolVlm>(config, checkpoint_settings(config, "image_processor"),
                                   tokenizer);
}

}  // namespace tokenmill
