#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "impl/ops/op.h"

// The members of the op families that share a kernel on every device.
namespace jagbench {

enum class Function : uint8_t { relu, gelu, silu, sin, cos, exp, gelu_tanh };
enum class Arithmetic : uint8_t { add, mul };
enum class Reduction : uint8_t { sum, mean, max, var, sentence_embedding };

/// What `chain`, or a pointwise op, applies in turn. Refuses an unknown name.
std::vector<Function> functions_of(const Problem& problem);
/// Which member of its family the problem's op is.
Arithmetic arithmetic_of(const Problem& problem);
Reduction reduction_of(const Problem& problem);

/// The most functions that `chain` takes on a GPU: three bits each of one argument.
inline constexpr size_t kLongestChainOnGpu = 21;

}  // namespace jagbench
