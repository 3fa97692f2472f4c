#include <algorithm>

#include "base/format.h"
#include "tasks/processors/family.h"
#include "tasks/processors/steps.h"
#include "tasks/processors/tags.h"

// Gemma 3: every image is stretched to one size.
namespace tokenmill {
namespace {

constexpr std::string_view kTag = "<start_of_image>";
constexpr std::string_view kPlaceholder = "<image_soft_token>";
constexpr size_t kTokensPerImage = 256;

struct Gemma3Settings {
  size_t width;
  size_t height;
  Filter filter;
  Normalisation normalisation;
};

Gemma3Settings read_settings(const Config& config) {
  Steps steps = Steps::for_images(config);
  const bool blue_first = steps.take_decoding();
  ProcessorSettings& size = steps.expect("Resize");
  size.require("smart_resize", 0);
  size.ignore({"keep_aspect_ratio"});
  const Gemma3Settings settings{size.size("width", 256, kMaxConfiguredSide),
                                size.size("height", 256, kMaxConfiguredSide), steps.filter(),
                                steps.take_normalisation(blue_first)};
  steps.expect("Permute3D");
  steps.require_list("dims", {2, 0, 1});
  steps.finish();
  return settings;
}

class Gemma3 : public ProcessorFamily {
 public:
  Gemma3(const Config& config, const Tokenizer& tokenizer)
      : tokenizer_(tokenizer),
        placeholder_(tokenizer, kPlaceholder),
        settings_(read_settings(config)),
        writer_(settings_.normalisation) {}

  std::string image_tag(size_t /*index*/) const override { return std::string(kTag); }

  ImageLayout layout(const Image& /*image*/) const override { return {kTokensPerImage}; }

  void add_images(std::span<const Image> images, std::span<const ImageLayout> /*layouts*/,
                  NamedTensors& tensors, size_t threads) const override {
    const size_t width = settings_.width;
    const size_t height = settings_.height;
    const Tensor& pixels = add_tensor(tensors, "pixel_values", ElementType::kFloat32,
                                      {images.size(), Image::kChannels, height, width});
    for (size_t i = 0; i < images.size(); ++i) {
      writer_.write(resize_width_first(images[i], width, height, settings_.filter, threads),
                    {0, 0, width, height}, row_of(pixels, i).data(), width * height);
    }
    add_sizes(tensors, "num_image_tokens", {1}, {kTokensPerImage});
  }

  ExpandedPrompt expand(std::string_view prompt, std::span<const ImageLayout> images,
                        std::span<const size_t> /*sounds*/) const override {
    const std::vector<Tag> tags = find_tags(prompt, kTag);
    check_tag_count(tags.size(), images.size(), "image", kTag);
    const auto spell = [](size_t) {
      return formatted("\n\n{}{}<end_of_image>\n\n", kTag, kPlaceholder);
    };
    ExpandedPrompt expanded{tokenizer_.encode_escaped(replace_tags(prompt, tags, spell))};
    expanded.image_starts = placeholder_.widen(expanded.tokens, token_counts(images));
    return expanded;
  }

  void finish(NamedTensors& tensors) const override {
    if (!tensors.contains("pixel_values")) return;
    const std::span<const int32_t> ids = tensors.at("input_ids")->int32s();
    const Tensor& types =
        add_tensor(tensors, "token_type_ids", ElementType::kInt32, {1, ids.size()});
    std::ranges::transform(ids, types.int32s().begin(),
                           [&](int32_t id) { return id == placeholder_.id(); });
  }

 private:
  const Tokenizer& tokenizer_;
  Placeholder placeholder_;
  Gemma3Settings settings_;
  PixelWriter writer_;
};

}  // namespace

std::unique_ptr<ProcessorFamily> gemma3_family(const Config& config, const Tokenizer& tokenizer) {
  return std::make_unique<Gemma3>(config, tokenizer);
}

}  // namespace tokenmill
