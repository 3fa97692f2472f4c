#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <tuple>
#include <vector>

#include "engine/adapters.h"
#include "engine/sequence.h"
#include "formats/saved_state.h"

namespace tokenmill {

// Gathers a generator or a chat for a file, with one copy of whatever its parts share. They must
// not change until `write`.
class Saver {
 public:
  // `adapters` is null if none is in use.
  Saver(const Model& model, const Adapters* adapters) : model_(model), adapters_(adapters) {}

  SavedPrompt save(const EncodedPrompt& prompt);
  SavedSequence save(const Sequence& sequence);
  size_t save(const CrossMemory& memory);

  void write(const std::filesystem::path& path, SavedGenerator generator,
             std::optional<SavedChat> chat = std::nullopt);

 private:
  // Where the rows of one of the state's embeddings start in memory.
  struct Source {
    const float* rows;
    size_t index;
  };

  SavedSpan save(const EmbeddedSpan& span);
  size_t save(const AdapterPtr& adapter);
  std::vector<size_t> save(const HeldPages& held, bool windowed, size_t positions);

  const Model& model_;
  const Adapters* adapters_;
  SavedState state_;
  std::map<uint64_t, Source> sources_;  // by the span's number
  std::map<const CrossMemory*, size_t> clip_indices_;
  std::map<AdapterPtr, size_t> adapter_indices_;
  std::map<std::tuple<bool, PageId, size_t>, size_t> page_indices_;
  std::vector<PageId> page_ids_;  // of the state's pages
};

}  // namespace tokenmill
