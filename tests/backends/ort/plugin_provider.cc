// A provider library for ONNX Runtime, with three imaginary devices. It takes the name that it is
// registered under, prints the devices and two of the options that a session gives it, and leaves
// every node to the CPU.

#include <onnxruntime_c_api.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <string>
#include <vector>

namespace {

// The first version in which a provider may make up devices.
constexpr uint32_t kApiVersion = 24;

struct Device {
  OrtHardwareDeviceType type;
  uint32_t vendor_id;
  uint32_t device_id;
  const char* openvino_name;
};

constexpr Device kDevices[] = {{OrtHardwareDeviceType_GPU, 1, 10, "GPU"},
                               {OrtHardwareDeviceType_NPU, 1, 20, "NPU"},
                               {OrtHardwareDeviceType_NPU, 2, 4'000'000'000, "NPU.1"}};

const OrtApi* api = nullptr;

struct Factory : OrtEpFactory {
  std::string name;
  std::vector<OrtHardwareDevice*> devices;
};

struct Provider : OrtEp {
  const char* name;
};

OrtStatus* list_devices(OrtEpFactory* self, const OrtHardwareDevice* const* /*real*/,
                        size_t /*real_count*/, OrtEpDevice** listed, size_t /*room*/,
                        size_t* count) noexcept {
  *count = 0;
  for (const auto& [type, vendor_id, device_id, openvino_name] : kDevices) {
    OrtHardwareDevice*& device = static_cast<Factory*>(self)->devices.emplace_back();
    OrtStatus* failure =
        api->GetEpApi()->CreateHardwareDevice(type, vendor_id, device_id, "Test", nullptr, &device);
    if (failure != nullptr) return failure;
    OrtKeyValuePairs* metadata = nullptr;
    api->CreateKeyValuePairs(&metadata);
    api->AddKeyValuePair(metadata, "ov_device", openvino_name);
    failure = api->GetEpApi()->CreateEpDevice(self, device, metadata, nullptr, listed + *count);
    api->ReleaseKeyValuePairs(metadata);
    if (failure != nullptr) return failure;
    ++*count;
  }
  return nullptr;
}

// As " key=value", or empty.
std::string option(const OrtSessionOptions* session, std::string name, const std::string& key) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  char value[32] = "";
  size_t size = sizeof(value);
  const std::string entry = "ep." + name + "." + key;
  api->ReleaseStatus(api->GetSessionConfigEntry(session, entry.c_str(), value, &size));
  return value[0] == '\0' ? "" : " " + key + "=" + value;
}

OrtStatus* create_provider(OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                           const OrtKeyValuePairs* const* /*metadata*/, size_t count,
                           const OrtSessionOptions* session, const OrtLogger* /*logger*/,
                           OrtEp** out) noexcept {
  const std::string& name = static_cast<Factory*>(self)->name;
  std::string line =
      "plug-in:" + option(session, name, "mode") + option(session, name, "device_type");
  for (size_t index = 0; index < count; ++index) {
    line += " " + std::to_string(api->HardwareDevice_DeviceId(devices[index]));
  }
  std::puts(line.c_str());
  std::fflush(stdout);

  auto* provider = new (std::nothrow) Provider{{}, name.c_str()};
  if (provider == nullptr) return api->CreateStatus(ORT_FAIL, "out of memory");
  provider->ort_version_supported = kApiVersion;
  provider->GetName = [](const OrtEp* ep) noexcept {
    return static_cast<const Provider*>(ep)->name;
  };
  provider->GetCapability = [](auto...) noexcept -> OrtStatus* { return nullptr; };
  *out = provider;
  return nullptr;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(  // NOLINT(*-naming)
    const char* name, const OrtApiBase* base, const OrtLogger* /*logger*/, OrtEpFactory** factories,
    size_t /*room*/, size_t* count) {
  api = base->GetApi(kApiVersion);
  auto* factory = new Factory{{}, name, {}};
  factory->ort_version_supported = kApiVersion;
  factory->GetName = [](const OrtEpFactory* self) noexcept {
    return static_cast<const Factory*>(self)->name.c_str();
  };
  factory->GetVendor = [](auto) noexcept { return "Test"; };
  factory->GetVendorId = [](auto) noexcept { return 1U; };
  factory->GetVersion = [](auto) noexcept { return "1.0.0"; };
  factory->GetSupportedDevices = list_devices;
  factory->CreateEp = create_provider;
  factory->ReleaseEp = [](auto, OrtEp* ep) noexcept { delete static_cast<Provider*>(ep); };
  factory->IsStreamAware = [](auto) noexcept { return false; };
  factory->CreateDataTransfer = [](auto, OrtDataTransferImpl** none) noexcept -> OrtStatus* {
    *none = nullptr;
    return nullptr;
  };
  factories[0] = factory;
  *count = 1;
  return nullptr;
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(  // NOLINT(*-naming)
    OrtEpFactory* self) {
  const auto* factory = static_cast<Factory*>(self);
  for (OrtHardwareDevice* device : factory->devices) api->GetEpApi()->ReleaseHardwareDevice(device);
  delete factory;
  return nullptr;
}
