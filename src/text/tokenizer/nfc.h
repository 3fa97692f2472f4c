#pragma once

#include <string>
#include <string_view>

namespace tokenmill::tokenizer {

// Valid text in Normalization Form C of Unicode 9, the version that Hugging Face's normalizers use.
std::string to_nfc(std::string_view text);

}  // namespace tokenmill::tokenizer
