#include <cmath>

#include "impl/kernels/cpu/kernels.h"
#include "impl/kernels/cpu/stages.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/columns-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// One row is a chain of dependent sums, a root and a division. Several at once hide its latency.
constexpr int kTogether = 4;
constexpr int64_t kWidestShortRow = 63;

/// Calls `visit(first row, count)` for groups of rows; the count is a constant.
template <class Visit>
HWY_INLINE void for_each_group(int64_t rows, const Visit& visit) {
  int64_t row = 0;
  for (; row + kTogether <= rows; row += kTogether) visit(row, Count<kTogether>{});
  for (; row < rows; ++row) visit(row, Count<1>{});
}

template <class A>
HWY_INLINE Vec<A> mean_of_lanes(Vec<A> sums, int64_t width) {
  return hn::Set(Tag<A>{}, sum_of_lanes(sums) * (1 / static_cast<A>(width)));
}

template <class A>
HWY_INLINE Vec<A> reciprocal_deviation(Vec<A> squares, int64_t width, A eps) {
  return hn::Set(Tag<A>{}, 1 / std::sqrt(hn::GetLane(mean_of_lanes<A>(squares, width)) + eps));
}

/// The mean and the reciprocal deviation of kRows rows, in every lane.
template <class A, int kRows>
struct Moments {
  Vec<A> mean[kRows];
  Vec<A> scale[kRows];

  /// The variance is taken about the mean in a second pass, which survives a mean far above it.
  /// That pass would leave memory idle, so it calls `fetch(bytes that it has covered)` at each
  /// step.
  template <class Fetch>
  HWY_INLINE Moments(const A* x, const Affine<A>& affine, const Fetch& fetch) {
    const int64_t width = affine.width;
    for (int r = 0; r < kRows; ++r) mean[r] = scale[r] = splat<A>(0);
    if (affine.centres) {
      for_each_vector<A>(width, [&](int64_t i, auto span) HWY_ATTR {
        for (int r = 0; r < kRows; ++r) mean[r] = hn::Add(mean[r], load(x + r * width + i, span));
      });
      for (Vec<A>& lanes : mean) lanes = mean_of_lanes<A>(lanes, width);
    }
    for_each_vector<A>(width, [&](int64_t i, auto span) HWY_ATTR {
      fetch(kRows * kLanes<A> * int64_t{sizeof(A)});
      for (int r = 0; r < kRows; ++r) {
        const Vec<A> centred = within(hn::Sub(load(x + r * width + i, span), mean[r]), span);
        scale[r] = hn::MulAdd(centred, centred, scale[r]);
      }
    });
    for (Vec<A>& lanes : scale) lanes = reciprocal_deviation(lanes, width, affine.eps);
  }

  static HWY_INLINE Lookahead rows_ahead(const A* rows, int64_t width) {
    return {rows, std::max<int64_t>(kRows * width * int64_t{sizeof(A)}, 2048)};
  }
  HWY_INLINE Vec<A> normalised(int row, Vec<A> x) const {
    return hn::Mul(hn::Sub(x, mean[row]), scale[row]);
  }
};

template <int kRows, class A>
void normalise(const Affine<A>& affine, const A* x, A* y) {
  const int64_t width = affine.width;
  Lookahead next_x = Moments<A, kRows>::rows_ahead(x, width);
  Lookahead next_y = Moments<A, kRows>::rows_ahead(y, width);
  // Each of two passes fetches half of both: memory serves two streams faster than one.
  const auto fetch = [&](int64_t bytes) HWY_ATTR {
    next_x.advance(bytes / 2);
    next_y.advance(bytes / 2);
  };
  const Moments<A, kRows> moments(x, affine, fetch);
  const A* weight = affine.weight();
  const A* bias = affine.bias();
  for_each_vector<A>(width, [&](int64_t i, auto span) HWY_ATTR {
    fetch(kRows * kLanes<A> * int64_t{sizeof(A)});
    const Vec<A> gain = load(weight + i);
    const Vec<A> shift = load(bias + i);
    for (int r = 0; r < kRows; ++r) {
      const Vec<A> unit = moments.normalised(r, load(x + r * width + i, span));
      store(hn::MulAdd(unit, gain, shift), y + r * width + i, span);
    }
  });
}

/// Up to kLanes rows, with a lane for each one's moments. In a short row, the sums across lanes and
/// the root would cost more than all else.
template <class A>
[[gnu::flatten]] HWY_NOINLINE void normalise_short(const Affine<A>& affine, const A* x, A* y,
                                                   int64_t rows) {
  const int64_t width = affine.width;
  const auto mean_of_each_row = [=](const auto& add_term) HWY_ATTR {
    Vec<A> sums[kLanes<A>];
    unrolled<kLanes<A>>([&](auto r) HWY_ATTR { sums[r] = splat<A>(0); });
    for_each_vector<A>(width, [&](int64_t i, auto span) HWY_ATTR {
      unrolled<kLanes<A>>([&](auto r) HWY_ATTR {
        if (r < rows) sums[r] = add_term(sums[r], load(x + r * width + i, span), r, span);
      });
    });
    return hn::Mul(sum_of_each<A>(sums), hn::Set(Tag<A>{}, 1 / static_cast<A>(width)));
  };
  A means[kLanes<A>] = {};
  A scales[kLanes<A>];
  const auto centred = [&](Vec<A> value, int64_t r)
                           HWY_ATTR { return hn::Sub(value, hn::Set(Tag<A>{}, means[r])); };
  if (affine.centres) {
    store(mean_of_each_row([](Vec<A> sum, Vec<A> value, int64_t /*r*/, auto /*span*/)
                               HWY_ATTR { return hn::Add(sum, value); }),
          means);
  }
  const Vec<A> variances =
      mean_of_each_row([&](Vec<A> sum, Vec<A> value, int64_t r, auto span) HWY_ATTR {
        const Vec<A> gap = within(centred(value, r), span);
        return hn::MulAdd(gap, gap, sum);
      });
  store(hn::Div(splat<A>(1), hn::Sqrt(hn::Add(variances, splat<A>(affine.eps)))), scales);
  const A* weight = affine.weight();
  const A* bias = affine.bias();
  Lookahead ahead(x, kStreamingFetchDistance);
  for_each_vector<A>(width, [&](int64_t i, auto span) HWY_ATTR {
    const Vec<A> gain = load(weight + i);
    const Vec<A> shift = load(bias + i);
    for (int64_t r = 0, at = i; r < rows; ++r, at += width) {
      ahead.advance(kLanes<A> * int64_t{sizeof(A)});
      const Vec<A> unit = hn::Mul(centred(load(x + at, span), r), hn::Set(Tag<A>{}, scales[r]));
      store(hn::MulAdd(unit, gain, shift), y + at, span);
    }
  });
}

template <class A>
void normalise_rows(const Affine<A>& affine, const A* x, A* y, int64_t count) {
  if (affine.width <= kWidestShortRow) {
    for (int64_t row = 0; row < count; row += kLanes<A>) {
      normalise_short(affine, x + row * affine.width, y + row * affine.width,
                      std::min(kLanes<A>, count - row));
    }
    return;
  }
  for_each_group(count, [&](int64_t row, auto rows) HWY_ATTR {
    normalise<decltype(rows)::value>(affine, x + row * affine.width, y + row * affine.width);
  });
}

/// Each pass writes one row, takes the variance of the next and the mean of the one after. Memory
/// is then read in order and written all the while, and nothing waits for a row's sums and root.
/// The rows of `y` are whole cache lines.
template <class A>
[[gnu::flatten]] HWY_NOINLINE void normalise_streaming(const Affine<A>& affine, const A* x, A* y,
                                                       int64_t count, bool fetch) {
  if (count == 0) return;
  const int64_t width = affine.width;
  const A* weight = affine.weight();
  const A* bias = affine.bias();
  const auto row_or_last = [=](int64_t row) { return x + std::min(row, count - 1) * width; };
  const auto no_fetch = [](int64_t /*bytes*/) {};
  Moments<A, 1> moments(x, affine, no_fetch);
  Vec<A> next_mean = Moments<A, 1>(row_or_last(1), affine, no_fetch).mean[0];
  for (int64_t row = 0; row < count; ++row, y += width) {
    const A* current = row_or_last(row);
    const A* next = row_or_last(row + 1);
    const A* after = row_or_last(row + 2);
    Vec<A> squares = splat<A>(0);
    Vec<A> sums = splat<A>(0);
    stream_values(width, y, [&](int64_t i, auto span) HWY_ATTR {
      if (fetch) Lookahead(after + i, kStreamingFetchDistance).advance(1);
      sums = hn::Add(sums, load(after + i, span));
      const Vec<A> centred = within(hn::Sub(load(next + i, span), next_mean), span);
      squares = hn::MulAdd(centred, centred, squares);
      return hn::MulAdd(moments.normalised(0, load(current + i, span)), load(weight + i, span),
                        load(bias + i, span));
    });
    moments.mean[0] = next_mean;
    moments.scale[0] = reciprocal_deviation(squares, width, affine.eps);
    if (affine.centres) next_mean = mean_of_lanes<A>(sums, width);
  }
}

template <class A>
class LayerNormKernel final : public Kernel {
 public:
  LayerNormKernel(const KernelSetup& setup, Norm norm)
      : affine_(setup, norm), io_(setup, {"x", "y"}, Needs::rows) {}

  void begin() override { affine_.refresh(); }

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const int64_t width = affine_.width;
    io_.schedule({.unit_ns = 8 + 0.2 * static_cast<double>(width)})
        .run([&](int part, const Piece& piece) HWY_ATTR {
          if (A* y = io_.streamed_lines(kY, piece, width);
              y != nullptr && width >= kFewestStreamedAlone)
            return normalise_streaming(affine_, io_.read(kX, part, piece), y, piece.size(),
                                       !io_.needs_ordered_reads());
          io_.for_each_chunk(piece, [&](const Piece& chunk) HWY_ATTR {
            const A* x = io_.read(kX, part, chunk);
            A* y = io_.target(kY, part, chunk);
            normalise_rows(affine_, x, y, chunk.size());
            io_.commit(kY, part, chunk, y);
          });
        });
  }

 private:
  enum : size_t { kX, kY };
  /// Shorter rows need more of each other to hide their latency.
  static constexpr int64_t kFewestStreamedAlone = 128;

  Affine<A> affine_;
  RowIO<A> io_;
};

/// With u the normalised row and h = grad_y weight: grad_x = (h - mean(h) - u mean(h u)) /
/// deviation. An RMS norm has no mean(h).
template <class A>
class LayerNormBackwardKernel final : public Kernel {
 public:
  LayerNormBackwardKernel(const KernelSetup& setup, Norm norm)
      : affine_(setup, norm),
        io_(setup, {"x", "grad_y", "grad_x"}, Needs::rows),
        grad_weight_(setup, "grad_weight", affine_.width),
        grad_bias_(setup, "grad_bias", affine_.width),
        sums_(setup.allocator, 2 * setup.threads.count, affine_.width) {}

  void begin() override {
    affine_.refresh();
    grad_weight_.clear();
    grad_bias_.clear();
  }
  void finish() override {
    grad_weight_.write();
    grad_bias_.write();
  }

  void launch(const Launch& launch) override {
    io_.bind(launch);
    const double row_ns = 16 + 0.4 * static_cast<double>(affine_.width);
    io_.schedule({.unit_ns = row_ns, .segment_ns = row_ns})
        .run([&](int part, const Piece& piece) HWY_ATTR {
          for (int64_t begin = piece.begin; begin < piece.end; begin += kStretchRows) {
            do_stretch(part,
                       {piece.segment, begin, std::min(begin + kStretchRows, piece.end), false});
          }
        });
  }

 private:
  using V = Vec<A>;
  enum : size_t { kX, kGradY, kGradX };
  /// Rows whose parts in the shared gradients are summed in A, before joining the batch's total.
  static constexpr int64_t kStretchRows = 64;

  void do_stretch(int part, const Piece& stretch) const {
    const int64_t width = affine_.width;
    for (const int i : {0, 1}) std::fill_n(sums_[2 * part + i], width, 0);
    io_.for_each_chunk(stretch, [&](const Piece& chunk) HWY_ATTR {
      const A* x = io_.read(kX, part, chunk);
      const A* grad_y = io_.read(kGradY, part, chunk);
      A* grad_x = io_.target(kGradX, part, chunk);
      for_each_group(chunk.size(), [&](int64_t row, auto rows) HWY_ATTR {
        constexpr int kRows = decltype(rows)::value;
        const uint8_t* mask = io_.segments().mask_of(chunk.segment, chunk.begin + row);
        const int64_t at = row * width;
        mask != nullptr ? differentiate<kRows, true>(x + at, grad_y + at, grad_x + at, mask, part)
                        : differentiate<kRows, false>(x + at, grad_y + at, grad_x + at, mask, part);
      });
      io_.commit(kGradX, part, chunk, grad_x);
    });
    grad_weight_.add(part, sums_[2 * part]);
    grad_bias_.add(part, sums_[2 * part + 1]);
  }

  template <int kRows, bool kMasked>
  HWY_NOINLINE void differentiate(const A* x, const A* grad_y, A* grad_x, const uint8_t* mask,
                                  int part) const {
    const int64_t width = affine_.width;
    Lookahead next_x = Moments<A, kRows>::rows_ahead(x, width);
    const Moments<A, kRows> moments(x, affine_,
                                    [&](int64_t bytes) HWY_ATTR { next_x.advance(bytes); });
    const A* weight = affine_.weight();
    A* weight_sums = sums_[2 * part];
    A* bias_sums = sums_[2 * part + 1];
    V level[kRows];
    V slope[kRows];
    for (int r = 0; r < kRows; ++r) {
      const RowMask<A, kMasked> real(mask, r);
      level[r] = slope[r] = splat<A>(0);
      for_each_vector<A>(width, [&](int64_t i, auto span) HWY_ATTR {
        const V g = load(grad_y + r * width + i, span);
        const V gu = hn::Mul(g, moments.normalised(r, load(x + r * width + i, span)));
        const V w = load(weight + i, span);
        level[r] = hn::MulAdd(g, w, level[r]);
        slope[r] = hn::MulAdd(within(gu, span), w, slope[r]);
        store(hn::Add(load(weight_sums + i), real.select(gu, 0)), weight_sums + i);
        store(hn::Add(load(bias_sums + i), real.select(g, 0)), bias_sums + i);
      });
    }
    for (int r = 0; r < kRows; ++r) {
      level[r] = affine_.centres ? mean_of_lanes<A>(level[r], width) : splat<A>(0);
      slope[r] = mean_of_lanes<A>(slope[r], width);
    }
    for (int r = 0; r < kRows; ++r) {
      for_each_vector<A>(width, [&](int64_t i, auto span) HWY_ATTR {
        const V unit = moments.normalised(r, load(x + r * width + i, span));
        const V centred =
            hn::MulSub(load(grad_y + r * width + i, span), load(weight + i), level[r]);
        store(hn::Mul(hn::NegMulAdd(unit, slope[r], centred), moments.scale[r]),
              grad_x + r * width + i, span);
      });
    }
  }

  Affine<A> affine_;
  RowIO<A> io_;
  BatchTotal grad_weight_;
  BatchTotal grad_bias_;
  Scratch<A> sums_;
};

Routines<Normalise> make_normalise() { return {normalise_rows<float>, normalise_rows<double>}; }

KernelPtr make_layer_norm(const KernelSetup& setup, Norm norm) {
  return make_for_dtype<LayerNormKernel>(setup, norm);
}

KernelPtr make_layer_norm_backward(const KernelSetup& setup, Norm norm) {
  return make_for_dtype<LayerNormBackwardKernel>(setup, norm);
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_normalise);

Routines<Normalise> layer_norm_routines() { return HWY_DYNAMIC_DISPATCH(make_normalise)(); }

HWY_EXPORT(make_layer_norm);

template <Norm kNorm>
KernelPtr row_norm(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_layer_norm)(setup, kNorm);
}

HWY_EXPORT(make_layer_norm_backward);

template <Norm kNorm>
KernelPtr row_norm_backward(const KernelSetup& setup) {
  return HWY_DYNAMIC_DISPATCH(make_layer_norm_backward)(setup, kNorm);
}

OpKernels layer_norm_kernels() {
  return {{"layer_norm"}, row_norm<Norm::layer>, row_norm_backward<Norm::layer>};
}

OpKernels rms_norm_kernels() {
  return {{"rms_norm"}, row_norm<Norm::rms>, row_norm_backward<Norm::rms>};
}

}  // namespace jagbench::cpu
#endif
