#include "harness/model/machine.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include <malloc.h>
#include <sys/prctl.h>
#include <algorithm>
#include "harness/model/text/numbers.h"
#include "harness/model/text/text_file.h"
#include "impl/core/error.h"
#include "impl/kernels/cpu/cache.h"
#include "impl/kernels/cpu/simd.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

/// What follows `key` and any colon on the first line that starts with it.
std::string entry_of(const fs::path& file, std::string_view key = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (!line.starts_with(key)) continue;
    const size_t start = line.find_first_not_of(": \t", key.size());
    return start == std::string::npos ? "" : line.substr(start);
  }
  return "";
}

std::optional<double> number_in(const fs::path& file, std::string_view key = "", size_t word = 0) {
  const std::string entry = entry_of(file, key);
  const auto words = split(entry, ' ');
  return word < words.size() ? parse_number(words[word]) : std::nullopt;
}

/// The folders of this process's cgroup and of those above it, whose limits all apply.
std::vector<fs::path> cgroup_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream stream(root / "proc/self/cgroup");
  for (std::string line; std::getline(stream, line);) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    // The path is all the rest of the line, since containerd puts colons in it.
    const fs::path path = line.substr(fields[0].size() + fields[1].size() + 2);
    fs::path folder = root / "sys/fs/cgroup" / fields[1];
    folders.push_back(folder);
    for (const fs::path& step : path.relative_path()) folders.push_back(folder /= step);
  }
  return folders;
}

int usable_cores() {
  double cores = cores_in_affinity_mask();
  for (const fs::path& folder : cgroup_folders("/")) {
    const bool unified = !entry_of(folder / "cpu.max").empty();
    const auto quota = number_in(folder / (unified ? "cpu.max" : "cpu.cfs_quota_us"));
    const auto period =
        unified ? number_in(folder / "cpu.max", "", 1) : number_in(folder / "cpu.cfs_period_us");
    if (quota > 0 && period > 0) cores = std::min(cores, std::floor(*quota / *period));
  }
  return std::max(1, static_cast<int>(cores));
}

Machine inspect() {
  utsname names{};
  uname(&names);
  return {.host = names.nodename,
          .cpu = cpu_name(names.machine),
          .cores = usable_cores(),
          .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
          .cache_bytes = cpu::last_level_caches({0}).bytes,
          .os = fmt::format("{} {}", names.sysname, names.release),
          .simd = cpu::simd_targets().front()};
}

/// Memory that has been freed does not count.
Resident resident_once_trimmed() {
  malloc_trim(0);
  return resident_memory_of(getpid());
}

}  // namespace

const Machine& this_machine() {
  static const Machine machine = inspect();
  return machine;
}

std::string cpu_name(const std::string& architecture, const fs::path& root) {
  const fs::path file = root / "proc/cpuinfo";
  // Linux gives an Arm core no name, or the same for all. These two numbers tell the designs apart.
  const std::string implementer = entry_of(file, "CPU implementer");
  if (!implementer.empty()) {
    return fmt::format("{} (implementer {}, part {})", architecture, implementer,
                       entry_of(file, "CPU part"));
  }
  const std::string model = entry_of(file, "model name");
  return model.empty() ? architecture : model;
}

int cores_in_affinity_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

int64_t free_memory_bytes(const fs::path& root) {
  const auto available_kib = number_in(root / "proc/meminfo", "MemAvailable");
  double bytes =
      available_kib ? *available_kib * 1024 : static_cast<double>(this_machine().memory_bytes);
  for (const fs::path& folder : cgroup_folders(root)) {
    const bool unified = !entry_of(folder / "memory.max").empty();
    const auto limit = number_in(folder / (unified ? "memory.max" : "memory.limit_in_bytes"));
    // Cached files are given up on demand, so only anonymous memory is in the way.
    const auto used = number_in(folder / "memory.stat", unified ? "anon " : "total_rss ");
    if (limit) bytes = std::min(bytes, *limit - used.value_or(0));
  }
  return static_cast<int64_t>(std::max(bytes, 0.0));
}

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
