#include "fuzz/harness.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "support/temporary_folder.h"
#include "text/tokenizer/utf8.h"

namespace tokenmill::fuzz {
namespace {

constexpr std::string_view kHeading = "\n==> ";

// A mutation can make a heading too, and its name must not lead out of the folder.
bool is_plain_name(std::string_view name) {
  constexpr size_t kLongest = 64;
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; };
  return !name.empty() && name.size() <= kLongest && name[0] != '.' &&
         std::ranges::all_of(name, is_plain);
}

}  // namespace

Parts split(std::string_view input) {
  Parts parts;
  while (input.starts_with(kHeading)) {
    input.remove_prefix(kHeading.size());
    const std::string_view name = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(name.size() + 1, input.size()));
    const std::string_view contents = input.substr(0, input.find(kHeading));
    input.remove_prefix(contents.size());
    if (is_plain_name(name)) parts.emplace(name, contents);
  }
  return parts;
}

std::string join(const Parts& parts) {
  std::string input;
  for (const auto& [name, contents] : parts) {
    input.append(kHeading).append(name).append("\n").append(contents);
  }
  return input;
}

const std::string& part(const Parts& parts, std::string_view name) {
  static const std::string none;
  const auto found = parts.find(name);
  return found == parts.end() ? none : found->second;
}

const std::filesystem::path& folder_of(const Parts& parts) {
  static const TemporaryFolder folder;
  for (const auto& file : std::filesystem::directory_iterator(folder.path())) remove(file);
  for (const auto& [name, contents] : parts) folder.write(name, contents);
  return folder.path();
}

const Tokenizer& tiny_tokenizer() {
  static const Tokenizer tokenizer(TemporaryFolder().write("tokenizer.json", R"({"model": {
      "unk_token": "?", "vocab": {"?": 0, "<image>": 1, "<image_soft_token>": 2, "<|image_pad|>": 3,
                                  "<|endoftext10|>": 4, "<|endoftext11|>": 5}}})"));
  return tokenizer;
}

void expect(bool holds, std::string_view property) {
  if (holds) return;
  std::cerr << "ERROR: it should hold that " << property << '\n';
  std::abort();
}

bool is_utf8(std::string_view text) { return utf8::valid_size(text) == text.size(); }

}  // namespace tokenmill::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* input, size_t size) {
  using namespace tokenmill::fuzz;
  attempt([&] { run(split({input, size})); });
  return 0;
}
