#include "harness/supervisor/sizes/files/image_folder.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "harness/supervisor/sizes/files/image_header.h"
#include "harness/supervisor/sizes/files/size_collector.h"

namespace jagbench {
namespace {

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

SizeFile read_image_folder(const fs::path& folder) { return FolderWalk(folder).read(); }

}  // namespace jagbench
