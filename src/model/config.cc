#include "model/config.h"

#include <algorithm>
#include <utility>

#include "base/os/quota.h"

namespace tokenmill {
namespace {

std::string canonical_name(std::string_view provider) {
  constexpr std::string_view kSuffix = "executionprovider";
  std::string name(provider);
  for (char& c : name) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  return name;
}

}  // namespace

size_t SessionOptions::threads() const {
  return intra_op_num_threads > 0 ? intra_op_num_threads : usable_cores();
}

const Provider* SessionOptions::accelerator() const {
  const auto found = std::ranges::find_if(
      providers, [](const Provider& entry) { return entry.enabled && entry.name != "cpu"; });
  return found == providers.end() ? nullptr : &*found;
}

void SessionOptions::clear_providers() {
  for (Provider& entry : providers) entry.enabled = false;
}

void SessionOptions::append_provider(std::string_view name) {
  Provider& entry = provider(name);
  if (std::exchange(entry.enabled, true)) return;
  const auto position = providers.begin() + (&entry - providers.data());
  std::rotate(position, position + 1, providers.end());
}

void SessionOptions::set_provider_option(std::string_view name, std::string_view key,
                                         std::string_view value) {
  append_provider(name);
  provider(name).options[std::string(key)] = value;
}

Provider& SessionOptions::provider(std::string_view name) {
  std::string canonical = canonical_name(name);
  const auto found = std::ranges::find(providers, canonical, &Provider::name);
  if (found != providers.end()) return *found;
  return providers.emplace_back(Provider{.name = std::move(canonical), .options = {}});
}

}  // namespace tokenmill
