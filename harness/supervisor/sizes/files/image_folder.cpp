#include "harness/supervisor/sizes/files/image_folder.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include <cstdlib>
#include <sstream>
#include <string>
#include "harness/supervisor/sizes/files/byte_stream.h"
#include "harness/supervisor/sizes/files/size_collector.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

using namespace std::string_view_literals;

/// Fewer at the end of the file.
std::string bytes_at(std::istream& file, uint64_t offset, size_t count) {
  std::string bytes(count, '\0');
  file.clear();
  file.seekg(static_cast<std::streamoff>(std::min<uint64_t>(offset, INT64_MAX)));
  file.read(bytes.data(), static_cast<std::streamsize>(count));
  bytes.resize(static_cast<size_t>(file.gcount()));
  return bytes;
}

/// Of eight bytes, the top two bits are lost, so that offsets can be added to it.
int64_t number_at(std::istream& file, uint64_t offset, size_t count, ByteOrder order) {
  const std::string bytes = bytes_at(file, offset, count);
  if (bytes.size() < count) refuse("its header is cut short");
  return static_cast<int64_t>(unsigned_of(bytes, order) & (UINT64_MAX >> 2));
}

struct TiffTags {
  ImageSides sides;
  /// Orientations 5 to 8 store the image on its side.
  bool on_its_side = false;
};

/// Of the first image. A JPEG's EXIF data has this form too.
TiffTags tiff_tags(std::istream& file) {
  const ByteOrder order = bytes_at(file, 0, 2) == "MM" ? ByteOrder::big : ByteOrder::little;
  const auto number = [&](int64_t offset, size_t count) {
    return number_at(file, offset, count, order);
  };
  const bool is_bigtiff = number(2, 2) == 43;
  const int64_t word = is_bigtiff ? 8 : 4;
  const int64_t directory = number(word, word);
  const int64_t count_bytes = is_bigtiff ? 8 : 2;
  const int64_t entries = std::min<int64_t>(number(directory, count_bytes), 4096);
  TiffTags tags;
  for (int64_t i = 0; i < entries; ++i) {
    const int64_t entry = directory + count_bytes + i * (4 + 2 * word);
    const auto value = [&] {
      constexpr int64_t kShort = 3;
      constexpr int64_t kLong8 = 16;
      const int64_t type = number(entry + 2, 2);
      return number(entry + 4 + word, type == kShort ? 2 : type == kLong8 ? 8 : 4);
    };
    const int64_t tag = number(entry, 2);
    if (tag == 256) tags.sides.width = value();
    if (tag == 257) tags.sides.height = value();
    if (tag == 274) tags.on_its_side = value() >= 5 && value() <= 8;
  }
  return tags;
}

ImageSides upright(ImageSides sides, bool on_its_side) {
  return on_its_side ? ImageSides{sides.width, sides.height} : sides;
}

bool exif_is_on_its_side(const std::string& exif) {
  std::istringstream data(exif);
  try {
    return tiff_tags(data).on_its_side;
  } catch (const InputError&) {
    // Decoders show an image with damaged EXIF data as it is stored.
    return false;
  }
}

ImageSides jpeg_sides(std::istream& file) {
  // Far more than any camera writes, and few enough to end soon on a file of padding.
  constexpr int kMostSteps = 100'000;
  const auto number = [&](int64_t offset, size_t count) {
    return number_at(file, offset, count, ByteOrder::big);
  };
  bool on_its_side = false;
  int64_t at = 2;
  for (int step = 0; step < kMostSteps; ++step) {
    const int64_t marker = number(at, 2) - 0xff00;
    // Padding, stray bytes, and markers without a length.
    if (marker <= 1 || marker == 0xff || (marker >= 0xd0 && marker <= 0xd8)) {
      ++at;
      continue;
    }
    if (marker == 0xd9 || marker == 0xda) break;
    const bool is_table = marker == 0xc4 || marker == 0xc8 || marker == 0xcc;
    if (marker >= 0xc0 && marker <= 0xcf && !is_table)
      return upright({number(at + 5, 2), number(at + 7, 2)}, on_its_side);
    const int64_t length = number(at + 2, 2);
    if (marker == 0xe1 && length > 8 && bytes_at(file, at + 4, 6) == "Exif\0\0"sv)
      on_its_side = on_its_side || exif_is_on_its_side(bytes_at(file, at + 10, length - 8));
    at += 2 + length;
  }
  refuse("it has no frame header");
}

ImageSides webp_sides(std::istream& file) {
  const auto number = [&](int64_t offset, size_t count) {
    return number_at(file, offset, count, ByteOrder::little);
  };
  constexpr int64_t kFourteenBits = 0x3fff;
  const std::string chunk = bytes_at(file, 12, 4);
  if (chunk == "VP8X") return {number(27, 3) + 1, number(24, 3) + 1};
  if (chunk == "VP8 ") return {number(28, 2) & kFourteenBits, number(26, 2) & kFourteenBits};
  if (chunk != "VP8L") refuse("its header is damaged");
  const int64_t bits = number(21, 4);
  return {(bits >> 14 & kFourteenBits) + 1, (bits & kFourteenBits) + 1};
}

/// Text may start with "BM" too, so the size of the header that follows decides.
std::optional<ImageSides> bmp_sides(std::istream& file) {
  const auto number = [&](int64_t offset, size_t count) {
    return number_at(file, offset, count, ByteOrder::little);
  };
  const uint64_t header = unsigned_of(bytes_at(file, 14, 4), ByteOrder::little);
  if (header == 12) return ImageSides{number(20, 2), number(18, 2)};
  if (header < 16 || header > 124 || header % 4 != 0) return std::nullopt;
  // A negative height means that the top row comes first.
  return ImageSides{std::abs(int64_t{static_cast<int32_t>(number(22, 4))}), number(18, 4)};
}

namespace fs = std::filesystem;

class FolderWalk {
 public:
  explicit FolderWalk(fs::path root) : root_(std::move(root)) {}

  SizeFile read() {
    visit_folder({});
    if (images_ == 0) refuse("the directory holds no PNG, JPEG, GIF, BMP, WebP or TIFF image");
    if (passed_over_ > 0) {
      sizes_.note(
          fmt::format("passed over {}{}, as hidden, seen before or no image of a known format",
                      quote(first_passed_over_),
                      passed_over_ > 1 ? fmt::format(" and {} more", passed_over_ - 1) : ""));
    }
    return sizes_.finish();
  }

 private:
  // Paths are from the root.
  void visit_folder(const fs::path& folder) {
    std::error_code error;
    // A link may lead back up.
    if (!visited_.insert(fs::canonical(root_ / folder, error)).second) return pass_over(folder);
    std::vector<std::string> names;
    for (fs::directory_iterator entry(root_ / folder, error);
         !error && entry != fs::directory_iterator(); entry.increment(error)) {
      names.push_back(entry->path().filename().string());
    }
    if (error) refuse("cannot list {}: {}", quote((root_ / folder).string()), error.message());
    std::ranges::sort(names);
    for (const std::string& name : names) {
      const fs::path path = folder / name;
      // Hidden ones are thumbnails, checkpoints and the resource forks of macOS.
      const fs::file_status status =
          name.starts_with('.') ? fs::file_status() : fs::status(root_ / path, error);
      if (fs::is_directory(status)) {
        visit_folder(path);
      } else if (fs::is_regular_file(status)) {
        with_context(quote(path.string()), [&] { visit_file(path); });
      } else {
        pass_over(path);
      }
    }
  }

  void visit_file(const fs::path& path) {
    std::ifstream file(root_ / path, std::ios::binary);
    if (!file) refuse("cannot read it: {}", std::strerror(errno));
    const std::optional<ImageSides> sides = read_image_sides(file);
    if (!sides) return pass_over(path);
    sizes_.add_image({static_cast<double>(sides->height)}, {static_cast<double>(sides->width)});
    ++images_;
  }

  void pass_over(const fs::path& path) {
    if (passed_over_++ == 0) first_passed_over_ = path.string();
  }

  fs::path root_;
  SizeCollector sizes_{SizeOptions()};
  std::set<fs::path> visited_;
  int64_t images_ = 0;
  int64_t passed_over_ = 0;
  std::string first_passed_over_;
};

}  // namespace

std::optional<ImageSides> read_image_sides(std::istream& file) {
  const std::string start = bytes_at(file, 0, 16);
  if (start.starts_with("\xff\xd8\xff")) return jpeg_sides(file);
  if (start.starts_with("\x89PNG\r\n\x1a\n")) {
    if (!start.ends_with("IHDR")) refuse("its header is damaged");
    return ImageSides{number_at(file, 20, 4, ByteOrder::big),
                      number_at(file, 16, 4, ByteOrder::big)};
  }
  if (start.starts_with("GIF87a") || start.starts_with("GIF89a")) {
    return ImageSides{number_at(file, 8, 2, ByteOrder::little),
                      number_at(file, 6, 2, ByteOrder::little)};
  }
  if (start.starts_with("RIFF") && start.find("WEBP", 8) == 8) return webp_sides(file);
  if (start.starts_with("BM")) return bmp_sides(file);
  for (const std::string_view signature : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (!start.starts_with(signature)) continue;
    const TiffTags tags = tiff_tags(file);
    return upright(tags.sides, tags.on_its_side);
  }
  return std::nullopt;
}

SizeFile read_image_folder(const fs::path& folder) { return FolderWalk(folder).read(); }

}  // namespace jagbench
