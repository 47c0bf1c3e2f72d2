#include "impl/kernels/cpu/dense.h"
#include "impl/kernels/cpu/indices.h"
#include "impl/kernels/cpu/item_pass.h"
#include "impl/kernels/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/embedding_bag.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// What both passes take from the problem.
struct Bags {
  explicit Bags(const KernelSetup& setup)
      : indices(setup.ragged("indices")),
        entries(setup.problem.input("table").shape[0]),
        width(setup.problem.input("table").shape[1]),
        mean(setup.problem.param<std::string>("mode") == "mean"),
        max(setup.problem.param<std::string>("mode") == "max"),
        threads(setup.threads) {}

  /// Of a whole segment, the indices that are not padding.
  int64_t size_of_bag(const Segments& segments, int64_t segment) const {
    const Indices bag(segments, segment);
    int64_t size = 0;
    for (int64_t i = 0, rows = segments.rows(segment); i < rows; ++i)
      size += is_within(bag[i], entries) ? 1 : 0;
    return size;
  }
  /// Most of it is the wait for a row from anywhere in the table.
  double row_ns() const { return 4 + 0.1 * static_cast<double>(width); }

  size_t indices;
  int64_t entries;
  int64_t width;
  bool mean;
  bool max;
  Threads threads;
};

/// Rows that are gathered and folded at a time, while as many more are fetched.
constexpr int64_t kGathered = 8;

/// As in PyTorch's bags, each index is tested, and one that is padding is passed over.
template <class A>
class EmbeddingBagKernel final : public Kernel {
 public:
  explicit EmbeddingBagKernel(const KernelSetup& setup)
      : bags_(setup),
        table_(setup, "table", bags_.width),
        y_(setup, "y", bags_.width),
        pass_(setup, bags_.width, 1, 1),
        widened_(setup.allocator,
                 setup.problem.dtype() != kDTypeOf<A> ? bags_.threads.count * kGathered : 0,
                 bags_.width) {}

  void launch(const Launch& launch) override {
    const Segments& segments = launch.operands[bags_.indices];
    const Cost cost{
        .unit_ns = bags_.row_ns(), .segment_ns = 2 * bags_.row_ns(), .split_penalty = 2};
    pass_.run(
        Schedule(segments, cost, bags_.threads), false,
        [&](const Task& task)
            HWY_ATTR { bags_.max ? fold<MaxFold>(segments, task) : fold<SumFold>(segments, task); },
        [&](const Task& task) HWY_ATTR {
          if (task.piece.begin == 0)
            y_.write(launch.item(task.piece.segment), result(segments, task));
        });
  }

 private:
  using V = Vec<A>;

  template <class Fold>
  void fold(const Segments& segments, const Task& task) const {
    const Piece& piece = task.piece;
    A* result = pass_.summary(task);
    std::fill_n(result, bags_.width, static_cast<A>(Fold::kIdentity));
    const int64_t stretch = stretch_rows(piece.size());
    for (int64_t first = piece.begin; first < piece.end; first += stretch) {
      A* into = first == piece.begin ? result : pass_.spare(task);
      if (into != result) std::fill_n(into, bags_.width, static_cast<A>(Fold::kIdentity));
      fold_rows<Fold>(segments, task.part,
                      {piece.segment, first, std::min(first + stretch, piece.end), false}, into);
      if (into != result) combine_into<Fold>(result, into, bags_.width);
    }
  }

  template <class Fold>
  HWY_INLINE void fold_rows(const Segments& segments, int part, const Piece& rows, A* into) const {
    const Indices bag(segments, rows.segment);
    const int64_t entries = bags_.entries;
    for (int64_t row = rows.begin; row < rows.end;) {
      const A* gathered[kGathered];
      int64_t count = 0;
      for (; row < rows.end && count < kGathered; ++row) {
        if (!is_within(bag[row], entries)) continue;
        gathered[count] = table_.read(bag[row], widened_[part * kGathered + count]);
        ++count;
      }
      if (count == 0) return;
      fetch_from(segments, rows.segment, row);
      for_each_strip<A, 8>(bags_.width, [&](int64_t column, auto vectors, auto span) HWY_ATTR {
        V running[decltype(vectors)::value];
        for (int v = 0; v < vectors; ++v) running[v] = load(into + column + v * kLanes<A>);
        for (int64_t i = 0; i < count; ++i) {
          for (int v = 0; v < vectors; ++v)
            running[v] =
                Fold::combine(running[v], load(gathered[i] + column + v * kLanes<A>, span));
        }
        for (int v = 0; v < vectors; ++v) store(running[v], into + column + v * kLanes<A>);
      });
    }
  }

  /// Fetches the start of the table's rows that come next, in this bag or else the following one.
  HWY_INLINE void fetch_from(const Segments& segments, int64_t segment, int64_t first) const {
    if (first == segments.rows(segment)) {
      first = 0;
      if (++segment == segments.count) return;
    }
    const Indices bag(segments, segment);
    for (int64_t i = first; i < std::min(first + kGathered, segments.rows(segment)); ++i) {
      if (is_within(bag[i], bags_.entries)) table_.fetch(bag[i]);
    }
  }

  /// Of the bag whose first piece this is.
  const A* result(const Segments& segments, const Task& task) const {
    A* folded = pass_.summary(task);
    pass_.for_each_of_item(task, [&](const Task& next) HWY_ATTR {
      if (next.slot == task.slot) return;
      bags_.max ? combine_into<MaxFold>(folded, pass_.summary(next), bags_.width)
                : combine_into<SumFold>(folded, pass_.summary(next), bags_.width);
    });
    if (!bags_.mean && !bags_.max) return folded;
    const int64_t size = bags_.size_of_bag(segments, task.piece.segment);
    if (size == 0) std::fill_n(folded, bags_.width, 0);
    if (size == 0 || bags_.max) return folded;
    const V divisor = splat<A>(static_cast<double>(size));
    map_arrays(
        bags_.width, folded, [=](V sum) HWY_ATTR { return hn::Div(sum, divisor); }, folded);
    return folded;
  }

  Bags bags_;
  DenseRows<A> table_;
  DenseRows<A> y_;
  ItemPass<A> pass_;
  Scratch<A> widened_;
};

/// The gradient is dense, as the table is. Each thread goes through all the indices and adds to the
/// rows that are its own, so there are no atomics and the sums are the same each time.
template <class A>
class EmbeddingBagBackwardKernel final : public Kernel {
 public:
  explicit EmbeddingBagBackwardKernel(const KernelSetup& setup)
      : bags_(setup),
        grad_y_(setup, "grad_y", bags_.width),
        grad_table_(setup.dense("grad_table")),
        wide_sums_(setup.allocator, grad_table_.dtype() != kDTypeOf<A> ? 1 : 0,
                   grad_table_.elements()),
        sums_(grad_table_.dtype() != kDTypeOf<A> ? wide_sums_[0] : grad_table_.data_as<A>()),
        terms_(setup.allocator, bags_.threads.count, bags_.width) {}

  void begin() override {
    for_each_stretch([&](int64_t first, int64_t count) { std::fill_n(sums_ + first, count, 0); });
  }

  void launch(const Launch& launch) override {
    const Segments& segments = launch.operands[bags_.indices];
    const int parts =
        parts_for(bags_.threads, bags_.row_ns() * static_cast<double>(segments.total_rows()));
    for_each_part(bags_.threads, parts, [&](int part) HWY_ATTR {
      for (int64_t segment = 0; segment < segments.count; ++segment)
        scatter(launch, segment, part, parts);
    });
  }

  void finish() override {
    const DType dtype = grad_table_.dtype();
    if (dtype == kDTypeOf<A>) return;
    for_each_stretch([&](int64_t first, int64_t count) {
      narrow(sums_ + first, count, dtype, grad_table_.data() + first * size_of(dtype));
    });
  }

 private:
  using V = Vec<A>;

  /// Calls `visit(first, count)` for each thread's share of the gradient's elements.
  template <class Visit>
  void for_each_stretch(const Visit& visit) const {
    const int64_t all = grad_table_.elements();
    const int parts = parts_for(bags_.threads, 0.1 * static_cast<double>(all));
    for_each_part(bags_.threads, parts, [&](int part) {
      visit(all * part / parts, all * (part + 1) / parts - all * part / parts);
    });
  }

  void scatter(const Launch& launch, int64_t segment, int part, int parts) const {
    const Segments& segments = launch.operands[bags_.indices];
    const int64_t width = bags_.width;
    const int64_t rows = segments.rows(segment);
    if (rows == 0) return;
    const A* term = grad_y_.read(launch.item(segment), terms_[part]);
    if (bags_.mean) {
      const V size = splat<A>(static_cast<double>(bags_.size_of_bag(segments, segment)));
      map_arrays(
          width, terms_[part], [=](V whole) HWY_ATTR { return hn::Div(whole, size); }, term);
      term = terms_[part];
    }
    const Indices bag(segments, segment);
    for (int64_t i = 0; i < rows; ++i) {
      if (!is_within(bag[i], bags_.entries)) continue;
      // Rows are owned in runs, so that threads seldom write to one cache line.
      const auto run = static_cast<uint32_t>(bag[i] / kLineElements<A>);
      if (run % static_cast<uint32_t>(parts) == static_cast<uint32_t>(part))
        combine_into<SumFold>(sums_ + bag[i] * width, term, width);
    }
  }

  Bags bags_;
  DenseRows<A> grad_y_;
  Tensor grad_table_;
  Scratch<A> wide_sums_;
  A* sums_;
  Scratch<A> terms_;
};

KernelPtr make_embedding_bag(const KernelSetup& setup) {
  return make_for_dtype<EmbeddingBagKernel>(setup);
}

KernelPtr make_embedding_bag_backward(const KernelSetup& setup) {
  return make_for_dtype<EmbeddingBagBackwardKernel>(setup);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_embedding_bag);

KernelPtr embedding_bag(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_embedding_bag)(setup);
}

HWY_EXPORT(make_embedding_bag_backward);

KernelPtr embedding_bag_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_embedding_bag_backward)(setup);
}

OpKernels embedding_bag_kernels() {
  return {{"embedding_bag"}, embedding_bag, embedding_bag_backward};
}

}  // namespace jagbench::cpu
#endif
