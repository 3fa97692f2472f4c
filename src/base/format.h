#pragma once

#include <format>
#include <string>
#include <string_view>

namespace tokenmill {

std::string format_arguments(std::string_view format, std::format_args args);

// std::format, which adds seconds to the compile time of each file that calls it directly.
template <class... Args>
std::string formatted(std::format_string<const Args&...> format, const Args&... args) {
  return format_arguments(format.get(), std::make_format_args(args...));
}

}  // namespace tokenmill
