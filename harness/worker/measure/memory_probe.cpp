#include "harness/worker/measure/memory_probe.h"

#include <chrono>

#include "harness/worker/plugins/interpreter.h"

namespace jagbench {
namespace {

/// A first call may import a compiler, as torch.compile and Numba do, and that is no part of the
/// kernel. Their modules come to about half of this each.
constexpr int64_t kBytesAModule = 256 << 10;

/// Collects Python's garbage, and gives the number of its modules.
int64_t settle_python() {
  return interpreter::is_connected() ? interpreter::ask({{"do", "settle"}}).get<int64_t>() : 0;
}

}  // namespace

MemoryProbe::MemoryProbe(const ProblemFixture& fixture)
    : fixture_(fixture), inputs_(fixture.make_inputs(fixture.setup().input_spec.seed)) {
  if (interpreter::is_connected())
    interpreter::ask({{"do", "warm frameworks"}, {"threads", fixture.setup().axes.threads}});
  modules_ = settle_python();
  meter_.emplace();
}

request::ReadMemory::Reply MemoryProbe::read_after(const Backend& backend, int64_t calls,
                                                   double seconds) {
  if (!instance_) {
    Context context = fixture_.context();
    // A framework's own counter would take memory too.
    context.measured = false;
    instance_.emplace(backend, fixture_.problem(), context, fixture_.setup().axes.timing,
                      fixture_.setup().axes.layout, inputs_);
    meter_->reset_peak();
  }
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  int64_t made = 0;
  for (; made < calls && (made == 0 || std::chrono::steady_clock::now() < end); ++made) {
    try {
      instance_->call();
    } catch (const MalformedOutput&) {
      // Checking says what is wrong with it.
    }
  }
  const int64_t imported = kBytesAModule * (settle_python() - modules_);
  const int64_t peak = meter_->peak_bytes() - imported;
  return {made, meter_->held_bytes(), peak};
}

}  // namespace jagbench
