#include "impl/kernels/cuda/launch.cuh"
#include "impl/kernels/cuda/word_table.h"

namespace jagbench::cuda {
namespace {

struct WriteWords {
  static constexpr int kThreads = 128;
  static constexpr int kResident = 1;
  static constexpr size_t kCapacity = 504;

  int64_t* to;
  int count;
  int64_t words[kCapacity];

  JAGBENCH_DEVICE void operator()() const {
    for (int i = thread_index(); i < count; i += kThreads) at(to, i) = words[i];
  }
};

}  // namespace

WordTable::WordTable(const KernelSetup& setup, int64_t capacity)
    : on_gpu_(workspace(setup, {capacity}, DType::i64)) {
  last_.reserve(static_cast<size_t>(capacity));
}

const int64_t* WordTable::write(std::span<const int64_t> words, bool may_keep) {
  auto* table = on_gpu_.data_as<int64_t>();
  if (may_keep && std::equal(words.begin(), words.end(), last_.begin(), last_.end())) return table;
  last_.assign(words.begin(), words.end());
  for (size_t done = 0; done < words.size(); done += WriteWords::kCapacity) {
    const size_t count = std::min(size_t{WriteWords::kCapacity}, words.size() - done);
    WriteWords body{table + done, static_cast<int>(count), {}};
    std::copy_n(words.data() + done, count, body.words);
    run(body, 1);
  }
  return table;
}

}  // namespace jagbench::cuda
