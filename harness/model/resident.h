#pragma once

#include <sys/types.h>

#include <cstdint>

namespace jagbench {

/// What a process has in RAM, in bytes, as the kernel counts it.
struct Resident {
  /// All but the pages of files, such as the code of libraries.
  int64_t data = 0;
  int64_t files = 0;
  /// The highest that the two together have been.
  int64_t highest = 0;
};

/// Zeros for a process that has gone.
Resident resident_memory_of(pid_t process);

/// Follows this process's resident memory from its construction on. It leaves malloc and the page
/// size unfit for timing, so it needs a process of its own.
class ResidentMeter {
 public:
  ResidentMeter();

  /// Starts the peak again from what is held now.
  void reset_peak();
  /// Both are over what was held at the construction.
  int64_t held_bytes() const;
  int64_t peak_bytes() const;

 private:
  Resident start_;
  /// Some sandboxes do not let the kernel's high-water mark be reset.
  bool has_peak_ = false;
};

}  // namespace jagbench
