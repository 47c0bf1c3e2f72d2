#include "harness/model/resident.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace jagbench {
namespace {

/// Memory that has been freed does not count.
Resident resident_once_trimmed() {
  malloc_trim(0);
  return resident_memory_of(getpid());
}

}  // namespace

Resident resident_memory_of(pid_t process) {
  Resident resident;
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  for (std::string line; std::getline(status, line);) {
    const auto bytes = [&] { return 1024 * std::stoll(line.substr(line.find(':') + 1)); };
    if (line.starts_with("RssAnon:") || line.starts_with("RssShmem:")) resident.data += bytes();
    if (line.starts_with("RssFile:")) resident.files = bytes();
    if (line.starts_with("VmHWM:")) resident.highest = bytes();
  }
  return resident;
}

ResidentMeter::ResidentMeter() {
  // Memory then comes a small page at a time, and goes back as soon as it is freed.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  mallopt(M_MMAP_MAX, 1 << 15);
  mallopt(M_MMAP_THRESHOLD, 1 << 17);
  mallopt(M_TRIM_THRESHOLD, 1 << 17);
  start_ = resident_once_trimmed();
}

void ResidentMeter::reset_peak() {
  malloc_trim(0);
  std::ofstream control("/proc/self/clear_refs");
  has_peak_ = static_cast<bool>(control << "5" << std::flush);
}

int64_t ResidentMeter::held_bytes() const { return resident_once_trimmed().data - start_.data; }

int64_t ResidentMeter::peak_bytes() const {
  const Resident now = resident_memory_of(getpid());
  return std::max(has_peak_ ? now.highest - now.files : 0, now.data) - start_.data;
}

}  // namespace jagbench
