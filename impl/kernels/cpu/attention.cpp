#include <array>
#include <atomic>

#include "impl/kernels/cpu/attention_forward.h"
#include "impl/kernels/cpu/kernels.h"

namespace jagbench::cpu {
namespace {

enum : size_t { kQ, kK, kV };

/// Finds a problem's operands in its launches.
class HeadFinder {
 public:
  explicit HeadFinder(const KernelSetup& setup) : dtype_(setup.problem.dtype()) {
    for (const auto* operands : {&setup.problem.inputs, &setup.problem.outputs}) {
      for (const Operand& operand : *operands) head_sizes_.push_back(operand.shape[1]);
    }
  }

  Heads operator()(const Launch& launch, size_t operand) const {
    return {launch.operands[operand], dtype_, head_sizes_[operand]};
  }
  AttentionInputs inputs(const Launch& launch) const {
    return {(*this)(launch, kQ), (*this)(launch, kK), (*this)(launch, kV)};
  }

 private:
  DType dtype_;
  std::vector<int64_t> head_sizes_;
};

template <class A>
class AttentionKernel final : public Kernel {
 public:
  explicit AttentionKernel(const KernelSetup& setup)
      : heads_(setup), y_(setup.ragged("y")), attention_(setup) {}

  void launch(const Launch& launch) override {
    attention_.run(heads_.inputs(launch), heads_(launch, y_));
  }

 private:
  HeadFinder heads_;
  size_t y_;
  AttentionForward<A> attention_;
};

/// Each block of queries goes over its keys twice: forward, for its softmax and y, and then for the
/// gradients. A thread sums those of one group's keys and values in sheets of its own.
template <class A>
class AttentionBackwardKernel final : public Kernel {
 public:
  explicit AttentionBackwardKernel(const KernelSetup& setup)
      : heads_(setup),
        grad_y_(setup.ragged("grad_y")),
        grad_q_(setup.ragged("grad_q")),
        grad_k_(setup.ragged("grad_k")),
        grad_v_(setup.ragged("grad_v")),
        threads_(setup.threads),
        gemm_(gemm_routines().of<A>()),
        routines_(score_routines().of<A>()),
        tiling_(setup, attention_shape(setup)),
        size_(tiling_.shape().head_size),
        value_size_(tiling_.shape().value_size),
        queries_(setup.allocator, threads_.count, tiling_.most_queries(), size_),
        grad_rows_(setup.allocator, threads_.count, tiling_.most_queries(), value_size_),
        grad_columns_(setup.allocator, threads_.count, value_size_, tiling_.most_queries()),
        key_sums_(setup.allocator, threads_.count, tiling_.shape().largest.width, size_),
        value_sums_(setup.allocator, threads_.count, tiling_.shape().largest.width, value_size_),
        dots_(setup.allocator, threads_.count, tiling_.most_queries()),
        grad_scores_(setup.allocator, threads_.count,
                     std::min(AttentionTiling<A>::kBlockKeys, tiling_.shape().largest.width) *
                         kStripQueries) {}

  void launch(const Launch& launch) override {
    const AttentionInputs inputs = heads_.inputs(launch);
    const int64_t segments = inputs.q.segments.count;
    const int64_t groups = tiling_.shape().groups;
    const auto cost = [&](int64_t segment) {
      return 3.5 * tiling_.row_ns(inputs.k.segments.rows(segment)) *
             static_cast<double>(inputs.q.segments.rows(segment) + 1);
    };
    double total = 0;
    for (int64_t segment = 0; segment < segments; ++segment) total += cost(segment);
    const int parts = parts_for(threads_, total);
    // A group that one thread would still be at when the others had finished is shared by all.
    const auto is_shared = [&](int64_t segment) {
      return parts > 1 && inputs.q.segments.rows(segment) > tiling_.tile_shape().grain * parts &&
             cost(segment) * 4 * parts > total * static_cast<double>(groups);
    };
    for_each_task(threads_, parts, segments * groups, [&](int part, int64_t task) {
      if (!is_shared(task / groups)) do_alone(launch, part, task / groups, task % groups);
    });
    for (int64_t segment = 0; segment < segments; ++segment) {
      for (int64_t group = 0; is_shared(segment) && group < groups; ++group)
        do_together(launch, parts, segment, group);
    }
  }

 private:
  void do_alone(const Launch& launch, int part, int64_t segment, int64_t group) const {
    const int64_t keys = launch.operands[grad_k_].rows(segment);
    const int64_t rows = launch.operands[grad_q_].rows(segment);
    const int64_t step =
        even_block(rows, tiling_.tile_shape().most_rows, tiling_.tile_shape().grain);
    clear_sums(part, keys);
    bool apart = true;
    for (int64_t row = 0; row < rows; row += step)
      apart &= add_block(launch, {part, {segment, row, std::min(row + step, rows), false}, group});
    apart &= write_sums(launch, {part, {segment, 0, keys, true}, group});
    if (!apart) do_items_alone(launch, part, segment, group);
  }

  void do_items_alone(const Launch& launch, int part, int64_t segment, int64_t group) const {
    // An item may have keys and no queries.
    const int64_t all_keys = launch.operands[kK].rows(segment);
    clear_sums(part, all_keys);
    write_sums(launch, {part, {segment, 0, all_keys, true}, group});
    const Segments& queries = launch.operands[kQ];
    for_each_item_in(
        queries, {segment, 0, queries.rows(segment), true}, [&](RowSpan item, RowSpan keys) {
          // q, k, v, y and their gradients.
          std::array<Segments, 8> operands;
          for (size_t i = 0; i < launch.operands.size(); ++i) {
            const bool of_keys = i == kK || i == kV || i == grad_k_ || i == grad_v_;
            operands[i] = item_alone(launch.operands[i], segment, of_keys ? keys : item);
          }
          do_alone({.operands = operands}, part, 0, group);
        });
  }

  void do_together(const Launch& launch, int parts, int64_t segment, int64_t group) const {
    const int64_t keys = launch.operands[grad_k_].rows(segment);
    const int64_t rows = launch.operands[grad_q_].rows(segment);
    const auto [grain, most_rows, slices] = tiling_.tile_shape();
    const int64_t step = std::min(most_rows, round_up(ceil_div(rows, 4 * int64_t{parts}), grain));
    std::atomic<bool> apart = true;
    // Blocks are dealt, and not taken as threads come free, so that the sums are the same each
    // time.
    for_each_part(threads_, parts, [&](int part) {
      clear_sums(part, keys);
      for (int64_t turn = 0; turn * parts * step < rows; ++turn) {
        // Back and forth, which evens out the causal triangle.
        const int64_t row = (turn * parts + (turn % 2 == 0 ? part : parts - 1 - part)) * step;
        if (row >= rows) continue;
        if (!add_block(launch, {part, {segment, row, std::min(row + step, rows), false}, group}))
          apart = false;
      }
    });
    for_each_part(threads_, parts, [&](int part) {
      const Piece share{segment, keys * part / parts, keys * (part + 1) / parts, false};
      key_sums_.add_into_first(parts, share.begin, share.end, size_);
      value_sums_.add_into_first(parts, share.begin, share.end, value_size_);
      if (!write_sums(launch, {0, share, group})) apart = false;
    });
    if (!apart) do_items_alone(launch, 0, segment, group);
  }

  void clear_sums(int part, int64_t keys) const {
    std::fill_n(key_sums_.row(part), keys * key_sums_.step(), 0);
    std::fill_n(value_sums_.row(part), keys * value_sums_.step(), 0);
  }

  /// The block's rows are those of keys. Returns false if items may have leaked into each other.
  bool write_sums(const Launch& launch, const QueryBlock& keys) const {
    const Piece& rows = keys.rows;
    // Keys that only padding has queried have no gradient, even if they hold a NaN.
    const bool unseen = launch.operands[grad_q_].real_rows(rows.segment) == 0;
    bool apart = true;
    for (const auto& [sums, operand] : {std::pair(&key_sums_, grad_k_), {&value_sums_, grad_v_}}) {
      if (unseen) std::fill_n(sums->row(keys.part, rows.begin), rows.size() * sums->step(), 0);
      const Heads gradient = heads_(launch, operand);
      store_block(sums->row(keys.part, rows.begin), sums->step(), rows.size(), gradient.head_size,
                  gradient.at(rows.segment, keys.group, rows.begin));
      apart &= !tiling_.may_have_leaked(launch.operands[operand], *sums, keys.part, rows.begin,
                                        rows.size(), gradient.head_size);
    }
    return apart;
  }

  /// Copies a block of `operand` both ways round. Padded queries become zeros, and add nothing.
  void load(const QueryBlock& block, const Heads& operand, const Sheets<A>& rows,
            const Sheets<A>& columns) const {
    const uint8_t* mask = operand.segments.mask_of(block.rows.segment, block.rows.begin);
    tiling_.for_each_head(block, operand, [&](int64_t query, const MatrixView& head) {
      rows.load(block.part, head, block.rows.size(), operand.head_size, query, mask);
    });
    columns.load(block.part, view_of(rows.row(block.part), rows.step()).transposed(),
                 operand.head_size, tiling_.queries_in(block));
  }

  /// Returns false if items may have leaked into each other.
  bool add_block(const Launch& launch, const QueryBlock& block) const {
    const int part = block.part;
    const AttentionInputs inputs = heads_.inputs(launch);
    const int64_t queries = tiling_.queries_in(block);
    load(block, inputs.q, queries_, tiling_.transposed_queries());
    load(block, heads_(launch, grad_y_), grad_rows_, grad_columns_);
    tiling_.attend(inputs, block);

    // y is needed only for these dot products, and its sheet then sums grad_q.
    const Sheets<A>& results = tiling_.results();
    std::fill_n(dots_[part], round_up(queries, kLineElements<A>), 0);
    for (int64_t query = 0; query < queries; ++query) {
      const A* y = results.row(part, query);
      const A* grad_y = grad_rows_.row(part, query);
      A dot = 0;
#pragma omp simd reduction(+ : dot)
      for (int64_t i = 0; i < value_size_; ++i) dot += y[i] * grad_y[i];
      dots_[part][query] = dot;
    }
    std::fill_n(results.row(part), queries * results.step(), 0);
    tiling_.for_each_tile(inputs, block,
                          [&](const KeyBlock<A>& keys, int64_t query, const ScoreTile<A>& tile) {
                            add_tile(part, keys, query, tile);
                          });
    tiling_.for_each_head(
        block, heads_(launch, grad_q_), [&](int64_t query, const MatrixView& head) {
          store_block(results.row(part, query), results.step(), block.rows.size(), size_, head);
        });
    return !tiling_.may_have_leaked(inputs.k.segments, results, part, 0, queries, size_);
  }

  void add_tile(int part, const KeyBlock<A>& keys, int64_t query, const ScoreTile<A>& tile) const {
    const Sheets<A>& grad_q = tiling_.results();
    A* grad_scores = grad_scores_[part];
    gemm_.multiply(keys.values, keys.value_step, tile.keys,
                   {grad_columns_.row(part) + query, grad_columns_.step(), value_size_,
                    round_up(tile.queries, gemm_.lanes)},
                   grad_scores, kStripQueries);
    routines_.differentiate(tile, tiling_.softmax(part, query), dots_[part] + query, grad_scores);
    gemm_.multiply(
        tile.scores, kStripQueries, tile.keys,
        {grad_rows_.row(part, query), grad_rows_.step(), tile.queries, value_size_, true},
        value_sums_.row(part, keys.first), value_sums_.step());
    gemm_.multiply(grad_scores, kStripQueries, tile.keys,
                   {queries_.row(part, query), queries_.step(), tile.queries, size_, true},
                   key_sums_.row(part, keys.first), key_sums_.step());
    gemm_.multiply(grad_scores, 1, tile.queries,
                   {.right = keys.keys,
                    .right_step = keys.key_step,
                    .depth = tile.keys,
                    .columns = size_,
                    .accumulate = true,
                    .left_step = kStripQueries},
                   grad_q.row(part, query), grad_q.step());
  }

  HeadFinder heads_;
  size_t grad_y_;
  size_t grad_q_;
  size_t grad_k_;
  size_t grad_v_;
  Threads threads_;
  Gemm<A> gemm_;
  ScoreRoutines<A> routines_;
  AttentionTiling<A> tiling_;
  int64_t size_;
  int64_t value_size_;
  Sheets<A> queries_;
  Sheets<A> grad_rows_;
  Sheets<A> grad_columns_;
  Sheets<A> key_sums_;
  Sheets<A> value_sums_;
  Scratch<A> dots_;
  Scratch<A> grad_scores_;
};

}  // namespace

KernelPtr attention(const KernelSetup& setup) { return make_for_dtype<AttentionKernel>(setup); }

KernelPtr attention_backward(const KernelSetup& setup) {
  return make_for_dtype<AttentionBackwardKernel>(setup);
}

OpKernels attention_kernels() { return {{"attention"}, attention, attention_backward}; }

}  // namespace jagbench::cpu
