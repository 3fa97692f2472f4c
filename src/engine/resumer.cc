#include "engine/resumer.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/log.h"
#include "base/os/mapped_file.h"
#include "engine/scheduler.h"
#include "engine/spans.h"

namespace tokenmill {
namespace {

template <class Item>
const Item& at(const std::vector<Item>& items, size_t index, const char* part) {
  expect_intact(index < items.size(), part);
  return items[index];
}

EmbeddedSpan span_of(std::vector<float> values, size_t width) {
  expect_intact(width > 0 && values.size() % width == 0, "embeddings");
  const auto held = std::make_shared<std::vector<float>>(std::move(values));
  return {.count = held->size() / width, .rows = {held, held->data()}};
}

}  // namespace

void Resumer::open(const std::filesystem::path& path, const Model& model,
                   std::shared_ptr<const Adapters> adapters,
                   const std::function<void(Resumer&)>& resume) {
  const MappedFile file(path);
  try {
    Resumer resumer(model, std::move(adapters), parse_saved_state(file.bytes()));
    resume(resumer);
  } catch (const Error& error) {
    fail("cannot resume {}: {}", path.string(), error.what());
  }
}

Resumer::Resumer(const Model& model, std::shared_ptr<const Adapters> adapters, ParsedState parsed)
    : model_(model),
      adapter_set_(std::move(adapters)),
      state_(std::move(parsed.state)),
      takes_kv_(state_.model.arithmetic == model.identity().arithmetic) {
  if (state_.model.weights != model.identity().weights) {
    fail("it was saved with another model: the weights of \"{}\" were not those of \"{}\"",
         state_.model.name, model.config().folder.string());
  }
  if (adapter_set_ && &adapter_set_->model() != &model) fail("the adapters are another model's");
  for (const SavedAdapter& saved : state_.adapters) {
    const NamedAdapter adapter = find_adapter(saved);
    adapters_.push_back(adapter.loaded);
    takes_kv_ &= adapter.digest == saved.digest;
  }
  for (std::vector<float>& values : state_.embeddings) {
    embeddings_.push_back(span_of(std::move(values), model.scheduler().limits().embedding_size));
  }
  for (SavedClip& clip : state_.clips) memories_.push_back(encode(clip));
  takes_kv_ = takes_kv_ && cut_into_pages(parsed.kv);
  if (!takes_kv_)
    log::warning("the saved KV is from another release, backend or setting, so it will be rebuilt");
  page_ids_.resize(state_.pages.size(), kNoPage);
}

NamedAdapter Resumer::find_adapter(const SavedAdapter& saved) const {
  if (saved.comes_with_model) {
    const std::span own = model_.own_adapters();
    const auto found = std::ranges::find(own, saved.name, &NamedAdapter::name);
    if (found == own.end()) fail("it uses {}, which the model's config lacks", saved.name);
    return *found;
  }
  if (!adapter_set_) fail("it uses the adapter \"{}\", and no adapters were given", saved.name);
  return adapter_set_->find(saved.name);
}

std::shared_ptr<const CrossMemory> Resumer::encode(SavedClip& clip) const {
  expect_intact(model_.media_encoder() != nullptr && clip.mel_bins > 0, "sounds");
  const auto bins = static_cast<int64_t>(clip.mel_bins);
  const std::vector<int64_t> shape = {1, bins, std::ssize(clip.features) / bins};
  const NamedTensors inputs = {
      {"audio_features",
       std::make_shared<Tensor>(ElementType::kFloat32, shape, clip.features.data())},
      {"input_ids", std::make_shared<Tensor>(ElementType::kInt32, std::vector<int64_t>{1, 1})}};
  const std::atomic<bool> cancelled = false;
  const EncodedPrompt prompt = model_.media_encoder()->encode(inputs, cancelled).at(0);
  expect_intact(prompt.memory != nullptr, "sounds");
  return prompt.memory;
}

// False if the bytes are not what this model's pages would be.
bool Resumer::cut_into_pages(std::span<const std::byte> kv) {
  const size_t page_size = model_.scheduler().limits().page_size;
  model_.scheduler().between_steps([&](KvTables& tables) {
    for (const auto& [windowed, positions] : state_.pages) {
      if ((windowed && !tables.windowed) || positions > page_size) return;
      const std::optional<size_t> size = tables.of(windowed).pool().exported_bytes(positions);
      if (!size || *size > kv.size()) return;
      page_bytes_.push_back(kv.first(*size));
      kv = kv.subspan(*size);
    }
  });
  return kv.empty() && page_bytes_.size() == state_.pages.size();
}

std::shared_ptr<const CrossMemory> Resumer::memory(size_t clip) const {
  return at(memories_, clip, "sounds");
}

std::vector<AdapterPtr> Resumer::resume(const SavedAdapterChange& change) const {
  std::vector<AdapterPtr> adapters;
  for (const size_t index : change.adapters) {
    const AdapterPtr& adapter = at(adapters_, index, "adapters");
    expect_intact(std::ranges::count(adapters, adapter) == 0, "adapters");
    adapters.push_back(adapter);
  }
  return adapters;
}

EncodedPrompt Resumer::resume(const SavedPrompt& saved) const {
  const size_t width = model_.scheduler().limits().embedding_size;
  EncodedPrompt prompt{saved.tokens};
  for (const SavedSpan& part : saved.spans) {
    const EmbeddedSpan& whole = at(embeddings_, part.embeddings, "embeddings");
    expect_intact(part.count > 0 && part.first_row + part.count <= whole.count, "embeddings");
    prompt.spans.push_back({part.first,
                            part.count,
                            {whole.rows, whole.rows.get() + part.first_row * width},
                            part.grid_width,
                            whole.number});
  }
  expect_intact(spans_fit(prompt), "embeddings");
  if (saved.clip) prompt.memory = memory(*saved.clip);
  if (saved.adapter) prompt.adapter = at(adapters_, *saved.adapter, "adapters");
  return prompt;
}

void Resumer::resume(const SavedSequence& saved, Sequence& sequence) {
  for (const SavedPrompt& prompt : saved.prompts) {
    expect_intact(!prompt.tokens.empty(), "tokens");
    sequence.append(resume(prompt));
  }
  expect_intact(
      saved.tokens_with_kv <= saved.tokens_run && saved.tokens_run <= sequence.tokens().size(),
      "tokens");
  sequence.salt_ = saved.cache_salt;
  for (const SavedAdapterChange& change : saved.adapter_changes) {
    const bool in_order = sequence.spans_.empty() || sequence.spans_.back().first < change.first;
    expect_intact(in_order && change.first <= sequence.tokens().size(), "adapters");
    sequence.spans_.push_back({change.first, resume(change)});
  }
  sequence.ever_cached_ = saved.tokens_run;
  if (takes_kv_ && saved.tokens_with_kv > 0) import_kv(saved, sequence);
}

void Resumer::import_kv(const SavedSequence& saved, Sequence& sequence) {
  const RunnerLimits& limits = model_.scheduler().limits();
  const size_t positions = saved.tokens_with_kv;
  const size_t pages = ceil_div(positions, limits.page_size);
  expect_intact(saved.whole_pages.size() == pages && saved.windowed_pages.size() <= pages, "pages");
  model_.scheduler().between_steps([&](KvTables& tables) {
    import_pages(saved.whole_pages, false, positions, tables.whole, sequence.pages_.whole);
    if (!tables.windowed) return;
    HeldPages& held = sequence.pages_.windowed;
    held.ids.assign(pages - saved.windowed_pages.size(), kNoPage);
    held.first = held.ids.size();
    expect_intact(sequence.has_window_at(positions), "pages");
    import_pages(saved.windowed_pages, true, positions, *tables.windowed, held);
  });
  sequence.cached_ = positions;
  sequence.long_rotary_ = saved.long_rotary;
  sequence.has_imported_kv_ = true;
}

void Resumer::import_pages(std::span<const size_t> indices, bool windowed, size_t positions,
                           PageTable& table, HeldPages& held) {
  const size_t page_size = model_.scheduler().limits().page_size;
  for (const size_t index : indices) {
    const size_t place = held.ids.size();
    const size_t filled = std::min(page_size, positions - place * page_size);
    const SavedPage& page = at(state_.pages, index, "pages");
    expect_intact(page.windowed == windowed && page.positions == filled, "pages");
    PageId& id = page_ids_[index];
    if (id != kNoPage) {
      held.ids.push_back(id);
      table.hold(id);
      continue;
    }
    table.make_writable(held, place, place + 1);
    id = held.ids[place];
    table.pool().import_page(id, filled, page_bytes_[index]);
    if (!windowed) table.fill(id, filled);
  }
}

}  // namespace tokenmill
