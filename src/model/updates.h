#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "model/runner.h"
#include "model/transformer.h"

// Which low-rank updates apply to a projection. `Update` is a backend's form of one, with its
// `site`.
namespace tokenmill {

template <class Update>
class UpdateSet : public LoadedAdapter {
 public:
  void add(Update update) {
    const Site site = update.site;
    updates_[{site.layer, site.role}].push_back(std::move(update));
  }

  std::span<const Update> of(size_t layer, LinearRole role) const {
    const auto found = updates_.find({layer, role});
    return found == updates_.end() ? std::span<const Update>() : found->second;
  }

  bool empty() const { return updates_.empty(); }

 private:
  std::map<std::pair<size_t, LinearRole>, std::vector<Update>> updates_;
};

inline std::vector<LowRank> fallback_updates(const Transformer& model) {
  std::vector<LowRank> fallbacks;
  for (const AdapterSlot& slot : model.adapter_slots) {
    if (slot.fallback) fallbacks.push_back(*slot.fallback);
  }
  return fallbacks;
}

// Calls use(update) for the model's fixed updates, and for the latest of each site among its
// fallbacks and the adapters, which must be UpdateSets.
template <class Update, class Use>
void for_each_update(const UpdateSet<Update>& fixed, const UpdateSet<Update>& fallbacks,
                     std::span<const AdapterPtr> adapters, size_t layer, LinearRole role,
                     const Use& use) {
  const auto updates_of = [&](const AdapterPtr& adapter) {
    return static_cast<const UpdateSet<Update>&>(*adapter).of(layer, role);
  };
  const auto use_unless_replaced = [&](std::span<const Update> updates,
                                       std::span<const AdapterPtr> later) {
    for (const Update& update : updates) {
      const auto replaces = [&](const AdapterPtr& adapter) {
        return std::ranges::count(updates_of(adapter), update.site, &Update::site) > 0;
      };
      if (std::ranges::none_of(later, replaces)) use(update);
    }
  };
  use_unless_replaced(fixed.of(layer, role), {});
  use_unless_replaced(fallbacks.of(layer, role), adapters);
  for (size_t i = 0; i < adapters.size(); ++i) {
    use_unless_replaced(updates_of(adapters[i]), adapters.subspan(i + 1));
  }
}

}  // namespace tokenmill
