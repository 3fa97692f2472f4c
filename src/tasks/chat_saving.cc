// The part of a chat that goes to a file, and comes back from one.

#include <set>
#include <utility>

#include "base/error.h"
#include "engine/resumer.h"
#include "engine/saver.h"
#include "tasks/chat.h"
#include "tasks/option_reader.h"

namespace tokenmill {

void Chat::save(const std::filesystem::path& path) const {
  Saver saver(generator_.model(), generator_.adapters());
  SavedGenerator generator = generator_.save(saver);
  generator.logits.clear();  // a reply begins by running the last token of its prompt
  const History read = history();
  SavedChat chat{options_, read.to_json(), {}, calls_made_};
  for (std::set<ImagePtr> seen; const ImagePtr& image : read.images()) {
    if (seen.insert(image).second) chat.images.push_back(ChatImages::save(*image, saver));
  }
  saver.write(path, std::move(generator), std::move(chat));
}

Chat::Chat(const std::shared_ptr<const Model>& model, std::string_view options,
           std::shared_ptr<const Adapters> adapters, const std::filesystem::path& path)
    : Chat(model, "") {
  Resumer::open(path, *model, std::move(adapters), [&](Resumer& resumer) {
    const std::optional<SavedChat>& saved = resumer.state().chat;
    if (!saved) fail("it holds a generator, and not a chat");
    options_ = OptionReader("chat", {saved->options, options}).to_json();
    options_with({});
    std::vector<ImagePtr> images;
    for (const SavedImage& image : saved->images) images.push_back(images_.resume(image, resumer));
    history_ = History::from_json(saved->history);
    history_.bind_images(images, {});
    calls_made_ = saved->calls_made;
    generator_.resume(resumer);
    if (const size_t length = generator_.context().tokens().size(); length > 0) {
      expect_intact(length == generator_.token_count(), "tokens");
      held_media_ = generator_.context().slice(0, length);
      held_media_.tokens = {};
    }
  });
}

}  // namespace tokenmill
