#include "harness/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "impl/core/error.h"

namespace jagbench {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBarWidth = 20;

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string time_left(double seconds) {
  const auto whole = static_cast<int64_t>(std::ceil(seconds));
  if (whole < 100) return fmt::format("{} s left", whole);
  if (whole < 6000) return fmt::format("{} min left", (whole + 30) / 60);
  return fmt::format("{:.1f} h left", seconds / 3600);
}

}  // namespace

Progress::Progress(std::string unit) : unit_(std::move(unit)), terminal_(can_redraw()) {}

void Progress::update(size_t done, size_t total, const std::string& next) {
  if (done == total) return erase();
  const auto now = Clock::now();
  if (done > 0 && now - last_drawn_ < (terminal_ ? 50ms : 5s)) return;
  last_drawn_ = now;

  const size_t filled = kBarWidth * done / total;
  std::string line = fmt::format("[{}{}] {}/{} {}", std::string(filled, '#'),
                                 std::string(kBarWidth - filled, '.'), done, total, unit_);
  if (done > 0) {
    const double elapsed = std::chrono::duration<double>(now - start_).count();
    line +=
        ", " + time_left(elapsed * static_cast<double>(total - done) / static_cast<double>(done));
  }
  line += ": " + next;
  // A line that wrapped could not be redrawn.
  line = terminal_ ? "\r\033[K" + line.substr(0, terminal_width() - 1) : line + '\n';
  std::fputs(line.c_str(), stderr);
  drawn_ = terminal_;
}

void Progress::erase() {
  if (drawn_) std::fputs("\r\033[K", stderr);
  drawn_ = false;
}

}  // namespace jagbench
