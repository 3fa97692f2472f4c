#include "cli/hub/progress.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/os/terminal.h"
#include "cli/console.h"

namespace tokenmill::cli {
namespace {

constexpr double kSecondsPerBar = 0.1;
constexpr double kSecondsPerLine = 10;
constexpr double kSecondsOfSlowLoad = 1;

}  // namespace

Progress::Progress(std::string name, uint64_t done, uint64_t total)
    : name_(std::move(name)),
      done_at_start_(done),
      total_(total),
      terminal_(errors_go_to_terminal()) {
  const std::string size = readable_size(total);
  print_note(done == 0 ? formatted("Downloading {} ({})", name_, size)
                       : formatted("Resuming {} at {} of {}", name_, readable_size(done), size));
}

Progress::~Progress() {
  if (terminal_) erase_bar();
}

void Progress::update(uint64_t done) {
  const bool due = since_shown_.seconds() >= (terminal_ ? kSecondsPerBar : kSecondsPerLine);
  const bool bar_is_full = terminal_ && done == total_;
  if (!due && !bar_is_full) return;
  since_shown_ = {};
  done_at_start_ = std::min(done_at_start_, done);  // the server may have started over
  const double share =
      static_cast<double>(done) / static_cast<double>(std::max(total_, uint64_t{1}));
  const double rate = static_cast<double>(done - done_at_start_) / since_start_.seconds();
  const std::string figures =
      formatted("{:3.0f}%  {} of {}, {}/s", 100 * share, readable_size(done), readable_size(total_),
                readable_size(static_cast<uint64_t>(rate)));
  if (terminal_) {
    draw_bar(share, figures);
  } else {
    print_note(formatted("{}: {}", name_, figures));
  }
}

LoadingBar::~LoadingBar() {
  if (shown_) erase_bar();
}

void LoadingBar::update(double share) {
  if (since_start_.seconds() < kSecondsOfSlowLoad || !errors_go_to_terminal()) return;
  shown_ = true;
  draw_bar(share, formatted("{:3.0f}%  Loading", 100 * share));
}

}  // namespace tokenmill::cli
