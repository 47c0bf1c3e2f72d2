#pragma once

#include <cstddef>
#include <cstdint>

// The members of the op families that share a kernel on every device.
namespace jagbench {

enum class Function : uint8_t { relu, gelu, silu, sin, cos, exp };
enum class Arithmetic : uint8_t { add, mul };
enum class Reduction : uint8_t { sum, mean, max, var, sentence_embedding };

/// The most functions that `chain` takes on a GPU: three bits each of one argument.
inline constexpr size_t kLongestChainOnGpu = 21;

}  // namespace jagbench
