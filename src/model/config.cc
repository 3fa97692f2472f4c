#include "model/config.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/os/quota.h"
#include "base/strings.h"

namespace tokenmill {
namespace {

constexpr std::string_view kHardwareNames[] = {"CPU", "GPU", "NPU"};

}  // namespace

HardwareType hardware_type(std::string_view name) {
  const auto* found = std::ranges::find(kHardwareNames, lower_case(name), lower_case);
  if (found == std::end(kHardwareNames)) {
    fail("the hardware device type is \"{}\", and should be CPU, GPU or NPU", name);
  }
  return static_cast<HardwareType>(found - kHardwareNames);
}

bool DeviceFilter::admits(const DeviceFilter& device) const {
  return (!type || type == device.type) && (!vendor_id || vendor_id == device.vendor_id) &&
         (!device_id || device_id == device.device_id);
}

std::string DeviceFilter::describe() const {
  std::string text;
  const auto add = [&](const char* key, const auto& value) {
    text += formatted("{}hardware_{} {}", text.empty() ? "" : ", ", key, value);
  };
  // A later ONNX Runtime may have more types.
  if (type && *type <= HardwareType::kNpu)
    add("device_type", kHardwareNames[static_cast<size_t>(*type)]);
  if (vendor_id) add("vendor_id", *vendor_id);
  if (device_id) add("device_id", *device_id);
  return text;
}

std::string provider_name(std::string_view spelling) {
  constexpr std::string_view kSuffix = "executionprovider";
  std::string name = lower_case(spelling);
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  return name;
}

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
  std::string canonical = provider_name(name);
  const auto found = std::ranges::find(providers, canonical, &Provider::name);
  if (found != providers.end()) return *found;
  return providers.emplace_back(Provider{.name = std::move(canonical), .options = {}});
}

}  // namespace tokenmill
