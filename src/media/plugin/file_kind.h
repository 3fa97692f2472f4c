#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tokenmill::media {

// Enough of a file's start to tell its kind.
constexpr size_t kSignatureBytes = 12;

// A format's usual name, such as "JPEG", even if we have no decoder for it. Empty if unknown.
std::string_view file_kind(std::string_view start);

// Says what the file is, and that it should be one of `wanted`.
[[noreturn]] void fail_for_kind(std::string_view start, std::string_view wanted);

[[noreturn]] void fail_as_cut_off(std::string_view kind);
[[noreturn]] void fail_as_damaged(std::string_view kind, std::string_view detail);

// Of up to eight bytes.
uint64_t little_endian(std::string_view bytes);
uint64_t big_endian(std::string_view bytes);

}  // namespace tokenmill::media
