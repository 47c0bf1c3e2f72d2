// Two backends for the f32 gelu, of which one knows of its option.
#include <jagbench/plugin.h>

#include <algorithm>
#include <cmath>
#include <numbers>

using jagbench::plugin::Call;
using jagbench::plugin::data;

namespace {

struct Gelu {
  static constexpr const char* kSummary = "gelu";
  static constexpr int kLayout = JAGBENCH_PACKED;

  static std::string why_unsupported(const Call& call) {
    return call.is("gelu") && call.on_cpu() && call.has_dtype(kDLFloat, 32) ? "" : "only gelu";
  }

  static void compute(const Call& call, bool by_tanh) {
    const DLTensor& x = call.input("x").values;
    int64_t count = 1;
    for (int dim = 0; dim < x.ndim; ++dim) count *= x.shape[dim];
    const auto gelu = [&](double value) {
      const double cubic =
          std::sqrt(2 / std::numbers::pi) * (value + 0.044715 * std::pow(value, 3));
      const double step = by_tanh ? std::tanh(cubic) : std::erf(value / std::numbers::sqrt2);
      return static_cast<float>(value / 2 * (1 + step));
    };
    std::transform(data<float>(x), data<float>(x) + count, data<float>(call.output("y").values),
                   gelu);
  }
};

struct Unaware : Gelu {
  static constexpr const char* kName = "unaware";

  static void run(const Call& call) {
    if (call.param_count != 0) throw std::logic_error("it was given a parameter");
    compute(call, false);
  }
};

struct Aware : Gelu {
  static constexpr const char* kName = "aware";
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): as the docs have it.
  static constexpr const char* kOpOptions[] = {"approximate"};

  static void run(const Call& call) {
    compute(call, call.param("approximate").strings[0] == std::string_view("tanh"));
  }
};

}  // namespace

JAGBENCH_PLUGIN(Unaware, Aware)
