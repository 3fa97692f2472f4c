#include "backends/ort/plugins.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "backends/ort/api.h"
#include "base/error.h"

namespace tokenmill::ort {
namespace {

using Devices = std::vector<const OrtEpDevice*>;

struct Registry {
  std::mutex mutex;  // also for ONNX Runtime's list of devices, which registering moves
  std::map<std::string, std::shared_ptr<const Devices>> libraries;
  std::map<std::string, std::string> failures;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

const OrtApi& plugin_api() {
  if (library().plugin_api == nullptr) {
    fail("provider libraries need ONNX Runtime 1.22 or later, and this is {}", library().version);
  }
  return *library().plugin_api;
}

Devices all_devices() {
  if (library().plugin_api == nullptr) return {};
  const OrtEpDevice* const* devices = nullptr;
  size_t count = 0;
  check(plugin_api().GetEpDevices(library().environment, &devices, &count));
  return {devices, devices + count};
}

std::string provider_of(const OrtEpDevice* device) {
  const std::string name = provider_name(plugin_api().EpDevice_EpName(device));
  return name == "migraphx" ? "amdgpu" : name;
}

// The filter that only this device passes.
DeviceFilter identify(const OrtEpDevice* device) {
  const OrtHardwareDevice* hardware = plugin_api().EpDevice_Device(device);
  return {.type = static_cast<HardwareType>(plugin_api().HardwareDevice_Type(hardware)),
          .vendor_id = plugin_api().HardwareDevice_VendorId(hardware),
          .device_id = plugin_api().HardwareDevice_DeviceId(hardware)};
}

// Such as "GPU.1". Other providers' devices have none.
std::string_view openvino_name(const OrtEpDevice* device) {
  const char* name =
      plugin_api().GetKeyValue(plugin_api().EpDevice_EpMetadata(device), "ov_device");
  return name == nullptr ? "" : name;
}

[[noreturn]] void fail_to_match(const Provider& provider, std::string_view wanted,
                                const Devices& devices) {
  std::string listed;
  for (const OrtEpDevice* device : devices) {
    const std::string_view name = openvino_name(device);
    listed += formatted(" [{}{}{}]", identify(device).describe(),
                        name.empty() ? "" : ", device_type ", name);
  }
  fail("the provider \"{}\" has no device with {}. It has:{}", provider.name, wanted, listed);
}

Devices filtered(const Provider& provider, const Devices& devices) {
  Devices chosen = devices;
  std::erase_if(chosen, [&](auto* device) { return !provider.filter.admits(identify(device)); });
  if (chosen.empty()) fail_to_match(provider, provider.filter.describe(), devices);
  // These two run on one device.
  if (provider.name == "webgpu" || provider.name == "openvino") chosen.resize(1);
  return chosen;
}

// Takes from the provider an option that only chooses.
Devices choose(Provider& provider, const Devices& devices) {
  if (provider.name != "openvino") return filtered(provider, devices);
  const auto option = provider.options.extract("device_type");
  if (!option && provider.filter != DeviceFilter{}) return filtered(provider, devices);
  const std::string name = option ? option.mapped() : "CPU";
  const auto found = std::ranges::find(devices, name, openvino_name);
  if (found == devices.end()) fail_to_match(provider, "device_type " + name, devices);
  return {*found};
}

}  // namespace

void register_plugin(const std::string& name, const std::string& path) {
  const std::scoped_lock lock(registry().mutex);
  try {
    // ONNX Runtime would start a relative path from its own folder, which suits only a bare name.
    const std::filesystem::path file(path);
    const std::filesystem::path found = file.has_parent_path() ? absolute(file) : file;
    const Devices before = all_devices();
    check(plugin_api().RegisterExecutionProviderLibrary(library().environment, name.c_str(),
                                                        found.c_str()));
    Devices added = all_devices();
    std::erase_if(added, [&](auto* device) { return std::ranges::count(before, device) > 0; });
    registry().libraries[name] = std::make_shared<const Devices>(std::move(added));
    registry().failures.erase(name);
  } catch (const Error& error) {
    const std::string message =
        formatted("the provider library \"{}\" could not be registered: {}", name, error.what());
    if (!registry().libraries.contains(name)) registry().failures[name] = message;
    throw Error(message);
  }
}

void unregister_plugin(const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().libraries.find(name);
  if (found != registry().libraries.end() && found->second.use_count() > 1) {
    fail("the provider library \"{}\" stays registered, as a model still uses it", name);
  }
  check(plugin_api().UnregisterExecutionProviderLibrary(library().environment, name.c_str()));
  registry().libraries.erase(name);
}

std::string plugin_failures() {
  const std::scoped_lock lock(registry().mutex);
  std::string sentences;
  for (const auto& [name, message] : registry().failures) sentences += ". Earlier, " + message;
  return sentences;
}

std::set<std::string, std::less<>> plugin_providers() {
  const std::scoped_lock lock(registry().mutex);
  std::set<std::string, std::less<>> names;
  for (const OrtEpDevice* device : all_devices()) names.insert(provider_of(device));
  return names;
}

bool append_plugin(const Provider& provider, OrtSessionOptions* options) {
  const std::scoped_lock lock(registry().mutex);
  Devices devices = all_devices();
  std::erase_if(devices, [&](auto* device) { return provider_of(device) != provider.name; });
  if (devices.empty()) return false;
  Provider rest = provider;
  devices = choose(rest, devices);
  const Pairs pairs(rest.options);
  check(plugin_api().SessionOptionsAppendExecutionProvider_V2(
      options, library().environment, devices.data(), devices.size(), pairs.keys.data(),
      pairs.values.data(), pairs.keys.size()));
  return true;
}

HeldPlugins hold_plugins(const SessionOptions& session) {
  const auto is_enabled = [&](const OrtEpDevice* device) {
    const auto found = std::ranges::find(session.providers, provider_of(device), &Provider::name);
    return found != session.providers.end() && found->enabled;
  };
  const std::scoped_lock lock(registry().mutex);
  HeldPlugins held;
  for (const auto& [name, devices] : registry().libraries) {
    if (std::ranges::any_of(*devices, is_enabled)) held.push_back(devices);
  }
  return held;
}

}  // namespace tokenmill::ort
