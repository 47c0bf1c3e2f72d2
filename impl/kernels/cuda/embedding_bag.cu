#include "impl/kernels/cuda/fold.cuh"
#include "impl/kernels/cuda/states.cuh"

namespace jagbench::cuda {
namespace {

template <class T>
struct TableCursor {
  Columns<T> columns;
  const int64_t* indices;
  const T* table;
  int64_t table_rows;

  JAGBENCH_DEVICE bool is_whole() const { return columns.are_whole_in(table); }

  /// The padding index is outside the table. It reads row 0 in its place, from the cache, so that
  /// no load waits behind a branch.
  template <class Whole>
  JAGBENCH_DEVICE LoadedRow<T, 1> load(Whole whole, int64_t row) const {
    const int64_t index = at(indices, row);
    const bool real = index >= 0 && index < table_rows;
    return {{{columns.load(table, real ? index : 0, whole)}}, real};
  }
};

/// On indices.
template <class T, template <int> class Kept>
struct Bag {
  static constexpr bool kRevisits = false;
  using State = Kept<kPackOf<T>>;

  const T* table;
  T* y;
  int64_t table_rows;
  int64_t width;
  bool mean;

  JAGBENCH_DEVICE TableCursor<T> open(const Batch<1>& batch, const Work& work) const {
    return {{work, width}, batch[0].data<const int64_t>(work.piece.segment), table, table_rows};
  }
  JAGBENCH_DEVICE void add(State& state, const LoadedRow<T, 1>& row) const {
    if (row.is_real()) state = State::merge(state, {row.packs[0], 1});
  }
  JAGBENCH_DEVICE void finish(const Batch<1>& batch, const Work& work, State total) const {
    if (!work.leads()) return;
    if (mean) each<kPackOf<T>>([&](int i) { total.values[i] /= total.rows; });
    if (total.rows == 0) total.values = {};
    Columns<T>(work, width).store(total.values, y, batch.item(work.piece.segment));
  }
};

}  // namespace

KernelPtr embedding_bag(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) {
    const Dims& table = setup.operand("table").shape;
    const auto& mode = setup.problem.param<std::string>("mode");
    const auto make = [&]<class Op>(Op op) {
      op = {data_of<T>(setup, "table"), data_of<T>(setup, "y"), table[0], table[1], mode == "mean"};
      return along_items(setup, Fold<Op>{op}, {table[1], kPackOf<T>}, "indices");
    };
    return mode == "max" ? make(Bag<T, Maxima>{}) : make(Bag<T, Sums>{});
  });
}

OpKernels embedding_bag_kernels() { return {{"embedding_bag"}, embedding_bag}; }

}  // namespace jagbench::cuda
