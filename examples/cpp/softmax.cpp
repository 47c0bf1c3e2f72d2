// A backend for softmax along each item's rows, on packed f32 values.
#include <jagbench/plugin.h>
#include <omp.h>

#include <algorithm>
#include <cmath>

using jagbench::plugin::Call;
using jagbench::plugin::data;

struct Softmax {
  static constexpr const char* kName = "example";
  static constexpr const char* kSummary = "softmax in three passes, an item to a thread";
  static constexpr int kLayout = JAGBENCH_PACKED;

  static std::string why_unsupported(const Call& call) {
    if (!call.is("softmax")) return "it has only softmax's forward pass";
    if (!call.on_cpu() || !call.has_dtype(kDLFloat, 32)) return "it takes only f32 on the cpu";
    return "";
  }

  // Each thread keeps a maximum and a sum for each column.
  static int64_t workspace_bytes(const Call& call) {
    return 2 * width(call) * call.threads * int64_t{sizeof(float)};
  }

  static void run(const Call& call) {
    const JagbenchOperand& x = call.input("x");
    const float* from = data<float>(x.values);
    auto* to = data<float>(call.output("y").values);
    const int64_t dim = width(call);
#pragma omp parallel for schedule(dynamic) num_threads(call.threads)
    for (int64_t item = 0; item < x.count; ++item) {
      float* peak = static_cast<float*>(call.workspace) + 2 * dim * omp_get_thread_num();
      float* sum = peak + dim;
      const auto for_each_element = [&](auto visit) {
        for (int64_t row = x.offsets[item]; row < x.offsets[item + 1]; ++row) {
          for (int64_t column = 0; column < dim; ++column) visit(row * dim + column, column);
        }
      };
      std::fill_n(peak, dim, -INFINITY);
      std::fill_n(sum, dim, 0.0F);
      for_each_element([&](int64_t i, int64_t j) { peak[j] = std::max(peak[j], from[i]); });
      for_each_element(
          [&](int64_t i, int64_t j) { sum[j] += to[i] = std::exp(from[i] - peak[j]); });
      for_each_element([&](int64_t i, int64_t j) { to[i] /= sum[j]; });
    }
  }

  static int64_t width(const Call& call) { return call.input("x").values.shape[1]; }
};

JAGBENCH_PLUGIN(Softmax)
