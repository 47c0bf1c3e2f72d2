#include "harness/supervisor/sizes/files/npy.h"

#include <algorithm>
#include <bit>

#include "harness/model/text/numbers.h"
#include "harness/supervisor/sizes/files/column_choice.h"
#include "harness/supervisor/sizes/files/literal_reader.h"

namespace jagbench {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr uint64_t kLongestNpyHeader = 1 << 20;
constexpr int64_t kMostNpyColumns = 100'000;

struct NpyHeader {
  /// As "<i8": the byte order, the kind and the bytes of an element.
  std::string type;
  bool by_column = false;
  std::vector<int64_t> shape;
};

std::string exact_bytes(ByteStream& bytes, size_t count) {
  std::string read(count, '\0');
  if (bytes.read(read.data(), count) < count) refuse("the array is cut short");
  return read;
}

NpyHeader read_npy_header(ByteStream& bytes) {
  const char version = exact_bytes(bytes, kNpyMagic.size() + 2)[kNpyMagic.size()];
  const uint64_t length = unsigned_of(exact_bytes(bytes, version == 1 ? 2 : 4), ByteOrder::little);
  if (length > kLongestNpyHeader) refuse("the array's header is damaged");
  const std::string dictionary = exact_bytes(bytes, length);
  TextStream text{std::string_view(dictionary)};
  LiteralReader reader(text);
  if (reader.begin_value() != LiteralReader::Kind::object) refuse("the array's header is damaged");
  NpyHeader header;
  while (reader.next()) {
    const std::string key(reader.key());
    const LiteralReader::Kind kind = reader.begin_value();
    if (kind == LiteralReader::Kind::list && key == "shape") {
      while (reader.next()) {
        if (reader.begin_value() != LiteralReader::Kind::word)
          refuse("the array's shape is damaged");
        const int64_t size = parse_whole(reader.text(), 0, int64_t{1} << 40);
        header.shape.push_back(size);
      }
    } else if (kind == LiteralReader::Kind::list || kind == LiteralReader::Kind::object) {
      refuse("the array has named fields; save the one with the sizes alone");
    } else if (key == "descr") {
      header.type = reader.text();
    } else if (key == "fortran_order") {
      header.by_column = reader.text() == "True";
    }
  }
  return header;
}

/// The elements of an array, in the order stored.
class NpyElements {
 public:
  NpyElements(ByteStream& bytes, const std::string& type) : bytes_(bytes) {
    const std::string_view known = " i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 ";
    if (type.size() != 3 || known.find(' ' + type.substr(1) + ' ') == std::string_view::npos) {
      refuse("the array's dtype {} is not an integer, float32 or float64{}", quote(type),
             type == "|O" ? "; save the items' lengths, and not the items" : "");
    }
    order_ = type[0] == '>' ? ByteOrder::big : ByteOrder::little;
    kind_ = type[1];
    size_ = static_cast<size_t>(type[2] - '0');
  }

  bool at_end() {
    if (at_ < piece_.size()) return false;
    // A multiple of every element's size.
    piece_.resize(size_t{1} << 16);
    piece_.resize(bytes_.read(piece_.data(), piece_.size()));
    at_ = 0;
    return piece_.empty();
  }

  double next() {
    if (at_end() || piece_.size() - at_ < size_) refuse("the array is cut short");
    const uint64_t bits = unsigned_of(std::string_view(piece_).substr(at_, size_), order_);
    at_ += size_;
    if (kind_ == 'u') return static_cast<double>(bits);
    if (kind_ == 'f')
      return size_ == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                        : std::bit_cast<double>(bits);
    const size_t unused = 64 - 8 * size_;
    return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
  }

 private:
  ByteStream& bytes_;
  ByteOrder order_;
  char kind_;
  size_t size_;
  std::string piece_;
  size_t at_ = 0;
};

}  // namespace

bool is_npy(std::string_view start) {
  return start.starts_with(kNpyMagic) && start.size() > 7 && start[7] == '\0';
}

void read_npy(ByteStream& bytes, SizeCollector& sizes) {
  NpyHeader header = read_npy_header(bytes);
  // One row is a list of lengths, unless it could be one image.
  const bool is_one_image = header.shape == std::vector<int64_t>{1, 2};
  if (!is_one_image) std::erase(header.shape, 1);
  NpyElements elements(bytes, header.type);
  const int64_t rows = header.shape.empty() ? 1 : header.shape[0];
  const int64_t columns = header.shape.size() == 2 ? header.shape[1] : 1;
  if (header.shape.size() > 2 || columns > kMostNpyColumns)
    refuse("the array is neither a list of sizes nor a table with a row for each item");
  if (rows == 0 || columns == 0) return;
  sizes.require_room(rows);
  const ColumnChoice choice =
      choose_columns(std::vector<Column>(columns, {.numbers = {0}}), sizes.options());
  if (!choice.note.empty()) sizes.note(choice.note);

  std::vector<double> firsts;
  std::vector<double> widths;
  for (int64_t i = 0; i < rows * columns; ++i) {
    const double value = elements.next();
    const auto column = static_cast<size_t>(header.by_column ? i / rows : i % columns);
    if (column == choice.size) firsts.push_back(value);
    if (column == choice.width) widths.push_back(value);
  }
  if (!elements.at_end()) refuse("more data follows the array; save one array a file");
  for (int64_t row = 0; row < rows; ++row) {
    at_place("index", row, [&] {
      choice.width ? sizes.add_image({firsts[row]}, {widths[row]})
                   : sizes.add_length({firsts[row]});
    });
  }
}

}  // namespace jagbench
