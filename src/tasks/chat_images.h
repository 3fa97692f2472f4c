#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "formats/saved_state.h"
#include "media/image.h"
#include "model/media_encoder.h"
#include "tasks/processor.h"

namespace tokenmill {

class Resumer;
class Saver;

// An image in a conversation.
struct ChatImage {
  std::string id;  // a digest of its pixels
  size_t width;
  size_t height;
  ImageLayout layout;
  // The pixels go once the model has seen them. The spans' places count from the first span's.
  std::variant<Image, EncodedPrompt> content;
};

using ImagePtr = std::shared_ptr<ChatImage>;

// Encodes each image of a chat once. One lasts while a history or the latest prompt holds it.
class ChatImages {
 public:
  // The model must outlive this.
  explicit ChatImages(const Model& model);

  // Null for a model that takes no images.
  const Processor* processor() const { return processor_.get(); }

  // Copies those that the chat does not have yet.
  std::vector<ImagePtr> take(std::span<const Image> images);

  // Gives each image's spans their places in a prompt.
  EncodedPrompt encode(const ExpandedPrompt& prompt, std::span<const ImagePtr> images,
                       const std::atomic<bool>& cancelled);

  static SavedImage save(const ChatImage& image, Saver& saver);
  ImagePtr resume(const SavedImage& saved, const Resumer& resumer);

 private:
  ImagePtr add(const std::string& id, const Image& image);
  const EncodedPrompt& encoded(ChatImage& image, const std::atomic<bool>& cancelled) const;

  const Model& model_;
  std::unique_ptr<const Processor> processor_;
  std::map<std::string, std::weak_ptr<ChatImage>> known_;
  std::vector<ImagePtr> latest_;
};

// How many of `next`'s first `count` tokens can keep the KV that they had in `last`, given that
// their ids are the same. An image's tokens run together or not at all.
size_t tokens_with_same_media(const EncodedPrompt& last, const EncodedPrompt& next, size_t count);

}  // namespace tokenmill
