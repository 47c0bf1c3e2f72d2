// Backends for the f32 relu that each take one shortcut to a better time or peak, and one that does
// not.
#include <jagbench/plugin.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <utility>
#include <vector>

using jagbench::plugin::Call;
using jagbench::plugin::data;

namespace {

struct Arrays {
  const float* x;
  float* y;
  int64_t count = 1;

  explicit Arrays(const Call& call)
      : x(data<float>(call.input("x").values)), y(data<float>(call.output("y").values)) {
    const DLTensor& values = call.input("x").values;
    for (int dim = 0; dim < values.ndim; ++dim) count *= values.shape[dim];
  }

  void relu() const {
    std::transform(x, x + count, y, [](float value) { return value < 0 ? 0 : value; });
  }
};

struct Relu {
  static constexpr const char* kSummary = "relu";
  static constexpr int kLayout = JAGBENCH_PACKED;

  static std::string why_unsupported(const Call& call) {
    return call.is("relu") && call.on_cpu() && call.has_dtype(kDLFloat, 32) ? "" : "only relu";
  }
};

struct Honest : Relu {
  static constexpr const char* kName = "honest";
  static void run(const Call& call) { Arrays(call).relu(); }
};

struct SkipsRepeats : Relu {
  static constexpr const char* kName = "skips-repeats";
  float first = 0;

  void run(const Call& call) {
    const Arrays arrays(call);
    const bool poisoned = arrays.y[0] != std::max(arrays.x[0], 0.0F);
    if (std::exchange(first, arrays.x[0]) != arrays.x[0] || poisoned) arrays.relu();
  }
};

struct DoesNotWait : Relu {
  static constexpr const char* kName = "does-not-wait";
  std::future<void> work;

  void run(const Call& call) {
    work = std::async(std::launch::async, [arrays = Arrays(call)] {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      arrays.relu();
    });
  }
};

struct OwnWorkspace : Honest {
  static constexpr const char* kName = "own-workspace";
  std::vector<float> workspace = std::vector<float>(10'000'000, 1);
};

struct Leaks : Relu {
  static constexpr const char* kName = "leaks";
  std::vector<std::vector<char>> kept;

  void run(const Call& call) {
    kept.emplace_back(100'000, 1);
    Honest::run(call);
  }
};

}  // namespace

JAGBENCH_PLUGIN(Honest, SkipsRepeats, DoesNotWait, OwnWorkspace, Leaks)
