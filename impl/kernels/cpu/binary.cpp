#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/schedule.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/binary.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

constexpr double kElementNs = 0.1;

template <class T>
class BinaryKernel final : public Kernel {
 public:
  BinaryKernel(const KernelSetup& setup, Arithmetic arithmetic)
      : add_(arithmetic == Arithmetic::add),
        other_role_(setup.problem.input("other").role),
        x_(setup.ragged("x")),
        ragged_other_(other_role_ == Role::ragged ? setup.ragged("other") : 0),
        y_(setup.ragged("y")),
        dense_other_(setup.dense<const T>("other")),
        width_(setup.problem.input("x").shape[0]),
        threads_(setup.threads) {}

  void launch(const Launch& launch) override {
    other_role_ == Role::ragged ? elementwise(launch) : broadcast(launch);
  }

 private:
  HWY_INLINE void combine(const T* x, const T* other, T* y, int64_t count) const {
    const auto each = [=](const auto& operation) HWY_ATTR {
      for_each_vector<T>(count, [=](int64_t i, auto span) HWY_ATTR {
        store(operation(load(x + i, span), load(other + i, span)), y + i, span);
      });
    };
    if (add_) return each([](Vec<T> a, Vec<T> b) HWY_ATTR { return hn::Add(a, b); });
    each([](Vec<T> a, Vec<T> b) HWY_ATTR { return hn::Mul(a, b); });
  }

  void elementwise(const Launch& launch) const {
    const Segments x = launch.operands[x_].merged();
    const Segments other = launch.operands[ragged_other_].merged();
    const Segments y = launch.operands[y_].merged();
    Schedule(x, {.unit_ns = kElementNs, .units_per_row = width_}, threads_)
        .run([&](int /*part*/, const Piece& piece) HWY_ATTR {
          combine(x.data<const T>(piece.segment) + piece.begin,
                  other.data<const T>(piece.segment) + piece.begin,
                  y.data<T>(piece.segment) + piece.begin, piece.size());
        });
  }

  void broadcast(const Launch& launch) const {
    const Segments& x = launch.operands[x_];
    const Segments& y = launch.operands[y_];
    const int64_t item_stride = other_role_ == Role::per_item ? width_ : 0;
    Schedule(x, {.unit_ns = 1 + kElementNs * static_cast<double>(width_)}, threads_)
        .run([&](int /*part*/, const Piece& piece) HWY_ATTR {
          const T* other = dense_other_ + launch.item(piece.segment) * item_stride;
          const T* from = x.data<const T>(piece.segment);
          T* to = y.data<T>(piece.segment);
          for (int64_t row = piece.begin; row < piece.end; ++row) {
            combine(from + row * width_, other, to + row * width_, width_);
          }
        });
  }

  bool add_;
  Role other_role_;
  size_t x_;
  size_t ragged_other_;
  size_t y_;
  const T* dense_other_;
  int64_t width_;
  Threads threads_;
};

std::unique_ptr<Kernel> make_binary(const KernelSetup& setup, Arithmetic arithmetic) {
  return make_for_dtype<BinaryKernel>(setup, arithmetic);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_binary);

std::unique_ptr<Kernel> binary(const KernelSetup& setup, Arithmetic arithmetic) {
  return HWY_DYNAMIC_DISPATCH(make_binary)(setup, arithmetic);
}

}  // namespace jagbench::cpu
#endif
