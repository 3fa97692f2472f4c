#include "engine/saver.h"

#include <algorithm>
#include <utility>

#include "engine/scheduler.h"

namespace tokenmill {

// Parts of one span stay parts of one, so that a rewind into an image can be undone.
SavedSpan Saver::save(const EmbeddedSpan& span) {
  const size_t width = model_.scheduler().limits().embedding_size;
  Source& source = sources_[span.number];
  if (source.rows == nullptr || span.rows.get() < source.rows) {
    source = {span.rows.get(), state_.embeddings.size()};
    state_.embeddings.emplace_back();
  }
  std::vector<float>& values = state_.embeddings[source.index];
  const float* end = span.rows.get() + span.count * width;
  values.insert(values.end(), std::min(source.rows + values.size(), end), end);
  return {span.first, span.count, span.grid_width, source.index,
          static_cast<size_t>(span.rows.get() - source.rows) / width};
}

size_t Saver::save(const CrossMemory& memory) {
  const auto [entry, is_new] = clip_indices_.emplace(&memory, state_.clips.size());
  if (is_new) state_.clips.push_back({memory.mel_bins, memory.features});
  return entry->second;
}

size_t Saver::save(const AdapterPtr& adapter) {
  const auto [entry, is_new] = adapter_indices_.emplace(adapter, state_.adapters.size());
  if (!is_new) return entry->second;
  const std::span own = model_.own_adapters();
  const auto found = std::ranges::find(own, adapter, &NamedAdapter::loaded);
  const NamedAdapter named = found != own.end() ? *found : adapters_->find(adapter);
  state_.adapters.push_back({named.name, named.digest, found != own.end()});
  return entry->second;
}

SavedPrompt Saver::save(const EncodedPrompt& prompt) {
  SavedPrompt saved;
  saved.tokens = prompt.tokens;
  for (const EmbeddedSpan& span : prompt.spans) saved.spans.push_back(save(span));
  if (prompt.memory) saved.clip = save(*prompt.memory);
  if (prompt.adapter) saved.adapter = save(prompt.adapter);
  return saved;
}

std::vector<size_t> Saver::save(const HeldPages& held, bool windowed, size_t positions) {
  const size_t page_size = model_.scheduler().limits().page_size;
  std::vector<size_t> indices;
  for (size_t place = held.first; place < held.ids.size() && place * page_size < positions;
       ++place) {
    const size_t filled = std::min(page_size, positions - place * page_size);
    const auto [entry, is_new] =
        page_indices_.emplace(std::tuple(windowed, held.ids[place], filled), state_.pages.size());
    indices.push_back(entry->second);
    if (!is_new) continue;
    state_.pages.push_back({windowed, filled});
    page_ids_.push_back(held.ids[place]);
  }
  return indices;
}

SavedSequence Saver::save(const Sequence& sequence) {
  SavedSequence saved;
  const size_t length = sequence.tokens().size();
  for (size_t first = 0; first < length; first += saved.prompts.back().tokens.size()) {
    const size_t end = std::min(length, sequence.media().end_of_turn(first));
    saved.prompts.push_back(save(sequence.slice(first, end)));
  }
  saved.cache_salt = sequence.salt_;
  for (const auto& [first, adapters] : sequence.spans_) {
    SavedAdapterChange& change = saved.adapter_changes.emplace_back(first);
    for (const AdapterPtr& adapter : adapters) change.adapters.push_back(save(adapter));
  }
  saved.tokens_run = sequence.ever_cached_;
  saved.tokens_with_kv = sequence.cached_;
  saved.long_rotary = sequence.long_rotary_;
  saved.whole_pages = save(sequence.pages_.whole, false, sequence.cached_);
  saved.windowed_pages = save(sequence.pages_.windowed, true, sequence.cached_);
  return saved;
}

void Saver::write(const std::filesystem::path& path, SavedGenerator generator,
                  std::optional<SavedChat> chat) {
  state_.model = model_.identity();
  state_.generator = std::move(generator);
  state_.chat = std::move(chat);
  write_saved_state(path, state_, [&](const ByteSink& sink) {
    model_.scheduler().between_steps([&](KvTables& tables) {
      for (size_t index = 0; const auto& [windowed, positions] : state_.pages) {
        tables.of(windowed).pool().export_page(page_ids_[index++], positions, sink);
      }
    });
  });
}

}  // namespace tokenmill
