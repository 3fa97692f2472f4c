#include "cli/console.h"

#include <array>
#include <iostream>

#include "base/error.h"

namespace tokenmill::cli {

void print_result(std::string_view text) {
  if (!(std::cout << text << std::flush)) fail("cannot write to standard output");
}

void print_status(std::string_view text) { std::cerr << text; }

void print_note(std::string_view text) { print_status(formatted("{}\n", text)); }

void print_error(std::string_view text) { print_status(formatted("error: {}\n", text)); }

void draw_bar(double share, std::string_view figures) {
  constexpr size_t kBarWidth = 24;  // with the figures, under 80 columns
  const std::string bar(static_cast<size_t>(share * kBarWidth), '#');
  print_status(formatted("\r[{:-<{}}] {}\x1B[K", bar, kBarWidth, figures));
}

void erase_bar() { print_status("\r\x1B[K"); }

std::string readable_size(uint64_t bytes) {
  if (bytes < 1000) return formatted("{} B", bytes);
  constexpr std::array kUnits{"kB", "MB", "GB", "TB"};
  double value = static_cast<double>(bytes) / 1000;
  size_t unit = 0;
  for (; value >= 1000 && unit + 1 < kUnits.size(); ++unit) value /= 1000;
  return formatted("{:.1f} {}", value, kUnits[unit]);
}

}  // namespace tokenmill::cli
