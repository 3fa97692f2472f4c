#include "base/os/shared_library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace tokenmill {

SharedLibrary::SharedLibrary(const std::filesystem::path& path)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw Error(dlerror());
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("the library has no function {}", name);
  return address;
}

std::filesystem::path own_library_folder() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(&own_library_folder), &info) == 0) {
    fail("the loader does not know where Tokenmill's library is");
  }
  return std::filesystem::absolute(info.dli_fname).parent_path();
}

}  // namespace tokenmill
