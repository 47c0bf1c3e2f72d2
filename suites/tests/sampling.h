#pragma once

// `jagbench check` tries every case on every backend in every layout, which takes minutes on a slow
// machine. The tests take a sample of that, and JAGBENCH_SAMPLE_SEED chooses its layouts and
// backends. scripts/test sets it to the commit, so that in time every pairing is tried.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "harness/worker/check/case.h"
#include "impl/core/random.h"

namespace jagbench {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// Any text will do.
inline std::string sample_seed() {
  const char* seed = std::getenv("JAGBENCH_SAMPLE_SEED");
  return seed != nullptr ? seed : "0";
}

/// Ends the output of a failed run with the way to repeat it.
class SampleSeedNote : public testing::Environment {
  void TearDown() override {
    if (testing::UnitTest::GetInstance()->Failed())
      std::cout << "To try the same sample, set JAGBENCH_SAMPLE_SEED=" << sample_seed() << '\n';
  }
};
inline const auto* const kSampleSeedNote = testing::AddGlobalTestEnvironment(new SampleSeedNote);

/// True of about one name in `count`. It ignores the seed, since the tests assert how many cases
/// they ran, and an unlucky draw would fail them.
inline bool is_one_in(int64_t count, const std::string& name) {
  return Random(0, "sample " + name).below(count) == 0;
}

/// `count` of `all`, from a place that depends on the seed and on `name`. The next `turn` goes on
/// from there.
template <class Item>
std::vector<Item> taken_in_turn(const std::vector<Item>& all, size_t count, const std::string& name,
                                size_t turn = 0) {
  Random random(stable_hash(sample_seed()), name);
  const size_t first = static_cast<size_t>(random.below(std::ssize(all))) + turn * count;
  std::vector<Item> taken;
  for (size_t i = 0; i < std::min(count, all.size()); ++i)
    taken.push_back(all[(first + i) % all.size()]);
  return taken;
}

}  // namespace jagbench
