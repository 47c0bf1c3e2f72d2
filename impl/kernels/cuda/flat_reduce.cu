// Reductions of all of an item's elements: `l2_norm`, and the others where a row is one element.
#include "impl/kernels/cuda/fold.cuh"
#include "impl/kernels/cuda/states.cuh"

namespace jagbench::cuda {
namespace {

template <class T>
struct MarkedPack {
  Pack<T> pack;
  /// A byte for each element, which is 1 if it is real.
  std::conditional_t<kPackOf<T> == 8, uint64_t, uint32_t> marks;
};

/// An item as a few elements up to an aligned address, then whole packs, then a few more.
template <class T>
struct Elements {
  static constexpr int kPack = kPackOf<T>;
  using Marks = decltype(MarkedPack<T>::marks);

  const T* data;
  const uint8_t* mask;
  double inverse_width;
  int64_t count;
  int head;
  int64_t packs;

  JAGBENCH_DEVICE Elements(const Rows& rows, int64_t segment, double inverse)
      : data(rows.data<const T>(segment)),
        mask(rows.mask_of(segment)),
        inverse_width(inverse),
        count(rows.rows(segment) * rows.row_bytes / int64_t{sizeof(T)}),
        head(static_cast<int>(
            least<int64_t>(-reinterpret_cast<uintptr_t>(data) % kPackBytes / sizeof(T), count))),
        packs((count - head) / kPack) {}

  /// In double, which is exact here. Dividing integers takes a call, and that would spill
  /// registers.
  JAGBENCH_DEVICE int64_t row_of(int64_t index) const {
    return static_cast<int64_t>((static_cast<double>(index) + 0.5) * inverse_width);
  }

  /// Whether a pack's marks can be read as they lie. A mask and its tensor both begin aligned, so
  /// they are then aligned too.
  JAGBENCH_DEVICE bool is_whole() const { return mask == nullptr || inverse_width == 1; }

  template <class Whole>
  JAGBENCH_DEVICE MarkedPack<T> load(Whole /*whole*/, int64_t unit) const {
    constexpr Marks kAllReal = Marks(-1) / 255;
    const int64_t first = head + unit * kPack;
    const Pack<T> pack = load_whole(data + first);
    if (Whole::value)
      return {pack, mask != nullptr ? at(reinterpret_cast<const Marks*>(mask + first)) : kAllReal};
    Marks marks = 0;
#pragma unroll 1
    for (int i = 0; i < kPack; ++i) marks |= Marks{at(mask, row_of(first + i))} << (8 * i);
    return {pack, marks};
  }

  /// Calls `use(element)` on this worker's share of the real ones that are in no whole pack.
  template <class Use>
  JAGBENCH_DEVICE void for_each_loose(const Work& work, Use use) const {
    const auto loose = static_cast<int>(count - packs * kPack);
#pragma unroll 1
    for (int i = work.rank(); i < loose; i += work.team_size) {
      const int64_t index = i < head ? i : i + packs * kPack;
      if (mask == nullptr || is_real(mask, row_of(index))) use(load_one(data, index));
    }
  }
};

/// On x.
template <class T, template <int> class Kept>
struct Reduce {
  static constexpr bool kRevisits = false;
  using State = Kept<1>;

  T* y;
  double inverse_width;
  Divisor divisor;
  /// Then it takes the root of the sum of squares.
  bool is_norm;

  JAGBENCH_DEVICE void operator()(const Batch<1>& batch, const Work& work) const {
    const Piece& piece = work.piece;
    const Elements<T> elements(batch[0], piece.segment, inverse_width);
    State total = State::empty();
    const auto add = [&](float x) { total = State::merge(total, {{is_norm ? x * x : x}, 1}); };
    for_each_unit(elements, piece.begin + work.rank(), least(piece.end, elements.packs),
                  work.team_size, [&](int64_t /*unit*/, const MarkedPack<T>& loaded) {
                    const auto x = widen(loaded.pack);
                    each<kPackOf<T>>([&](int i) {
                      if ((loaded.marks >> (8 * i) & 1) != 0) add(x[i]);
                    });
                  });
    if (work.active && piece.begin == 0) elements.for_each_loose(work, add);
    total = work.combine(total);
    if ((work.is_split() && !merge_pieces(work, total)) || !work.leads()) return;
    const float result = total.values[0] / divisor_for(divisor, total.rows);
    store_one(is_norm ? sqrtf(result) : result, y, batch.item(piece.segment));
  }
};

}  // namespace

KernelPtr reduce_flat(const KernelSetup& setup) {
  return with_float_type(setup.problem.dtype(), [&]<class T>(T /*type*/) {
    const std::string& name = setup.problem.op->name;
    const int64_t width = width_of(setup, "x");
    const auto make = [&]<class Job>(Job job) {
      job = {data_of<T>(setup, "y"), 1 / static_cast<double>(width), divisor_of(name),
             name == "l2_norm"};
      return along_items(setup, job, {width, kPackOf<T>, true}, "x");
    };
    return name == "max" ? make(Reduce<T, Maxima>{}) : make(Reduce<T, Sums>{});
  });
}

OpKernels l2_norm_kernels() { return {{"l2_norm"}, reduce_flat}; }

}  // namespace jagbench::cuda
