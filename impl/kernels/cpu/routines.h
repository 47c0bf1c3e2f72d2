#pragma once

#include <type_traits>

namespace jagbench::cpu {

/// A table of vector routines in both types that arithmetic is done in. A kernel that is mostly
/// bookkeeping is compiled once, and calls such a table for the instruction set in use.
template <template <class> class Table>
struct Routines {
  Table<float> single;
  Table<double> wide;

  template <class A>
  Table<A> of() const {
    if constexpr (std::is_same_v<A, float>) {
      return single;
    } else {
      return wide;
    }
  }
};

}  // namespace jagbench::cpu
