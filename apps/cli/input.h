#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tokenmill::cli {

// Standard input as a prompt: less its byte order mark and last line breaks, and with CRLF as LF.
std::string read_all_input();
// The same for one line. Nothing once the input has ended.
std::optional<std::string> read_input_line();

// Fails unless the tokenizer can take `text`, which `source` names.
void check_text(const std::string& text, std::string_view source);

}  // namespace tokenmill::cli
