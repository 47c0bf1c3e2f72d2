#include "impl/kernels/cuda/column_sums.h"
#include "impl/kernels/cuda/fold.cuh"
#include "impl/kernels/cuda/stages.h"

namespace jagbench::cuda {
namespace {

template <int kCount>
struct TwoSums {
  Floats<kCount> plain;
  Floats<kCount> weighted;

  static JAGBENCH_DEVICE TwoSums empty() { return {}; }
  static JAGBENCH_DEVICE TwoSums merge(TwoSums a, const TwoSums& b) {
    each<kCount>([&](int i) {
      a.plain[i] += b.plain[i];
      a.weighted[i] += b.weighted[i];
    });
    return a;
  }
};

template <class T>
struct Terms {
  Packs<T, 2> packs;
  RowScale scale;
  uint32_t mark;
};

/// Operand 0 is only the schedule: the items, or one segment of all their rows. Then come grad_y
/// and x.
template <class T>
struct SumColumns {
  static constexpr bool kRevisits = false;
  static constexpr int kPack = kPackOf<T>;
  using State = TwoSums<kPack>;

  T* plain;
  T* weighted;
  const RowScale* scales;
  float* running;
  int64_t width;
  bool per_item;
  bool is_first;
  bool is_last;
  bool is_whole;

  struct Cursor {
    const SumColumns& op;
    const Batch<3>& batch;
    Columns<T> columns;
    int64_t segment;

    JAGBENCH_DEVICE bool is_whole() const { return op.is_whole; }

    template <class Whole>
    JAGBENCH_DEVICE Terms<T> load(Whole whole, int64_t row) const {
      const Place place = op.per_item ? Place{segment, row} : batch[1].place_of(row);
      Terms<T> terms{{}, {0, 1}, mark_of(batch[1].mask_of(place.segment), place.row)};
      terms.packs.packs[0] = columns.load(batch[1].template data<const T>(place), 0, whole);
      if (op.weighted != nullptr)
        terms.packs.packs[1] = columns.load(batch[2].template data<const T>(place), 0, whole);
      if (op.scales != nullptr) terms.scale = at(op.scales, row);
      return terms;
    }
  };

  JAGBENCH_DEVICE Cursor open(const Batch<3>& batch, const Work& work) const {
    return {*this, batch, {work, width}, work.piece.segment};
  }

  JAGBENCH_DEVICE void add(State& state, const Terms<T>& terms) const {
    if (terms.mark == 0) return;
    const Floats<kPack> grad_y = terms.packs[0];
    const Floats<kPack> x = terms.packs[1];
    each<kPack>([&](int i) {
      state.plain[i] += grad_y[i];
      state.weighted[i] += grad_y[i] * ((x[i] - terms.scale.mean) * terms.scale.inverse_deviation);
    });
  }

  JAGBENCH_DEVICE void finish(const Batch<3>& batch, const Work& work, State total) const {
    const Columns<T> columns(work, width);
    if (!work.leads() || columns.count == 0) return;
    State* so_far = reinterpret_cast<State*>(running);
    if (!is_first) total = State::merge(at(so_far, work.pack()), total);
    if (!is_last) at(so_far, work.pack()) = total;
    const int64_t row = per_item ? batch.item(work.piece.segment) : 0;
    if (is_last && plain != nullptr) columns.store(total.plain, plain, row);
    if (is_last && weighted != nullptr) columns.store(total.weighted, weighted, row);
  }
};

int pack_of(DType dtype) { return static_cast<int>(kPackBytes / size_of(dtype)); }

}  // namespace

ColumnSums::ColumnSums(const KernelSetup& setup, int64_t width, Tensor plain, Tensor weighted,
                       bool per_item)
    : dtype_(setup.problem.dtype()),
      width_(width),
      segments_(setup.one_launch() ? setup.largest_launch.segments : setup.problem.batch()),
      per_item_(per_item),
      plain_(std::move(plain)),
      weighted_(std::move(weighted)),
      running_(workspace(setup, {2, round_up(width, pack_of(dtype_))}, DType::f32)),
      tiler_(setup, {width, pack_of(dtype_)}, 2 * sizeof(float) * pack_of(dtype_),
             per_item ? setup.problem.lengths.longest() : setup.largest_launch.rows) {}

void ColumnSums::add(const Launch& launch, const Segments& grad_y, const Segments& x,
                     const RowScale* scales) {
  if (grad_y.count == 0) return;
  const bool is_first = per_item_ || segments_done_ == 0;
  segments_done_ += grad_y.count;
  const auto terms = per_item_ ? std::array{grad_y, x} : merged(std::array{grad_y, x});
  const Segments schedule =
      per_item_ ? rows_like(grad_y, nullptr, 0) : flat_rows(nullptr, grad_y.total_rows(), 0);
  with_float_type(dtype_, [&]<class T>(T /*type*/) {
    const SumColumns<T> op{plain_.data_as<T>(),
                           weighted_.data_as<T>(),
                           scales,
                           running_.data_as<float>(),
                           width_,
                           per_item_,
                           is_first,
                           per_item_ || segments_done_ == segments_,
                           has_whole_packs(grad_y) && has_whole_packs(x)};
    run_over_pieces(Fold<SumColumns<T>>{op}, tiler_, launch,
                    std::array{schedule, terms[0], terms[1]});
  });
}

void ColumnSums::finish() {
  segments_done_ = 0;
  if (segments_ > 0) return;
  set_to_zero(plain_);
  set_to_zero(weighted_);
}

}  // namespace jagbench::cuda
