#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace jagbench {

/// 64-bit FNV-1a. Cell ids and seeds are made with it, so it must never change. `hash` may be that
/// of the text before.
constexpr uint64_t stable_hash(std::string_view text, uint64_t hash = 0xcbf29ce484222325) {
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

/// SplitMix64. <random>'s distributions and shuffle differ between standard libraries, and a seed
/// must give the same inputs everywhere.
class Random {
 public:
  /// Streams of one seed with different purposes are unrelated.
  Random(uint64_t seed, std::string_view purpose) : state_(mix(seed) ^ stable_hash(purpose)) {}

  uint64_t next() { return mix(state_ += 0x9e3779b97f4a7c15); }
  /// In [0, 1).
  double uniform() { return static_cast<double>(static_cast<int64_t>(next() >> 11)) * 0x1p-53; }
  /// In [0, limit).
  int64_t below(int64_t limit) {
    return static_cast<int64_t>(next() % static_cast<uint64_t>(limit));
  }

  template <class T>
  void shuffle(std::vector<T>& items) {
    for (int64_t left = std::ssize(items); left > 1; --left) {
      std::swap(items[static_cast<size_t>(left - 1)], items[static_cast<size_t>(below(left))]);
    }
  }

 private:
  static constexpr uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  uint64_t state_;
};

}  // namespace jagbench
