#include "tasks/chat_images.h"

#define XXH_INLINE_ALL
#define XXH_NO_INLINE_HINTS 1  // GCC cannot obey them at -Og
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/model.h"
#include "engine/resumer.h"
#include "engine/saver.h"
#include "engine/spans.h"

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
    if (!held) held = add(id, image);
  }
  return taken;
}

ImagePtr ChatImages::add(const std::string& id, const Image& image) {
  auto added =
      std::make_shared<ChatImage>(id, image.width, image.height, processor_->layout(image), image);
  known_[id] = added;
  return added;
}

SavedImage ChatImages::save(const ChatImage& image, Saver& saver) {
  if (const Image* unseen = std::get_if<Image>(&image.content)) {
    return {image.id, image.width, image.height, unseen->pixels, std::nullopt};
  }
  return {
      image.id, image.width, image.height, {}, saver.save(std::get<EncodedPrompt>(image.content))};
}

ImagePtr ChatImages::resume(const SavedImage& saved, const Resumer& resumer) {
  const size_t pixels = saved.width * saved.height;
  expect_intact(processor_ && pixels > 0 && pixels <= kMaxImagePixels &&
                    saved.pixels.size() == (saved.encoded ? 0 : pixels * Image::kChannels),
                "images");
  const ImagePtr image = add(saved.id, {saved.width, saved.height, saved.pixels});
  if (!saved.encoded) return image;
  size_t tokens = 0;
  for (const SavedSpan& span : saved.encoded->spans) tokens += span.count;
  if (tokens != image->layout.tokens) {
    fail("it has an image of {} tokens, and the model's processor now gives that image {}", tokens,
         image->layout.tokens);
  }
  image->content = resumer.resume(*saved.encoded);
  return image;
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
  if (!spans_fit(whole)) fail("a saved image does not fit the place that the processor gives it");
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
