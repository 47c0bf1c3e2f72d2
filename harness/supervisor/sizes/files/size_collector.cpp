#include "harness/supervisor/sizes/files/size_collector.h"

#include <algorithm>
#include <cmath>

namespace jagbench {
namespace {

/// What a histogram or gzip may make of a small file. Each takes 16 bytes once it is ranked.
constexpr int64_t kMostExpandedItems = 100'000'000;
/// Up to here a double holds every whole number.
constexpr int64_t kLargestOffset = int64_t{1} << 53;

std::string shown(Written number) {
  return quote(number.text.empty() ? fmt::format("{}", number.value) : number.text);
}

int64_t whole_number(Written number, const char* what, int64_t least, int64_t most) {
  const double value = number.value;
  const bool in_range = value >= static_cast<double>(least) && value <= static_cast<double>(most);
  if (in_range && static_cast<double>(static_cast<int64_t>(value)) == value)
    return static_cast<int64_t>(value);
  const bool could_be_seconds = in_range && most >= kLongestItem;
  refuse("the {} {} is not a whole number from {} to {}{}", what, shown(number), least, most,
         could_be_seconds ? "; for durations, give --scale" : "");
}

}  // namespace

SizeCollector::SizeCollector(SizeOptions options, int64_t stored_bytes)
    : options_(std::move(options)),
      most_items_(std::max(kMostExpandedItems, stored_bytes / 2 + 1)) {}

void SizeCollector::require_room(int64_t items) const {
  if (std::ssize(file_.lengths) + items > most_items_)
    refuse("there are more than {} items", most_items_);
}

size_t SizeCollector::repeats(Written count) const {
  const int64_t items = whole_number(count, "count", 0, kMostExpandedItems);
  require_room(items);
  return static_cast<size_t>(items);
}

int64_t SizeCollector::length_of(Written number) {
  const double before = last_offset_.value_or(0);
  if (options_.offsets) {
    if (!options_.scale) whole_number(number, "offset", 0, kLargestOffset);
    if (number.value < before)
      refuse("the offset {} is less than the {} before it", shown(number), before);
    last_offset_ = number.value;
  } else if (!options_.scale) {
    return whole_number(number, "length", 0, kLongestItem);
  }
  const double exact = (number.value - before) * options_.scale.value_or(1);
  if (std::isnan(exact) || exact < 0 || exact > static_cast<double>(kLongestItem)) {
    refuse("{} gives the length {}, which is not from 0 to {}", shown(number), exact, kLongestItem);
  }
  // Halves go to the even side, as in Python and NumPy.
  const int64_t length = std::llrint(exact);
  rounded_to_zero_ += length == 0 && exact > 0 ? 1 : 0;
  return length;
}

void SizeCollector::add_length(Written number, Written count) {
  if (options_.offsets && !last_offset_) {
    if (number.value == 0) {
      last_offset_ = 0;
      return;
    }
    note(fmt::format("the offsets start at {} and not at 0, so that is the first item's length",
                     shown(number)));
  }
  const int64_t length = length_of(number);
  const size_t items = repeats(count);
  if (items == 1) return file_.lengths.push_back(length);
  file_.lengths.insert(file_.lengths.end(), items, length);
}

void SizeCollector::add_image(Written height, Written width, Written count) {
  const int64_t rows = whole_number(height, "height", 1, kLongestSide);
  const int64_t columns = whole_number(width, "width", 1, kLongestSide);
  const size_t items = repeats(count);
  file_.lengths.insert(file_.lengths.end(), items, rows);
  file_.widths.insert(file_.widths.end(), items, columns);
}

SizeFile SizeCollector::finish() {
  if (file_.lengths.empty())
    refuse("it holds no {}", options_.expect_images ? "height,width" : "length");
  if (rounded_to_zero_ > 0)
    note(fmt::format("--scale rounds {} of its sizes down to 0", rounded_to_zero_));
  return std::move(file_);
}

}  // namespace jagbench
