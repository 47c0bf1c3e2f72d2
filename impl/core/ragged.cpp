#include "impl/core/ragged.h"

#include "impl/core/error.h"

namespace jagbench {
namespace {

void require_like_first(const Tensor& item, const Tensor& first, size_t index) {
  if (!item.defined()) refuse("item {} is undefined", index);
  if (item.dtype() != first.dtype()) {
    refuse("item {} is {} but item 0 is {}", index, name_of(item.dtype()), name_of(first.dtype()));
  }
  if (item.device() != first.device()) {
    refuse("item {} is on {} but item 0 is on {}", index, name_of(item.device()),
           name_of(first.device()));
  }
  if (item.rank() != first.rank()) {
    refuse("item {} has {} dims but item 0 has {}", index, item.rank(), first.rank());
  }
}

void require_ragged_dim(int ragged_dim, int item_rank) {
  if (ragged_dim < 1 || ragged_dim > item_rank) {
    refuse("items of {} dims cannot be ragged in dim {}", item_rank, ragged_dim);
  }
}

std::span<const int64_t> index_vector(const char* name, const Tensor& tensor) {
  if (!tensor.defined() || tensor.dtype() != DType::i64 || tensor.rank() != 1 ||
      !tensor.is_contiguous() || tensor.device() != Device::cpu) {
    refuse("{} must be a contiguous i64 vector on the cpu", name);
  }
  return {tensor.data_as<const int64_t>(), static_cast<size_t>(tensor.elements())};
}

void require_offsets(std::span<const int64_t> offsets, int64_t rows) {
  if (offsets.empty()) refuse("offsets need at least one entry");
  if (offsets.front() < 0) refuse("offset 0 is negative: {}", offsets.front());
  for (size_t i = 1; i < offsets.size(); ++i) {
    if (offsets[i] < offsets[i - 1])
      refuse("offset {} falls from {} to {}", i, offsets[i - 1], offsets[i]);
  }
  if (offsets.back() > rows) {
    refuse("offset {} is {}, past the {} rows of the values", offsets.size() - 1, offsets.back(),
           rows);
  }
}

void require_lengths(std::span<const int64_t> lengths, std::span<const int64_t> offsets) {
  if (lengths.size() + 1 != offsets.size()) {
    refuse("{} offsets need {} lengths, not {}", offsets.size(), offsets.size() - 1,
           lengths.size());
  }
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] < 0 || lengths[i] > offsets[i + 1] - offsets[i]) {
      refuse("item {} has the length {}, but room for 0 to {} rows", i, lengths[i],
             offsets[i + 1] - offsets[i]);
    }
  }
}

}  // namespace

Ragged Ragged::list(std::vector<Tensor> items, const Allocator& allocator, int ragged_dim) {
  for (size_t i = 0; i < items.size(); ++i) require_like_first(items[i], items[0], i);
  Ragged batch;
  batch.ragged_dim_ = ragged_dim;
  if (!items.empty()) {
    require_ragged_dim(ragged_dim, std::max(items[0].rank(), 1));
    batch.dtype_ = items[0].dtype();
    batch.device_ = items[0].device();
  }
  auto counted = allocator.account(static_cast<int64_t>(items.size() * sizeof(Tensor)));
  batch.table_ =
      std::make_shared<const Table>(Table{std::move(items), allocator, std::move(counted)});
  return batch;
}

Ragged Ragged::packed(Tensor values, Tensor offsets, Tensor lengths, int ragged_dim) {
  require_ragged_dim(ragged_dim, values.rank());
  const auto starts = index_vector("offsets", offsets);
  require_offsets(starts, values.shape()[ragged_dim - 1]);
  if (lengths.defined()) require_lengths(index_vector("lengths", lengths), starts);
  Ragged batch;
  batch.dtype_ = values.dtype();
  batch.device_ = values.device();
  batch.ragged_dim_ = ragged_dim;
  batch.values_ = std::move(values);
  batch.offsets_ = std::move(offsets);
  batch.lengths_ = std::move(lengths);
  return batch;
}

int64_t Ragged::size() const {
  return is_packed() ? offsets_.shape()[0] - 1 : std::ssize(members());
}

int Ragged::dim() const { return size() == 0 ? 0 : 1 + item(0).rank(); }

std::vector<int64_t> Ragged::shape() const {
  if (size() == 0) return {};
  Dims common = item(0).shape();
  for (const Tensor& member : members()) {
    for (int dim = 0; dim < common.rank(); ++dim) {
      if (member.shape()[dim] != common[dim]) common[dim] = kRagged;
    }
  }
  if (common.rank() > 0) common[ragged_dim_ - 1] = kRagged;
  std::vector<int64_t> sizes{size()};
  for (const int64_t extent : common) sizes.push_back(extent);
  return sizes;
}

bool Ragged::is_contiguous() const {
  if (is_packed()) {
    const auto* starts = offsets_.data_as<const int64_t>();
    return !lengths_.defined() &&
           values_.narrow(ragged_dim_ - 1, starts[0], starts[size()] - starts[0]).is_contiguous();
  }
  const Tensor* before = nullptr;
  for (const Tensor& member : members()) {
    if (member.elements() == 0) continue;
    const bool follows = before == nullptr || (&before->storage() == &member.storage() &&
                                               before->data() + before->bytes() == member.data());
    if (!follows || !member.is_contiguous()) return false;
    before = &member;
  }
  return true;
}

Tensor Ragged::item(int64_t index) const {
  if (index < 0 || index >= size()) refuse("there is no item {} in a batch of {}", index, size());
  if (!is_packed()) return members()[static_cast<size_t>(index)];
  const auto* starts = offsets_.data_as<const int64_t>();
  const int64_t length = lengths_.defined() ? lengths_.data_as<const int64_t>()[index]
                                            : starts[index + 1] - starts[index];
  return values_.narrow(ragged_dim_ - 1, starts[index], length);
}

Ragged Ragged::unbind(const Allocator& allocator) const {
  if (!is_packed()) return *this;
  std::vector<Tensor> items;
  items.reserve(static_cast<size_t>(size()));
  for (int64_t i = 0; i < size(); ++i) items.push_back(item(i));
  return list_of_views(std::move(items), allocator);
}

Ragged Ragged::list_of_views(std::vector<Tensor> items, const Allocator& allocator) const {
  Ragged batch = list(std::move(items), allocator, ragged_dim_);
  batch.dtype_ = dtype_;
  batch.device_ = device_;
  return batch;
}

Ragged Ragged::slice(int64_t begin, int64_t end) const {
  if (begin < 0 || end < begin || end > size())
    refuse("items {} to {} are not in a batch of {}", begin, end, size());
  if (!is_packed()) {
    if (!table_) return *this;
    return list_of_views({members().begin() + begin, members().begin() + end}, table_->allocator);
  }
  Ragged view = *this;
  view.offsets_ = offsets_.narrow(0, begin, end - begin + 1);
  if (lengths_.defined()) view.lengths_ = lengths_.narrow(0, begin, end - begin);
  return view;
}

Ragged Ragged::transpose(int first, int second) const {
  const int last_dim = is_packed() ? values_.rank() : size() > 0 ? dim() - 1 : Dims::kMaxRank;
  if (std::min(first, second) < 1 || std::max(first, second) > last_dim) {
    refuse("transpose: dims {} and {} are not both dims of the items of {}", first, second,
           shape_text(*this));
  }
  Ragged view = *this;
  view.ragged_dim_ = ragged_dim_ == first ? second : ragged_dim_ == second ? first : ragged_dim_;
  if (is_packed()) view.values_ = values_.transpose(first - 1, second - 1);
  if (members().empty()) return view;
  std::vector<Tensor> items;
  for (const Tensor& member : members()) items.push_back(member.transpose(first - 1, second - 1));
  return list(std::move(items), table_->allocator, view.ragged_dim_);
}

std::span<const Tensor> Ragged::members() const {
  return table_ ? std::span(table_->items) : std::span<const Tensor>();
}

std::string shape_text(const Ragged& batch) {
  std::string text;
  for (const int64_t size : batch.shape()) {
    text += (text.empty() ? "" : ", ") + (size == Ragged::kRagged ? "j" : std::to_string(size));
  }
  return '(' + text + ')';
}

}  // namespace jagbench
