#pragma once

#include <string>
#include <string_view>

namespace tokenmill::tokenizer {

enum class NormalForm { kNfc, kNfd, kNfkc, kNfkd };

// Appends valid text in a form of Unicode 9, the version that Hugging Face's normalizers use.
void append_normalized(std::string_view text, NormalForm form, std::string& result);

}  // namespace tokenmill::tokenizer
