#include "base/links.h"

#include <string>
#include <system_error>

#include "base/error.h"

namespace tokenmill {
namespace {

namespace fs = std::filesystem;

// Where links lead nowhere, the path is kept, and reading it will say why.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path : real;
}

// Caches name a file after its hash. The shortest are DVC's, with 30 digits.
bool is_blob(std::string_view name) {
  return name.size() >= 30 && name.find_first_not_of("0123456789abcdef") == name.npos;
}

}  // namespace

bool really_inside(const fs::path& file, const fs::path& folder) {
  const fs::path relative = real_path(file).lexically_relative(real_path(folder));
  return !relative.empty() && *relative.begin() != "..";
}

void check_link(const fs::path& file, const fs::path& folder, std::string_view mark) {
  if (std::error_code error; !fs::exists(file, error) || really_inside(file, folder)) return;
  const fs::path target = real_path(file);
  const std::string name = target.filename().string();
  if (is_blob(name) || name.find(mark) != name.npos) return;
  fail(
      "{} leaves the model's folder by a link to {}. If that is the model's own file, copy it "
      "here, or put \"{}\" in its name",
      file.string(), target.string(), mark);
}

}  // namespace tokenmill
