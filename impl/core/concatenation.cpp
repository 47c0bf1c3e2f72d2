#include "impl/core/concatenation.h"

#include "impl/core/copies.h"
#include "impl/core/error.h"

namespace jagbench {

Concatenation::Concatenation(std::vector<Tensor> members, int dim, const Allocator& allocator)
    : allocator_(allocator),
      dim_(dim),
      members_(Ragged::list(std::move(members), allocator, dim + 1)) {
  if (members_.dim() < 2) refuse("a concatenation needs a member, of at least one dim");
  shape_ = members_.item(0).shape();
  std::vector<int64_t> starts{0};
  for (const Tensor& member : members_.members()) {
    if (member.shape().without(dim) != shape_.without(dim)) {
      refuse("item {} is {}, which cannot be joined to {} along dim {}", starts.size() - 1,
             to_string(member.shape()), to_string(shape_), dim);
    }
    starts.push_back(checked_sum(starts.back(), member.shape()[dim]));
  }
  shape_[dim] = starts.back();
  checked_product(shape_.product(), size_of(dtype()));
  starts_ = Tensor::index(starts, allocator);
}

std::span<const int64_t> Concatenation::starts() const {
  return {starts_.data_as<const int64_t>(), static_cast<size_t>(starts_.elements())};
}

Tensor Concatenation::operator[](int64_t index) const {
  if (index < 0 || index >= shape_[dim_])
    refuse("dim {} of {} has no entry {}", dim_, to_string(shape_), index);
  const auto start = std::ranges::upper_bound(starts(), index) - 1;
  return members_.item(start - starts().begin()).select(dim_, index - *start);
}

double Concatenation::at(const Dims& index) const {
  if (index.rank() != shape_.rank())
    refuse("{} is no index of {}", to_string(index), to_string(shape_));
  Tensor element = (*this)[index[dim_]];
  for (const int64_t position : index.without(dim_)) element = element.select(0, position);
  return element.to_doubles().front();
}

Concatenation Concatenation::narrow(int dim, int64_t start, int64_t length) const {
  if (dim < 0 || dim >= shape_.rank() || start < 0 || length < 0 || length > shape_[dim] - start) {
    refuse("narrow: {} entries from {} along dim {} do not fit the shape {}", length, start, dim,
           to_string(shape_));
  }
  std::vector<Tensor> kept;
  for (size_t i = 0; i < members_.members().size(); ++i) {
    const Tensor& member = members_.members()[i];
    const int64_t before = dim == dim_ ? starts()[i] : 0;
    const int64_t first = std::max<int64_t>(start - before, 0);
    const int64_t last = std::min(start + length - before, member.shape()[dim]);
    if (dim != dim_ || first < last) kept.push_back(member.narrow(dim, first, last - first));
  }
  if (kept.empty()) kept.push_back(members_.item(0).narrow(dim, 0, 0));
  return Concatenation(std::move(kept), dim_, allocator_);
}

Ragged Concatenation::split(const Tensor& whole) const {
  if (whole.shape() != shape_)
    refuse("copy: {} does not match {}", to_string(whole.shape()), to_string(shape_));
  return Ragged::packed(whole, starts_, {}, dim_ + 1);
}

Tensor Concatenation::materialise() const {
  Tensor whole = Tensor::empty(shape_, dtype(), allocator_);
  copy(members_, split(whole));
  return whole;
}

void Concatenation::copy_from(const Tensor& source) const { copy(split(source), members_); }

}  // namespace jagbench
