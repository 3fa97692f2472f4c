#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/adapters.h"
#include "engine/sequence.h"
#include "formats/saved_state.h"

namespace tokenmill {

// Turns a saved file's parts back into a model's own. It trusts no number in the file.
class Resumer {
 public:
  // `adapters` has those that the file names, and may be null. Fails for another model's file.
  Resumer(const Model& model, std::shared_ptr<const Adapters> adapters, ParsedState parsed);

  // Hands the file's contents to `resume`, and names the file in any error.
  static void open(const std::filesystem::path& path, const Model& model,
                   std::shared_ptr<const Adapters> adapters,
                   const std::function<void(Resumer&)>& resume);

  const SavedState& state() const { return state_; }
  const std::shared_ptr<const Adapters>& adapters() const { return adapter_set_; }

  EncodedPrompt resume(const SavedPrompt& saved) const;
  // Fills an empty sequence, which must last as long as this does.
  void resume(const SavedSequence& saved, Sequence& sequence);
  std::vector<AdapterPtr> resume(const SavedAdapterChange& change) const;
  std::shared_ptr<const CrossMemory> memory(size_t clip) const;

 private:
  NamedAdapter find_adapter(const SavedAdapter& saved) const;
  std::shared_ptr<const CrossMemory> encode(SavedClip& clip) const;
  bool cut_into_pages(std::span<const std::byte> kv);
  void import_kv(const SavedSequence& saved, Sequence& sequence);
  void import_pages(std::span<const size_t> indices, bool windowed, size_t positions,
                    PageTable& table, HeldPages& held);

  const Model& model_;
  std::shared_ptr<const Adapters> adapter_set_;
  SavedState state_;
  std::vector<AdapterPtr> adapters_;
  std::vector<EmbeddedSpan> embeddings_;  // each as a span of all its rows
  std::vector<std::shared_ptr<const CrossMemory>> memories_;
  bool takes_kv_;
  std::vector<std::span<const std::byte>> page_bytes_;
  std::vector<PageId> page_ids_;  // kNoPage until a sequence has imported it
};

}  // namespace tokenmill
