// Backends for the f32 sum that each go wrong in one way, and one that does not.
#include <jagbench/plugin.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

using jagbench::plugin::Call;
using jagbench::plugin::data;

namespace {

void segfault() {
  // A sanitizer's handler would turn the signal into an exit status.
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
}

struct Sound {
  static constexpr const char* kName = "sound";
  static constexpr const char* kSummary = "<b>sums</b> \x1b[2J";
  static constexpr int kLayout = JAGBENCH_PACKED;

  static std::string why_unsupported(const Call& call) {
    return call.is("sum") && call.on_cpu() && call.has_dtype(kDLFloat, 32) ? "" : "only sum";
  }

  static void run(const Call& call) { sum_between(call.input("x").offsets, call); }

  static void sum_between(const int64_t* offsets, const Call& call) {
    const JagbenchOperand& x = call.input("x");
    const int64_t dim = x.values.shape[1];
    auto* y = data<float>(call.output("y").values);
    std::fill_n(y, x.count * dim, 0.0F);
    for (int64_t item = 0; item < x.count; ++item) {
      for (int64_t i = offsets[item] * dim; i < offsets[item + 1] * dim; ++i)
        y[item * dim + i % dim] += data<float>(x.values)[i];
    }
  }
};

struct Segfaults : Sound {
  static constexpr const char* kName = "segfaults";
  static void run(const Call& /*call*/) { segfault(); }
};

struct Hangs : Sound {
  static constexpr const char* kName = "hangs";
  static void run(const Call& /*call*/) { pause(); }
};

struct Throws : Sound {
  static constexpr const char* kName = "throws";
  static void run(const Call& call) { call.input("absent"); }
};

struct Undecided : Sound {
  static constexpr const char* kName = "undecided";
  static std::string why_unsupported(const Call& call) { return call.input("absent").name; }
};

struct Overruns : Sound {
  static constexpr const char* kName = "overruns";
  static int64_t workspace_bytes(const Call& /*call*/) { return 16; }
  static void run(const Call& call) {
    Sound::run(call);
    static_cast<char*>(call.workspace)[16] = 0;
  }
};

struct Remembers : Sound {
  static constexpr const char* kName = "remembers";
  explicit Remembers(const Call& call) { Sound::run(call); }
  static void run(const Call& /*call*/) {}
};

/// Keeps a copy of the offsets for as long as their address and the batch's size stay the same.
struct StalePlan : Sound {
  static constexpr const char* kName = "stale-plan";
  static void run(const Call& call) {
    static std::tuple<const void*, const void*, int64_t, int64_t> key;
    static std::vector<int64_t> plan;
    const JagbenchOperand& x = call.input("x");
    const decltype(key) now{x.offsets, x.values.data, x.count, x.offsets[x.count]};
    if (std::exchange(key, now) != now) plan.assign(x.offsets, x.offsets + x.count + 1);
    sum_between(plan.data(), call);
  }
};

[[gnu::constructor]] void crash_if_asked() {
  if (std::getenv("CRASH_WHILE_LOADING") != nullptr) segfault();
}

}  // namespace

JAGBENCH_PLUGIN(Sound, Segfaults, Hangs, Throws, Undecided, Overruns, Remembers, StalePlan)
