#pragma once

// `jagbench check` tries every case on every backend in every layout, which takes minutes on a slow
// machine. The tests take a fixed sample of that.

#include <string>
#include <vector>

#include "harness/worker/check/case.h"
#include "suites/cases/random.h"

namespace jagbench {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// True of about one name in `count`.
inline bool is_one_in(int64_t count, const std::string& name) {
  return Random(0, "sample " + name).below(count) == 0;
}

/// `count` of `all`, from a place that depends on `name`. The next `turn` goes on from there.
template <class Item>
std::vector<Item> taken_in_turn(const std::vector<Item>& all, size_t count, const std::string& name,
                                size_t turn = 0) {
  const size_t first = static_cast<size_t>(Random(0, name).below(std::ssize(all))) + turn * count;
  std::vector<Item> taken;
  for (size_t i = 0; i < std::min(count, all.size()); ++i)
    taken.push_back(all[(first + i) % all.size()]);
  return taken;
}

}  // namespace jagbench
