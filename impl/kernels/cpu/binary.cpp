#include "impl/core/half.h"
#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/item_pass.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/lookahead.h"
#include "impl/ops/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/binary.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

constexpr double kElementNs = 0.1;

using Names = std::vector<const char*>;

template <class A>
HWY_INLINE void combine(Arithmetic arithmetic, const A* a, const A* b, A* result, int64_t count) {
  using V = Vec<A>;
  const auto each = [=](const auto& map) HWY_ATTR {
    for_each_vector<A>(count, [=](int64_t i, auto span) HWY_ATTR {
      fetch_ahead(kLanes<A>, a + i, b + i, result + i);
      store(map(load(a + i, span), load(b + i, span)), result + i, span);
    });
  };
  if (arithmetic == Arithmetic::add)
    return each([](V left, V right) HWY_ATTR { return hn::Add(left, right); });
  each([](V left, V right) HWY_ATTR { return hn::Mul(left, right); });
}

template <class A>
[[gnu::flatten]] HWY_NOINLINE void combine_streaming(Arithmetic arithmetic, const A* a, const A* b,
                                                     A* result, int64_t count) {
  if (arithmetic == Arithmetic::add)
    return stream_values(count, result, [=](int64_t i, auto span) HWY_ATTR {
      return hn::Add(load(a + i, span), load(b + i, span));
    });
  stream_values(count, result, [=](int64_t i, auto span) HWY_ATTR {
    return hn::Mul(load(a + i, span), load(b + i, span));
  });
}

/// `combine` on bf16 where it lies. A word holds two elements, so nothing crosses lanes.
template <class Map>
HWY_INLINE void map_bf16(const BFloat16* a, const BFloat16* b, BFloat16* result, int64_t count,
                         Stores stores, const Map& map) {
  using Words = Vec<uint32_t>;
  const Tag<uint32_t> words;
  const Words high = hn::Set(words, 0xffff0000);
  // A NaN that comes of two bf16 has no low bits, so this rounding leaves it a NaN.
  const auto rounded = [=](Words left, Words right) HWY_ATTR {
    return round_to_bf16(
        hn::BitCast(words, map(hn::BitCast(Tag<float>{}, left), hn::BitCast(Tag<float>{}, right))));
  };
  constexpr int64_t kStep = 2 * kLanes<uint32_t>;
  // A pair need not be aligned, and `load` and `store` allow that. So does memcpy, but for AVX2 GCC
  // sends it through the stack in halves, and the load that follows stalls.
  const auto step = [=](const BFloat16* from_a, const BFloat16* from_b) HWY_ATTR {
    const Words left = load(reinterpret_cast<const uint32_t*>(from_a));
    const Words right = load(reinterpret_cast<const uint32_t*>(from_b));
    return hn::Or(hn::ShiftRight<16>(rounded(hn::ShiftLeft<16>(left), hn::ShiftLeft<16>(right))),
                  hn::And(rounded(hn::And(left, high), hn::And(right, high)), high));
  };
  const auto store_cached = [=](int64_t i, int64_t end) HWY_ATTR {
    for (; i <= end - kStep; i += kStep) {
      fetch_ahead(kStep, a + i, b + i, result + i);
      store(step(a + i, b + i), reinterpret_cast<uint32_t*>(result + i));
    }
    if (i == end) return;
    BFloat16 last[2][kStep] = {};
    std::copy(a + i, a + end, last[0]);
    std::copy(b + i, b + end, last[1]);
    store(step(last[0], last[1]), reinterpret_cast<uint32_t*>(last[0]));
    std::copy_n(last[0], end - i, result + i);
  };
  if (stores != Stores::streaming) return store_cached(0, count);
  const auto [first, end] = whole_lines(result, count);
  store_cached(0, first);
  for (int64_t i = first; i < end; i += kStep)
    hn::Stream(step(a + i, b + i), words, reinterpret_cast<uint32_t*>(result + i));
  store_cached(end, count);
}

void combine_bf16(Arithmetic arithmetic, const BFloat16* a, const BFloat16* b, BFloat16* result,
                  int64_t count, Stores stores) {
  using V = Vec<float>;
  if (arithmetic == Arithmetic::add)
    return map_bf16(a, b, result, count, stores, [](V x, V y) HWY_ATTR { return hn::Add(x, y); });
  map_bf16(a, b, result, count, stores, [](V x, V y) HWY_ATTR { return hn::Mul(x, y); });
}

template <class A>
void combine_rows(Arithmetic arithmetic, const A* rows, const A* row, A* result, int64_t count,
                  int64_t width) {
  for (int64_t r = 0; r < count; ++r)
    combine(arithmetic, rows + r * width, row, result + r * width, width);
}

/// What both passes know of `other`.
template <class A>
struct Other {
  explicit Other(const KernelSetup& setup)
      : role(setup.problem.input("other").role),
        width(setup.problem.input("x").shape[0]),
        rows(setup, "other", width) {}

  bool ragged() const { return role == Role::ragged; }
  Needs needs() const {
    return ragged() ? Needs::elements : role == Role::shared ? Needs::rows : Needs::items;
  }
  Cost row_cost() const { return {.unit_ns = 1 + kElementNs * static_cast<double>(width)}; }
  const A* row_for(const Launch& launch, const Piece& piece, A* buffer) const {
    return rows.read(role == Role::per_item ? launch.item(piece.segment) : 0, buffer);
  }

  Role role;
  int64_t width;
  DenseRows<A> rows;
};

template <class A>
class BinaryKernel final : public Kernel {
 public:
  BinaryKernel(const KernelSetup& setup, Arithmetic arithmetic)
      : arithmetic_(arithmetic),
        other_(setup),
        is_plain_bf16_(setup.problem.dtype() == DType::bf16 && other_.ragged() && !setup.strided),
        stores_(stores_for(setup)),
        io_(setup, other_.ragged() ? Names{"x", "y", "other"} : Names{"x", "y"}, other_.needs()),
        buffers_(setup.allocator, other_.ragged() ? 0 : setup.threads.count, other_.width) {}

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const Schedule schedule =
        other_.ragged() ? io_.schedule_elements(kElementNs) : io_.schedule(other_.row_cost());
    schedule.run([&](int part, const Piece& piece) HWY_ATTR {
      if (is_plain_bf16_) {
        return combine_bf16(arithmetic_, bf16_of(kX, piece), bf16_of(kOther, piece),
                            bf16_of(kY, piece), piece.size() * io_.unit_width(), stores_);
      }
      if (A* y = io_.streamed_target(kY, piece); y != nullptr && other_.ragged()) {
        return combine_streaming(arithmetic_, io_.read(kX, part, piece),
                                 io_.read(kOther, part, piece), y, piece.size() * io_.unit_width());
      }
      const A* row = other_.ragged() ? nullptr : other_.row_for(launch, piece, buffers_[part]);
      io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR {
        const A* x = io_.read(kX, part, chunk);
        A* y = io_.target(kY, part, chunk);
        if (other_.ragged()) {
          combine(arithmetic_, x, io_.read(kOther, part, chunk), y,
                  chunk.size() * io_.unit_width());
        } else {
          combine_rows(arithmetic_, x, row, y, chunk.size(), other_.width);
        }
        io_.commit(kY, part, chunk, y);
      });
    });
  }

 private:
  enum : size_t { kX, kY, kOther };

  BFloat16* bf16_of(size_t port, const Piece& piece) const {
    return io_.segments(port).template data<BFloat16>(piece.segment) +
           piece.begin * io_.unit_width();
  }

  Arithmetic arithmetic_;
  Other<A> other_;
  /// There is so little arithmetic that a copy in floats would take most of the time.
  bool is_plain_bf16_;
  Stores stores_;
  RowIO<A> io_;
  Scratch<A> buffers_;
};

template <class A>
class BinaryBackwardKernel final : public Kernel {
 public:
  BinaryBackwardKernel(const KernelSetup& setup, Arithmetic arithmetic)
      : add_(arithmetic == Arithmetic::add),
        other_(setup),
        io_(setup,
            other_.ragged() ? Names{"grad_y", "grad_x", "x", "other", "grad_other"}
                            : Names{"grad_y", "grad_x", "x"},
            other_.needs()),
        pass_(setup, other_.ragged() ? 0 : other_.width, 1, 2),
        per_item_(setup, "grad_other", other_.width),
        shared_(setup, other_.role == Role::shared ? "grad_other" : "", other_.width) {}

  void begin() override { shared_.clear(); }
  void finish() override { shared_.write(); }

  void launch(const Launch& launch) override {
    io_.bind(launch);
    if (other_.ragged()) {
      return io_.schedule_elements(2 * kElementNs).run([&](int part, const Piece& piece) HWY_ATTR {
        io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR { elementwise(part, chunk); });
      });
    }
    pass_.run(
        io_.schedule(other_.row_cost()), false,
        [&](const Task& task) HWY_ATTR { broadcast(launch, task); },
        [&](const Task& task) HWY_ATTR {
          if (task.piece.begin > 0) return;
          A* total = pass_.summary(task);
          pass_.for_each_of_item(task, [&](const Task& next) HWY_ATTR {
            if (next.slot != task.slot)
              combine_into<SumFold>(total, pass_.summary(next), other_.width);
          });
          other_.role == Role::shared ? shared_.add(task.part, total)
                                      : per_item_.write(launch.item(task.piece.segment), total);
        });
  }

 private:
  enum : size_t { kGradY, kGradX, kX, kOther, kGradOther };

  void elementwise(int part, const Piece& whole_chunk) const {
    // In pieces that stay in L1, so that grad_y comes from memory once.
    const int64_t step = std::max<int64_t>(2048 / std::max<int64_t>(io_.unit_width(), 1), 32);
    for (Piece chunk = whole_chunk; chunk.begin < whole_chunk.end; chunk.begin += step) {
      chunk.end = std::min(chunk.begin + step, whole_chunk.end);
      const A* grad_y = io_.read(kGradY, part, chunk);
      for (const size_t gradient : {kGradX, kGradOther}) {
        A* product = io_.target(gradient, part, chunk);
        if (!add_)
          combine(Arithmetic::mul, grad_y, io_.read(gradient == kGradX ? kOther : kX, part, chunk),
                  product, chunk.size() * io_.unit_width());
        io_.commit(gradient, part, chunk, add_ ? grad_y : product);
      }
    }
  }

  /// Writes a piece of grad_x, and sums its part in grad_other.
  void broadcast(const Launch& launch, const Task& task) const {
    const A* row = other_.row_for(launch, task.piece, pass_.spare(task, 1));
    fold_piece<SumFold>(
        io_, task.piece, pass_.summary(task), pass_.spare(task),
        [&](const Piece& chunk, const FoldTarget<A>& into) HWY_ATTR {
          const A* grad_y = io_.read(kGradY, task.part, chunk);
          const Chunk<A> rows = chunk_of(io_, chunk, kGradY, grad_y);
          if (add_) {
            fold_chunk<SumFold>(rows, into, [=](int64_t i, int64_t /*column*/, auto span) HWY_ATTR {
              return load(grad_y + i, span);
            });
            return io_.commit(kGradX, task.part, chunk, grad_y);
          }
          const A* x = io_.read(kX, task.part, chunk);
          fold_chunk<SumFold>(rows, into, [=](int64_t i, int64_t /*column*/, auto span) HWY_ATTR {
            return hn::Mul(load(grad_y + i, span), load(x + i, span));
          });
          A* grad_x = io_.target(kGradX, task.part, chunk);
          combine_rows(Arithmetic::mul, grad_y, row, grad_x, chunk.size(), other_.width);
          io_.commit(kGradX, task.part, chunk, grad_x);
        });
  }

  bool add_;
  Other<A> other_;
  RowIO<A> io_;
  ItemPass<A> pass_;
  DenseRows<A> per_item_;
  BatchTotal shared_;
};

KernelPtr make_binary(const KernelSetup& setup, Arithmetic arithmetic) {
  return make_for_dtype<BinaryKernel>(setup, arithmetic);
}

KernelPtr make_binary_backward(const KernelSetup& setup, Arithmetic arithmetic) {
  return make_for_dtype<BinaryBackwardKernel>(setup, arithmetic);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_binary);

KernelPtr binary(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_binary)(setup, arithmetic_of(setup.problem));
}

HWY_EXPORT(make_binary_backward);

KernelPtr binary_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_binary_backward)(setup, arithmetic_of(setup.problem));
}

OpKernels binary_kernels() { return {{"add", "mul"}, binary, binary_backward}; }

}  // namespace jagbench::cpu
#endif
