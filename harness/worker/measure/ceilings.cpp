#include "harness/worker/measure/ceilings.h"

#include <chrono>
#include <cmath>
#include <cstring>

#include "impl/kernels/cpu/cache.h"
#include "impl/kernels/cpu/gather.h"
#include "impl/kernels/cpu/scratch.h"
#include "impl/kernels/cpu/tiles.h"

namespace jagbench {
namespace {

using cpu::Streams;

constexpr int64_t kPageBytes = 4096;
/// Between the arrays' places in their pages, so that they do not contend for a cache's sets.
constexpr int64_t kStaggerBytes = 7 * cpu::kLineBytes;
constexpr double kStreamSampleNs = 1e6;
constexpr double kTrialNs = 2e5;
constexpr int kTrials = 2;
constexpr int kWarmingPasses = 6;
constexpr int64_t kBurstsAThread = 16;

double nanoseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

/// How far the streams' shares of the footprint are from the traffic's.
double mismatch(const Streams& streams, const Traffic& traffic) {
  const auto gap = [&](int arrays, int64_t bytes) {
    return std::abs(static_cast<double>(arrays) / streams.count() -
                    static_cast<double>(bytes) / static_cast<double>(traffic.footprint()));
  };
  return gap(streams.read, traffic.read) + gap(streams.updated, traffic.updated) +
         gap(streams.written, traffic.written);
}

Streams fewest_streams_like(const Traffic& traffic) {
  // More streams must fit clearly better, or rounding would choose among multiples.
  constexpr double kClearly = 0.02;
  Streams best{.read = 1};
  for (int count = 1; traffic.footprint() > 0 && count <= Streams::kMost; ++count) {
    for (int read = 0; read <= count; ++read) {
      for (int updated = 0; read + updated <= count; ++updated) {
        const Streams streams{read, updated, count - read - updated};
        if (mismatch(streams, traffic) < mismatch(best, traffic) - kClearly) best = streams;
      }
    }
  }
  return best;
}

}  // namespace

std::vector<Streams> streams_like(const Traffic& traffic) {
  const Streams fewest = fewest_streams_like(traffic);
  std::vector<Streams> all;
  // A core that follows more streams has more lines in flight.
  for (int times = 1; times == 1 || times * fewest.count() <= Streams::kMost - 2; times *= 2) {
    Streams streams{times * fewest.read, times * fewest.updated, times * fewest.written, false,
                    traffic.zero_share};
    all.push_back(streams);
    streams.streaming_stores = streams.written > 0;
    if (streams.streaming_stores) all.push_back(streams);
    streams.fetch_distance = 0;
    all.push_back(streams);
  }
  // What the kernels that differ from those do, so that none beats its ceiling by its manner.
  Streams special = all.front();
  special.streaming_stores = special.written > 0;
  special.line_by_line = special.updated > 0;
  if (!special.line_by_line) special.fetch_distance = cpu::kStreamingFetchDistance;
  all.push_back(special);
  return all;
}

CeilingProbe::CeilingProbe(const Traffic& traffic, DType dtype, int threads)
    : dtype_(dtype),
      threads_{threads},
      bytes_(traffic.probe_bytes(threads)),
      memory_(Tensor::empty({bytes_ + Streams::kMost * (2 * kPageBytes + kStaggerBytes)}, DType::u8,
                            default_allocator())) {
  // Each thread touches its own part first, which places the pages near it.
  cpu::for_each_part(threads_, threads, [&](int part) {
    const int64_t first = memory_.bytes() * part / threads;
    std::memset(memory_.data() + first, 0x3f,
                static_cast<size_t>(memory_.bytes() * (part + 1) / threads - first));
  });
  std::map<std::pair<bool, bool>, double> most;
  for (int trial = 0; trial < kTrials; ++trial) {
    for (const Streams& streams : streams_like(traffic)) {
      const double rate = gb_per_s(streams, kTrialNs);
      const std::pair kind{streams.streaming_stores, streams.fetch_distance > 0};
      if (rate <= most[kind]) continue;
      most[kind] = rate;
      fastest_[kind] = streams;
    }
  }
}

Ceilings CeilingProbe::sample() const {
  double most = 0;
  for (const auto& [kind, streams] : fastest_)
    most = std::max(most, gb_per_s(streams, kStreamSampleNs));
  return {most, gflop_per_s()};
}

double CeilingProbe::gb_per_s(const Streams& streams, double nanoseconds) const {
  const int64_t steps = std::max<int64_t>(bytes_ / streams.count() / Streams::kStepBytes, 1);
  const int64_t apart = round_up(steps * Streams::kStepBytes, kPageBytes) + kStaggerBytes;
  const int parts = cpu::parts_for(threads_, cpu::copy_ns(bytes_));
  const auto pass = [&] {
    cpu::for_each_part(threads_, parts, [&](int part) {
      const int64_t first = steps * part / parts;
      cpu::walk_streams(streams, memory_.data() + first * Streams::kStepBytes, apart,
                        (steps * (part + 1) / parts - first) * Streams::kStepBytes);
    });
  };
  // A shared cache takes several passes to give up its last owner's lines.
  const int cached_arrays = streams.count() - (streams.streaming_stores ? streams.written : 0);
  const bool may_be_cached =
      bytes_ / streams.count() * cached_arrays <= 2 * cpu::cache_bytes_for(threads_.count);
  for (int left = may_be_cached ? kWarmingPasses : 0; left > 0; --left) pass();
  const auto start = std::chrono::steady_clock::now();
  int64_t passes = 0;
  double elapsed = 0;
  do {
    // Twice as many each time, so that reading the clock costs nothing.
    for (int64_t left = std::max<int64_t>(passes, 1); left > 0; --left, ++passes) pass();
    elapsed = nanoseconds_since(start);
  } while (2 * elapsed < nanoseconds);
  const int64_t moved = (streams.count() + streams.updated) * steps * Streams::kStepBytes;
  return static_cast<double>(passes * moved) / elapsed;
}

double CeilingProbe::gflop_per_s() const {
  const int64_t bursts = kBurstsAThread * threads_.count;
  // This one also wakes the vector units.
  const double flops = cpu::multiply_in_registers(dtype_);
  const auto start = std::chrono::steady_clock::now();
  cpu::for_each_task(threads_, threads_.count, bursts,
                     [&](int /*part*/, int64_t /*task*/) { cpu::multiply_in_registers(dtype_); });
  return flops * static_cast<double>(bursts) / nanoseconds_since(start);
}

}  // namespace jagbench
