#include "tasks/chat_images.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/model.h"

namespace tokenmill {
namespace {

std::string id_of(const Image& image) {
  const XXH128_hash_t digest =
      XXH3_128bits_withSeed(image.pixels.data(), image.pixels.size(), image.width);
  return formatted("{:016x}{:016x}", digest.high64, digest.low64);
}

}  // namespace

ChatImages::ChatImages(const Model& model) : model_(model) {
  if (model.media_encoder() == nullptr) return;
  processor_ = std::make_unique<Processor>(model);
  if (!processor_->takes_images()) processor_.reset();
}

std::vector<ImagePtr> ChatImages::take(std::span<const Image> images) {
  if (!images.empty() && !processor_) {
    fail("this model, of type \"{}\", takes no images: it has no encoder for them",
         model_.config().type);
  }
  std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  std::vector<ImagePtr> taken;
  for (const Image& image : images) {
    const std::string id = id_of(image);
    ImagePtr& held = taken.emplace_back(known_[id].lock());
    if (!held)
      known_[id] = held = std::make_shared<ChatImage>(id, processor_->layout(image), image);
  }
  return taken;
}

const EncodedPrompt& ChatImages::encoded(ChatImage& image,
                                         const std::atomic<bool>& cancelled) const {
  if (const Image* pixels = std::get_if<Image>(&image.content)) {
    EncodedPrompt alone =
        model_.media_encoder()->encode(processor_->prepare(*pixels), cancelled).at(0);
    const size_t start = alone.spans.at(0).first;
    for (EmbeddedSpan& span : alone.spans) span.first -= start;
    image.content = std::move(alone);
  }
  return std::get<EncodedPrompt>(image.content);
}

EncodedPrompt ChatImages::encode(const ExpandedPrompt& prompt, std::span<const ImagePtr> images,
                                 const std::atomic<bool>& cancelled) {
  latest_.assign(images.begin(), images.end());
  EncodedPrompt whole{prompt.tokens};
  for (size_t index = 0; index < images.size(); ++index) {
    const EncodedPrompt& alone = encoded(*images[index], cancelled);
    for (const EmbeddedSpan& span : alone.spans) {
      whole.spans.emplace_back(span).first += prompt.image_starts[index];
    }
    whole.adapter = alone.adapter;
  }
  return whole;
}

size_t tokens_with_same_media(const EncodedPrompt& last, const EncodedPrompt& next, size_t count) {
  if (last.adapter != next.adapter) return 0;
  const auto is_kept = [count](const EmbeddedSpan& was, const EmbeddedSpan& is) {
    return was.number == is.number && was.first == is.first && is.first + is.count <= count;
  };
  const auto [was, is] = std::ranges::mismatch(last.spans, next.spans, is_kept);
  if (was != last.spans.end()) count = std::min(count, was->first);
  return is == next.spans.end() ? count : std::min(count, is->first);
}

}  // namespace tokenmill
