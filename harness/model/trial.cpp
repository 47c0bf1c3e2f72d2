#include "harness/model/trial.h"

#include <array>

#include "impl/core/random.h"

namespace jagbench {

std::vector<Trial> all_trials(const std::vector<Layout>& layouts, const std::vector<int>& threads,
                              Device device) {
  std::vector<Trial> trials;
  // One thread, the usual split in two, and more threads than most cases have items.
  const std::vector usual = is_gpu(device) ? std::vector{1, 2} : std::vector{1, 2, 7};
  for (const int count : threads.empty() ? usual : threads) {
    for (size_t index = 0; index < all_names<Layout>().size(); ++index) {
      const auto layout = static_cast<Layout>(index);
      if (layouts.empty() || std::ranges::count(layouts, layout) > 0)
        trials.push_back({layout, count, device});
    }
  }
  return trials;
}

std::vector<Trial> rotating_trials(const std::string& name, Device device) {
  if (is_gpu(device)) {
    constexpr std::array kLists{Layout::contiguous, Layout::strided, Layout::contiguous,
                                Layout::expanded};
    constexpr std::array kPacked{Layout::packed, Layout::holes, Layout::offset, Layout::transposed};
    Random random(0, name);
    const auto threads = static_cast<int>(1 + random.below(2));
    return {{kLists[random.next() % kLists.size()], threads, device},
            {kPacked[random.next() % kPacked.size()], 3 - threads, device}};
  }
  // Waking threads is most of a small trial's time, so most layouts get one.
  constexpr std::array kCounts{1, 2, 1, 7, 1, 2, 1};
  const uint64_t turn = stable_hash(name) % kCounts.size();
  std::vector<Trial> trials = all_trials();
  std::erase_if(trials, [&](const Trial& trial) {
    return trial.threads != kCounts[(static_cast<size_t>(trial.layout) + turn) % kCounts.size()];
  });
  return trials;
}

std::vector<Trial> trials_of(const GeneratedCase& generated, const std::vector<Layout>& layouts,
                             const std::vector<int>& threads) {
  const Device device = generated.input_spec.device;
  if (!generated.has_one_layout()) {
    return layouts.empty() && threads.empty() ? rotating_trials(generated.name, device)
                                              : all_trials(layouts, threads, device);
  }
  if (!layouts.empty() && std::ranges::count(layouts, Layout::packed) == 0) return {};
  // On a GPU, more than one would mean tiny tiles, and not those that real sizes get.
  const std::vector usual{is_gpu(device) ? 1 : 2};
  return all_trials({Layout::packed}, threads.empty() ? usual : threads, device);
}

}  // namespace jagbench
