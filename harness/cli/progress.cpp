#include "harness/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "harness/model/text/numbers.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBarWidth = 20;

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  const char* no_colour = std::getenv("NO_COLOR");
  // Nothing is ever in colour, but who sets this expects no escape codes at all.
  if (no_colour != nullptr && *no_colour != '\0') return false;
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(std::string unit) : unit_(std::move(unit)), terminal_(can_redraw()) {}

void Progress::update(size_t done, size_t total, const std::string& next) {
  if (done == total) return erase();
  const auto now = Clock::now();
  if (!first_done_) first_done_ = done;
  if (last_drawn_ && now - *last_drawn_ < (terminal_ ? 50ms : 5s)) return;
  last_drawn_ = now;

  const size_t filled = kBarWidth * done / total;
  std::string line = fmt::format("[{}{}] {}/{} {}", std::string(filled, '#'),
                                 std::string(kBarWidth - filled, '.'), done, total, unit_);
  if (done > *first_done_) {
    const double elapsed = std::chrono::duration<double>(now - start_).count();
    const double each = elapsed / static_cast<double>(done - *first_done_);
    line += fmt::format(", {} left", format_wait(each * static_cast<double>(total - done)));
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
