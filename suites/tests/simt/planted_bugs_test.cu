// Small kernels with one bug each, which a GPU would punish or get away with, and the simulator
// must name. races_test.cpp takes each barrier out of the real kernels too.
#include "impl/kernels/cuda/launch.cuh"
#include "suites/tests/simt/support.h"

namespace jagbench::cuda {
namespace {

enum class Bug : uint8_t {
  none,
  missing_barrier,
  barrier_in_a_branch,
  shuffle_in_a_branch,
  read_past_the_end,
  read_before_the_start,
  misaligned_read,
  copy_not_awaited,
};

constexpr int kElements = 256;

/// y = x backwards, by way of shared memory.
struct Reverse {
  static constexpr int kThreads = kElements / 4;
  static constexpr int kResident = 1;
  struct Shared {
    alignas(16) float staged[kElements];
  };

  const float* x;
  float* y;
  Bug bug;

  void operator()() const {
    Shared& shared = shared_as<Shared>();
    const int shift = bug == Bug::read_past_the_end       ? 4
                      : bug == Bug::read_before_the_start ? -4
                      : bug == Bug::misaligned_read       ? 1
                                                          : 0;
    start_copy(shared.staged + 4 * thread_index(), x + 4 * thread_index() + shift, true);
    if (bug != Bug::copy_not_awaited) await_copies();
    if (bug == Bug::shuffle_in_a_branch && lane_index() < 5) shuffle(0, 0);
    if (bug != Bug::missing_barrier && (bug != Bug::barrier_in_a_branch || thread_index() < kWarp))
      __syncthreads();
    for (int i = thread_index(); i < kElements; i += kThreads)
      at(y, i) = shared.staged[kElements - 1 - i];
  }
};

class PlantedKernelBug : public Simulated {
 protected:
  /// "right", "wrong", or the fault.
  std::string outcome_of(Bug bug, const float* input,
                         size_t shared_bytes = sizeof(Reverse::Shared)) {
    std::string fault = fault_of([&] {
      run(Reverse{input, y.data_as<float>(), bug}, 1, shared_bytes);
    });
    if (fault != "(no fault)") return fault;
    std::vector<double> values = y.to_doubles();
    std::ranges::reverse(values);
    return values == x.to_doubles() ? "right" : "wrong";
  }
  std::string outcome_of(Bug bug) { return outcome_of(bug, x.data_as<float>()); }

  Tensor x = on_gpu(counting({kElements}));
  Tensor y = on_gpu(counting({kElements}));
};

TEST_F(PlantedKernelBug, NoneIsRight) { EXPECT_EQ(outcome_of(Bug::none), "right"); }

TEST_F(PlantedKernelBug, AMissingBarrierOrWaitGivesAWrongResultInEveryOrder) {
  for (int order = 0; order < 3; ++order) EXPECT_EQ(outcome_of(Bug::missing_barrier), "wrong");
  EXPECT_EQ(outcome_of(Bug::copy_not_awaited), "wrong");
}

TEST_F(PlantedKernelBug, DivergenceFaults) {
  EXPECT_THAT(outcome_of(Bug::barrier_in_a_branch), HasSubstr("the rest waits at a barrier"));
  EXPECT_THAT(outcome_of(Bug::shuffle_in_a_branch), HasSubstr("wait for different things"));
}

TEST_F(PlantedKernelBug, ABadReadFaults) {
  EXPECT_THAT(outcome_of(Bug::read_past_the_end),
              HasSubstr("16 bytes at 1024 of an allocation of 1024, in thread 63 of block 0"));
  EXPECT_THAT(outcome_of(Bug::read_before_the_start), HasSubstr("16 bytes at -16 of"));
  EXPECT_THAT(outcome_of(Bug::misaligned_read), HasSubstr("misaligned"));
  const float* freed = on_gpu(counting({kElements})).data_as<float>();
  EXPECT_THAT(outcome_of(Bug::none, freed), HasSubstr("after it was freed"));
}

TEST_F(PlantedKernelBug, AHostPointerFaults) {
  const Tensor on_host = counting({kElements});
  EXPECT_THAT(outcome_of(Bug::none, on_host.data_as<float>()), HasSubstr("a host pointer"));
  // One that the arguments do not show, as in a table on the GPU.
  EXPECT_THAT(fault_of([&] { at(on_host.data_as<float>()); }), HasSubstr("a host pointer"));
  EXPECT_THAT(fault_of([&] { gpu.upload(x.data(), y.data(), 4); }), HasSubstr("for the host's"));
}

TEST_F(PlantedKernelBug, TheHostCannotReadTheGpusMemory) {
  EXPECT_DEATH(static_cast<void>(*x.data_as<volatile float>()), "");
}

TEST_F(PlantedKernelBug, SharedMemoryHasLimits) {
  EXPECT_EQ(outcome_of(Bug::none, x.data_as<float>(), simt::kMostSharedBytes), "right");
  EXPECT_THAT(outcome_of(Bug::none, x.data_as<float>(), simt::kMostSharedBytes + 1),
              HasSubstr("too much shared memory"));
  EXPECT_THAT(outcome_of(Bug::none, x.data_as<float>(), 16), HasSubstr("too little shared memory"));
}

template <size_t kBytes>
struct Idle {
  char bytes[kBytes];
  void operator()() const {}
};

TEST_F(PlantedKernelBug, LaunchesHaveLimits) {
  const auto fault_at = [&](driver::Grid grid, auto argument) {
    return fault_of([&] { start_kernel(grid, argument); });
  };
  EXPECT_EQ(fault_at({1, 1024, driver::kDefaultSharedBytes}, Idle<4096>{}), "(no fault)");
  EXPECT_THAT(fault_at({1, 32, driver::kDefaultSharedBytes + 1}, Idle<1>{}),
              HasSubstr("too much shared memory"));
  EXPECT_THAT(fault_at({1, 1056, 0}, Idle<1>{}), HasSubstr("a block of 1056 threads"));
  EXPECT_THAT(fault_at({0, 32, 0}, Idle<1>{}), HasSubstr("a grid of 0 blocks"));
  EXPECT_THAT(fault_at({1, 32, 0}, Idle<4097>{}), HasSubstr("4097 bytes of arguments"));
}

TEST_F(PlantedKernelBug, AFaultLastsAsOnAGpu) {
  run(Reverse{x.data_as<float>(), y.data_as<float>(), Bug::read_past_the_end}, 1);
  EXPECT_THROW(gpu.synchronize(), DeviceFault);
  EXPECT_THROW(gpu.fill(y.data(), 0, 4), DeviceFault);
}

TEST_F(PlantedKernelBug, ACapturedGraphRunsOnlyWhenItIsReplayed) {
  const auto replay = gpu.capture([&] { gpu.fill(y.data(), 0, y.bytes()); });
  EXPECT_EQ(y.to_doubles(), x.to_doubles());
  replay();
  EXPECT_THAT(y.to_doubles(), testing::Each(0));
  EXPECT_THAT(fault_of([&] { gpu.capture([&] { y.to_doubles(); }); }),
              HasSubstr("while a graph is captured"));
}

}  // namespace
}  // namespace jagbench::cuda
