#pragma once

#include <filesystem>

namespace tokenmill {

// A library that is loaded at run time. Its symbols stay out of the process's global scope, and it
// is never unloaded, since threads that it started may outlive any owner.
class SharedLibrary {
 public:
  // A name without a folder is left to the loader's search. Fails with the loader's message.
  explicit SharedLibrary(const std::filesystem::path& path);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
};

// The folder of the library or program that this code is linked into.
std::filesystem::path own_library_folder();

}  // namespace tokenmill
