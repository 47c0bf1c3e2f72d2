#include "impl/kernels/cpu/cache.h"

#include <fmt/format.h>
#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <string>

namespace jagbench::cpu {
namespace {

constexpr int kMostLevels = 8;
constexpr int64_t kUsualBytes = int64_t{32} << 20;

std::vector<int> usable_cores() {
  std::vector<int> cores;
  // Where OpenMP pins threads, it has narrowed this thread's own mask to one place.
  for (int place = 0; place < omp_get_num_places(); ++place) {
    cores.resize(cores.size() + static_cast<size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, cores.data() + cores.size() - omp_get_place_num_procs(place));
  }
  cpu_set_t mask;
  if (!cores.empty() || sched_getaffinity(0, sizeof mask, &mask) != 0) return cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.push_back(core);
  }
  return cores;
}

}  // namespace

LastLevelCaches last_level_caches(const std::vector<int>& cores,
                                  const std::filesystem::path& root) {
  const auto file = [&](int core, int index, const char* name) {
    return std::ifstream(
        root / fmt::format("sys/devices/system/cpu/cpu{}/cache/index{}", core, index) / name);
  };
  LastLevelCaches caches;
  int last = 0;
  for (int index = 0; !cores.empty() && index < kMostLevels; ++index) {
    int64_t kibibytes = 0;
    file(cores.front(), index, "size") >> kibibytes;
    if (kibibytes * 1024 <= caches.bytes.value_or(0)) continue;
    caches.bytes = kibibytes * 1024;
    last = index;
  }
  std::set<std::string> sharers;
  for (const int core : cores) {
    std::string list;
    if (file(core, last, "shared_cpu_list") >> list) sharers.insert(list);
  }
  caches.count = std::max(static_cast<int>(sharers.size()), 1);
  return caches;
}

int64_t cache_bytes_for(int threads) {
  static const LastLevelCaches caches = last_level_caches(usable_cores());
  return caches.bytes.value_or(kUsualBytes) * std::min(threads, caches.count);
}

}  // namespace jagbench::cpu
