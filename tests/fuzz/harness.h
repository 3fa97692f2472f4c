#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "base/error.h"
#include "text/tokenizer.h"

namespace tokenmill::fuzz {

// An input is some named parts, such as a folder's files. Each follows a line of "==> NAME".
using Parts = std::map<std::string, std::string, std::less<>>;

Parts split(std::string_view input);
std::string join(const Parts& parts);

// Each target defines this. An Error is how a parser should refuse, and so may leave it. Any other
// exception is a finding: its message would name neither the input nor the fault.
void run(const Parts& parts);

// Empty if there is none of that name.
const std::string& part(const Parts& parts, std::string_view name);

// A folder with a file for each part, until the next call.
const std::filesystem::path& folder_of(const Parts& parts);

// It knows the tokens that stand for images and sounds, and takes any other text for one word.
const Tokenizer& tiny_tokenizer();

// So that one step's refusal does not keep the input from the next.
void attempt(const auto& step) {
  try {
    step();
  } catch (const Error&) {
    return;
  }
}

// Reports a finding unless the property holds.
void expect(bool holds, std::string_view property);

bool is_utf8(std::string_view text);

}  // namespace tokenmill::fuzz
