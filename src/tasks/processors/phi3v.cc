#include <algorithm>
#include <cmath>
#include <set>

#include "base/arithmetic.h"
#include "base/error.h"
#include "tasks/processors/family.h"
#include "tasks/processors/steps.h"
#include "tasks/processors/tags.h"

// Phi-3.5-vision: a view of the whole image, and then up to 16 tiles of it.
namespace tokenmill {
namespace {

constexpr size_t kTile = 336;
constexpr size_t kMaxTiles = 16;
constexpr size_t kTokensAcross = 12;  // a tile

Normalisation read_normalisation(const Config& config) {
  Steps steps = Steps::for_images(config);
  Normalisation normalisation = kClipNormalisation;
  normalisation.blue_first = steps.take_decoding();
  // GenAI's exports take 17 crops whatever these say.
  steps.expect("Phi3ImageTransform").ignore({"num_crops", "num_img_tokens"});
  steps.finish();
  return normalisation;
}

// The longer side spans as many whole tiles as the limit allows.
ImageSize fitted_size(const Image& image) {
  const double aspect = static_cast<double>(std::max(image.width, image.height)) /
                        static_cast<double>(std::min(image.width, image.height));
  double tiles = kMaxTiles;
  while (tiles * std::ceil(tiles / aspect) > kMaxTiles) --tiles;
  const auto longer = static_cast<size_t>(tiles * kTile);
  const auto shorter = std::max<size_t>(static_cast<size_t>(tiles * kTile / aspect), 1);
  return image.width >= image.height ? ImageSize{longer, shorter} : ImageSize{shorter, longer};
}

class Phi3Vision : public ProcessorFamily {
 public:
  Phi3Vision(const Config& config, const Tokenizer& tokenizer)
      : tokenizer_(tokenizer), writer_(read_normalisation(config)) {}

  std::string image_tag(size_t index) const override {
    return formatted("<|image_{}|>", index + 1);
  }

  std::string_view after_tag() const override { return "\n"; }

  // A separator ends each row of tokens, and one more lies between the tiles and the view.
  ImageLayout layout(const Image& image) const override {
    const auto [width, height] = fitted_size(image);
    const size_t rows = ceil_div(height, kTile) * kTokensAcross;
    const size_t columns = ceil_div(width, kTile) * kTokensAcross;
    return {rows * (columns + 1) + 1 + kTokensAcross * (kTokensAcross + 1)};
  }

  void add_images(std::span<const Image> images, std::span<const ImageLayout> layouts,
                  NamedTensors& tensors, size_t threads) const override {
    const Tensor& pixels =
        add_tensor(tensors, "pixel_values", ElementType::kFloat32,
                   {images.size(), 1 + kMaxTiles, Image::kChannels, kTile, kTile});
    std::vector<size_t> sizes;
    for (size_t i = 0; i < images.size(); ++i) {
      const auto [width, height] = fitted_size(images[i]);
      const ImageSize whole{round_up(width, kTile), round_up(height, kTile)};
      const Image canvas =
          on_white(resize_width_first(images[i], width, height, Filter::kBilinear, threads), whole,
                   (whole.width - width) / 2, (whole.height - height) / 2);
      writer_.write_overview_and_tiles(canvas, kTile, row_of(pixels, i), threads);
      sizes.insert(sizes.end(), {whole.height, whole.width});
    }
    add_sizes(tensors, "image_sizes", {images.size(), 2}, sizes);
    add_sizes(tensors, "num_image_tokens", {images.size(), 1}, token_counts(layouts));
  }

  // The text between tags is encoded piece by piece, and image k is a run of the id -k.
  ExpandedPrompt expand(std::string_view prompt, std::span<const ImageLayout> images,
                        std::span<const size_t> /*sounds*/) const override {
    const std::vector<Tag> tags = find_numbered_tags(prompt, "image");
    std::set<size_t> numbers;
    for (const Tag& tag : tags) numbers.insert(tag.number);
    check_tag_count(numbers.size(), images.size(), "image", image_tag(0));

    ExpandedPrompt expanded{{}, std::vector(images.size(), SIZE_MAX)};
    std::vector<int32_t>& tokens = expanded.tokens;
    const auto append = [&](std::string_view text) {
      const std::vector<int32_t> ids = tokenizer_.encode_escaped(text);
      tokens.insert(tokens.end(), ids.begin(), ids.end());
    };
    size_t done = 0;
    for (const auto& [begin, end, number] : tags) {
      if (number == 0 || number > images.size()) {
        fail("the prompt has the tag {}, but its images are numbered from 1 to {}",
             prompt.substr(begin, end - begin), images.size());
      }
      append(prompt.substr(done, begin - done));
      done = end;
      size_t& start = expanded.image_starts[number - 1];
      start = std::min(start, tokens.size());
      check_prompt_length(tokens.size() + images[number - 1].tokens);
      tokens.insert(tokens.end(), images[number - 1].tokens, -static_cast<int32_t>(number));
    }
    append(prompt.substr(done));
    return expanded;
  }

 private:
  const Tokenizer& tokenizer_;
  PixelWriter writer_;
};

}  // namespace

std::unique_ptr<ProcessorFamily> phi3v_family(const Config& config, const Tokenizer& tokenizer) {
  return std::make_unique<Phi3Vision>(config, tokenizer);
}

}  // namespace tokenmill
