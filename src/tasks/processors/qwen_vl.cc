#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "tasks/processors/family.h"
#include "tasks/processors/steps.h"
#include "tasks/processors/tags.h"

// Qwen2.5-VL: an image keeps about its own size, and is a list of patches.
namespace tokenmill {
namespace {

constexpr std::string_view kOpen = "<|vision_start|>";
constexpr std::string_view kPlaceholder = "<|image_pad|>";
constexpr std::string_view kClose = "<|vision_end|>";
constexpr double kMaxAspect = 200;

struct QwenSettings {
  bool smart;  // otherwise every image is stretched to `fixed`
  ImageSize fixed;
  double min_pixels;
  double max_pixels;
  size_t step;  // of which a smart size's sides are multiples
  Filter filter;
  Normalisation normalisation;
  PixelWriter::Patches patches;
};

PixelWriter::Patches read_patches(ProcessorSettings& attributes) {
  return {.side = attributes.size("patch_size", 14, 64),
          .group = attributes.size("merge_size", 2, 8),
          .copies = 1};
}

QwenSettings read_settings(const Config& config) {
  Steps steps = Steps::for_images(config);
  const bool blue_first = steps.take_decoding();
  ProcessorSettings& size = steps.expect("Resize");
  size.ignore({"keep_aspect_ratio"});
  const PixelWriter::Patches rounding = read_patches(size);
  QwenSettings settings{
      .smart = size.flag("smart_resize", false),
      .fixed = {size.size("width", 256, kMaxConfiguredSide),
                size.size("height", 256, kMaxConfiguredSide)},
      .min_pixels = static_cast<double>(
          size.size("min_pixels", 3136, kMaxConfiguredSide * kMaxConfiguredSide)),
      .max_pixels = static_cast<double>(size.size("max_pixels", 12845056, INT32_MAX)),
      .step = rounding.side * rounding.group,
      .filter = steps.filter(),
      .normalisation = steps.take_normalisation(blue_first),
      .patches = read_patches(steps.expect("PatchImage")),
  };
  settings.patches.copies = steps.attributes().size("temporal_patch_size", 2, 4);
  steps.finish();

  const auto [side, group, copies] = settings.patches;
  const size_t step =
      settings.smart ? settings.step : std::gcd(settings.fixed.width, settings.fixed.height);
  if (step % (side * group) != 0) {
    fail("{}: Resize gives sides that PatchImage cannot cut into squares of {} pixels",
         config.vision->config_filename, side * group);
  }
  if (std::cmp_not_equal(group, config.vision->spatial_merge_size)) {
    fail("{}: merge_size is {}, but model.vision.spatial_merge_size is {}",
         config.vision->config_filename, group, config.vision->spatial_merge_size);
  }
  return settings;
}

// The nearest whole steps, unless the area is then out of bounds.
ImageSize smart_size(const Image& image, const QwenSettings& settings) {
  const auto width = static_cast<double>(image.width);
  const auto height = static_cast<double>(image.height);
  if (std::max(width, height) > kMaxAspect * std::min(width, height)) {
    fail("an image of {} x {} pixels is too narrow: one side may be at most {} times the other",
         image.width, image.height, kMaxAspect);
  }
  const auto step = static_cast<double>(settings.step);
  const auto sized = [&](const auto& steps_in) {
    return ImageSize{static_cast<size_t>(std::max(steps_in(width), 1.0) * step),
                     static_cast<size_t>(std::max(steps_in(height), 1.0) * step)};
  };
  const ImageSize nearest = sized([&](double side) { return std::round(side / step); });
  const auto area = static_cast<double>(nearest.width * nearest.height);
  if (area > settings.max_pixels) {
    const double shrink = std::sqrt(width * height / settings.max_pixels);
    return sized([&](double side) { return std::floor(side / shrink / step); });
  }
  if (area < settings.min_pixels) {
    const double grow = std::sqrt(settings.min_pixels / (width * height));
    return sized([&](double side) { return std::ceil(side * grow / step); });
  }
  return nearest;
}

// A tag reaches to its close, if that comes before the next tag.
std::vector<Tag> find_image_tags(std::string_view prompt) {
  std::vector<Tag> tags = find_tags(prompt, kOpen);
  for (size_t i = 0; i < tags.size(); ++i) {
    const size_t limit = i + 1 < tags.size() ? tags[i + 1].begin : prompt.size();
    const size_t close = prompt.substr(0, limit).find(kClose, tags[i].end);
    if (close != std::string_view::npos) tags[i].end = close + kClose.size();
  }
  return tags;
}

class QwenVl : public ProcessorFamily {
 public:
  QwenVl(const Config& config, const Tokenizer& tokenizer)
      : tokenizer_(tokenizer),
        placeholder_(tokenizer, kPlaceholder),
        settings_(read_settings(config)),
        writer_(settings_.normalisation) {}

  std::string image_tag(size_t /*index*/) const override {
    return formatted("{}{}{}", kOpen, kPlaceholder, kClose);
  }

  ImageLayout layout(const Image& image) const override {
    const auto [width, height] = size_for(image);
    const size_t token_side = settings_.patches.side * settings_.patches.group;
    return {width / token_side * (height / token_side)};
  }

  void add_images(std::span<const Image> images, std::span<const ImageLayout> layouts,
                  NamedTensors& tensors, size_t threads) const override {
    // As in GenAI, each image's rows are padded to those of the largest.
    const auto [side, group, copies] = settings_.patches;
    const size_t rows = std::ranges::max(token_counts(layouts)) * group * group;
    const size_t row = Image::kChannels * copies * side * side;
    const std::span<float> pixels =
        add_tensor(tensors, "pixel_values", ElementType::kFloat32, {images.size() * rows, row})
            .floats();
    std::vector<size_t> grids;
    for (size_t i = 0; i < images.size(); ++i) {
      const auto [width, height] = size_for(images[i]);
      writer_.write_patches(resize_width_first(images[i], width, height, settings_.filter, threads),
                            settings_.patches, pixels.subspan(i * rows * row), threads);
      grids.insert(grids.end(), {1, height / side, width / side});
    }
    add_sizes(tensors, "image_grid_thw", {images.size(), 3}, grids);
  }

  ExpandedPrompt expand(std::string_view prompt, std::span<const ImageLayout> images,
                        std::span<const size_t> /*sounds*/) const override {
    const std::vector<Tag> tags = find_image_tags(prompt);
    check_tag_count(tags.size(), images.size(), "image", image_tag(0));
    const std::string text = replace_tags(prompt, tags, [&](size_t i) { return image_tag(i); });
    ExpandedPrompt expanded{tokenizer_.encode_escaped(text)};
    expanded.image_starts = placeholder_.widen(expanded.tokens, token_counts(images));
    return expanded;
  }

  void finish(NamedTensors& tensors) const override {
    const size_t count = std::ranges::count(tensors.at("input_ids")->int32s(), placeholder_.id());
    add_sizes(tensors, "num_image_tokens", {1}, {count});
  }

 private:
  ImageSize size_for(const Image& image) const {
    return settings_.smart ? smart_size(image, settings_) : settings_.fixed;
  }

  const Tokenizer& tokenizer_;
  Placeholder placeholder_;
  QwenSettings settings_;
  PixelWriter writer_;
};

}  // namespace

std::unique_ptr<ProcessorFamily> qwen_vl_family(const Config& config, const Tokenizer& tokenizer) {
  return std::make_unique<QwenVl>(config, tokenizer);
}

}  // namespace tokenmill
