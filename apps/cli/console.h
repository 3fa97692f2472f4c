#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tokenmill::cli {

// Standard output carries a command's result and nothing else. Fails if it cannot be written.
void print_result(std::string_view text);

// Everything else goes to standard error. A note or an error is a line of its own.
void print_status(std::string_view text);
void print_note(std::string_view text);
void print_error(std::string_view text);

// For a terminal: a bar that replaces the one before it.
void draw_bar(double share, std::string_view figures);
void erase_bar();

// Such as "861 B" or "269.1 MB".
std::string readable_size(uint64_t bytes);

}  // namespace tokenmill::cli
