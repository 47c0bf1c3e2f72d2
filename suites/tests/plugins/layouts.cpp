// A backend in each layout, which also holds the harness to the contract in abi.h.
#include <jagbench/plugin.h>

#include <algorithm>
#include <cstring>

using jagbench::plugin::Call;
using jagbench::plugin::data;

namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// Of dims from `first` on.
int64_t product(const DLTensor& tensor, int first) {
  int64_t elements = 1;
  for (int dim = first; dim < tensor.ndim; ++dim) elements *= tensor.shape[dim];
  return elements;
}

float* promised(const DLTensor& tensor) {
  require(reinterpret_cast<uintptr_t>(tensor.data) % 16 == 0, "unaligned");
  for (int dim = 0; product(tensor, 0) > 0 && dim < tensor.ndim; ++dim)
    require(tensor.strides[dim] == product(tensor, dim + 1), "not contiguous");
  return data<float>(tensor);
}

template <int kChosen>
struct Moves {
  static constexpr const char* kName = kChosen == JAGBENCH_PACKED   ? "in-packed"
                                       : kChosen == JAGBENCH_PADDED ? "in-padded"
                                                                    : "in-list";
  static constexpr const char* kSummary = "relu, add, cat and to_padded";
  static constexpr int kLayout = kChosen;

  static std::string why_unsupported(const Call& call) {
    require(call.inputs[0].values.data == nullptr, "data before the plan");
    const bool known = call.is("relu") || call.is("add") || call.is("cat") || call.is("to_padded");
    if (!known || !call.on_cpu() || !call.has_dtype(kDLFloat, 32)) return "not one of its calls";
    return call.is("to_padded") && call.output("y").values.ndim != 3 ? "no images" : "";
  }

  static int64_t workspace_bytes(const Call& /*call*/) { return 1000; }

  explicit Moves(const Call& call) { std::memset(call.workspace, 7, 1000); }

  static int64_t width(const JagbenchOperand& operand) {
    return product(operand.values, kChosen == JAGBENCH_PADDED ? 2 : 1);
  }
  static int64_t size(const JagbenchOperand& operand, int64_t item) {
    return (operand.offsets[item + 1] - operand.offsets[item]) * width(operand);
  }
  static float* start(const JagbenchOperand& operand, int64_t item) {
    if (kChosen == JAGBENCH_LIST) return promised(operand.items[item]);
    const int64_t row =
        kChosen == JAGBENCH_PACKED ? operand.offsets[item] : item * operand.values.shape[1];
    return promised(operand.values) + row * width(operand);
  }

  static void run(const Call& call) {
    require(static_cast<char*>(call.workspace)[999] == 7, "the workspace was not kept");
    if (call.is("cat")) return cat(call);
    if (call.is("to_padded")) return to_padded(call);
    const JagbenchOperand& x = call.input("x");
    for (int64_t item = 0; item < x.count; ++item) {
      const float* from = start(x, item);
      float* to = start(call.output("y"), item);
      for (int64_t i = 0; i < size(x, item); ++i)
        to[i] = call.is("add") ? from[i] + other(call, item, i) : from[i] < 0 ? 0 : from[i];
    }
  }

  static float other(const Call& call, int64_t item, int64_t i) {
    const JagbenchOperand& operand = call.input("other");
    if (operand.offsets != nullptr) return start(operand, item)[i];
    const int64_t dim = width(call.input("x"));
    return promised(operand.values)[(operand.values.ndim == 3 ? item * dim : 0) + i % dim];
  }

  static void cat(const Call& call) {
    const bool along_batch = call.param("dim").strings[0] == std::string_view("batch");
    const JagbenchOperand& x = call.input("x");
    const JagbenchOperand& second = call.input("other");
    const JagbenchOperand& y = call.output("y");
    for (int64_t i = 0; i < x.count; ++i) std::copy_n(start(x, i), size(x, i), start(y, i));
    for (int64_t i = 0; i < second.count; ++i) {
      std::copy_n(start(second, i), size(second, i),
                  along_batch ? start(y, x.count + i) : start(y, i) + size(x, i));
    }
  }

  static void to_padded(const Call& call) {
    const JagbenchOperand& x = call.input("x");
    const DLTensor& y = call.output("y").values;
    std::fill_n(promised(y), product(y, 0), static_cast<float>(call.param("value").numbers[0]));
    for (int64_t i = 0; i < x.count; ++i)
      std::copy_n(start(x, i), size(x, i), promised(y) + i * product(y, 1));
  }
};

}  // namespace

JAGBENCH_PLUGIN(Moves<JAGBENCH_PACKED>, Moves<JAGBENCH_PADDED>, Moves<JAGBENCH_LIST>)
