#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace jagbench {

/// A bar with the time left, on standard error. A terminal has one line, redrawn; a log gets a
/// plain line every few seconds.
class Progress {
 public:
  /// `unit` is what is counted, in the plural.
  explicit Progress(std::string unit);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void update(size_t done, size_t total, const std::string& next);

 private:
  using Clock = std::chrono::steady_clock;

  void erase();

  std::string unit_;
  bool terminal_;
  bool drawn_ = false;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> last_drawn_;
  /// What was done before says nothing of the time budget.
  std::optional<size_t> first_done_;
};

}  // namespace jagbench
