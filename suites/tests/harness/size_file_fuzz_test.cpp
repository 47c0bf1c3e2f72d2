#include <sys/mman.h>
#include <unistd.h>

#include <sstream>

#include "harness/supervisor/sizes/files/image_folder.h"
#include "harness/supervisor/sizes/files/size_file.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

using namespace std::string_literals;

const std::vector<std::string>& text_samples() {
  static const std::vector<std::string> all{
      "# tokens\nlength\n12\n0\n\"1,500\"\n1e3\n",
      "Title\n\n,path,length,label\n0,\"a,\n\"\"b\",12,\n1,c,7,x\n",
      "length;count\n1 024;2\n12,0;3\n",
      "/data\na.flac\t12\nb.flac\t7\n",
      "utt1 12 \nutt2 7 \n",
      "# file,width,height\na,4,5\nb,6,7\n",
      "text,input_ids\nhi,\"[1, 2]\"\nho,[3]\n",
      "{\"id\": \"a\\\"\", \"input_ids\": [1, 2], \"m\": {\"x\": NaN}}\n{\"input_ids\": []}\n",
      R"({"info": {}, "tags": ["a"], "images": [{"height": 4, "width": 5}], "n": [[1], [2, 3]]})",
      R"({"a": {"length": 3}, "b": {"length": 4}})",
      "x = tensor([ 0,  3,\n  7], device='cuda:0', size=(3,))\n",
      "[[4 5]\n [6 7]]",
      "[np.int64(3), np.int64(4),] // two\n",
  };
  return all;
}

std::string mutated(std::string bytes, Random& random) {
  static const std::vector<std::string> pieces{
      "\"", "'",    ",", ";",   "\t",  " ",    "\n",   "#",        "[",    "]",
      "{",  "}",    "(", ")",   ":",   "\\",   "-",    ".",        "0",    "9",
      "=",  "1e99", "/", "...", "\0"s, "\x1b", "\xff", "\xc2\xa0", "null", "total"};
  for (int64_t edits = 1 + random.below(4); edits > 0 && !bytes.empty(); --edits) {
    const auto place = [&] { return static_cast<size_t>(random.below(std::ssize(bytes))); };
    const size_t at = place();
    const auto span = static_cast<size_t>(1 + random.below(8));
    switch (random.below(6)) {
      case 0: bytes.erase(at, span); break;
      case 1: bytes.insert(place(), bytes.substr(at, span)); break;
      case 2: bytes[at] = static_cast<char>(random.below(256)); break;
      case 3: bytes.resize(std::max(at, place())); break;
      default: bytes.insert(at, pieces[random.below(std::ssize(pieces))]);
    }
  }
  return bytes;
}

SizeOptions any_options(Random& random) {
  const std::vector<SizeOptions> all{{},
                                     {},
                                     {.column = "2"},
                                     {.column = "length"},
                                     {.column = "2,1"},
                                     {.scale = 2.5},
                                     {.offsets = true},
                                     {.expect_images = true}};
  return all[random.below(std::ssize(all))];
}

/// Empty if it is refused. Fails the test unless the sizes, or the refusal, are well formed.
std::optional<SizeFile> read_bytes_as_file(const std::string& bytes, const SizeOptions& options) {
  const int descriptor = memfd_create("sizes", 0);
  EXPECT_EQ(write(descriptor, bytes.data(), bytes.size()), std::ssize(bytes));
  std::optional<SizeFile> file;
  std::vector<std::string> said;
  try {
    file = read_size_file(fmt::format("/proc/self/fd/{}", descriptor), options);
    said = file->notes;
    const bool images = !file->widths.empty();
    EXPECT_FALSE(file->lengths.empty());
    EXPECT_EQ(file->widths.size(), images ? file->lengths.size() : 0);
    EXPECT_GE(std::ranges::min(file->lengths), images ? 1 : 0);
    EXPECT_LE(std::ranges::max(file->lengths), images ? kLongestSide : kLongestItem);
  } catch (const InputError& error) {
    said = {error.what()};
  }
  for (const std::string& message : said) EXPECT_EQ(message, printable(message));
  close(descriptor);
  return file;
}

std::string as_windows_saves_it(const std::string& text) {
  std::string saved = "\xef\xbb\xbf";
  for (const char c : text) saved += c == '\n' ? "\r\n" : std::string(1, c);
  return saved;
}

TEST(SizeFileFuzz, DamagedTextIsReadOrRefusedWhateverItsLineEnds) {
  Random random(1, "text");
  for (const std::string& sample : text_samples()) {
    ASSERT_TRUE(read_bytes_as_file(sample, {.expect_images = sample.starts_with("[[")})) << sample;
    int read = 0;
    for (int round = 0; round < 400; ++round) {
      const std::string text = mutated(sample, random);
      SCOPED_TRACE(printable(text));
      const SizeOptions options = any_options(random);
      const auto file = read_bytes_as_file(text, options);
      // A zero byte makes it UTF-16, and a lone return is a line end already.
      if (!file || text.find_first_of("\0\r"s) != std::string::npos) continue;
      ++read;
      const auto again = read_bytes_as_file(as_windows_saves_it(text), options);
      ASSERT_TRUE(again);
      ASSERT_EQ(std::pair(again->lengths, again->widths), std::pair(file->lengths, file->widths));
    }
    EXPECT_GT(read, 0) << sample;
  }
}

TEST(SizeFileFuzz, DamagedArraysAndGzipAreReadOrRefused) {
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (3,), }\n";
  const std::string array =
      "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + "\1\0\2\0\3\0"s;
  const std::string gzip =
      "\37\213\10\0\0\0\0\0\2\3\63\344\62\342\62\346\2\0\330\124\137\167\6\0\0\0"s;
  Random random(1, "binary");
  for (const std::string& sample : {array, gzip}) {
    ASSERT_THAT(read_bytes_as_file(sample, {}).value().lengths, ElementsAre(1, 2, 3));
    for (int round = 0; round < 1000; ++round) {
      const std::string bytes = mutated(sample, random);
      SCOPED_TRACE(printable(bytes));
      read_bytes_as_file(bytes, any_options(random));
    }
  }
}

TEST(SizeFileFuzz, DamagedImageHeadersAreReadOrRefused) {
  const std::string tiff = "II*\0\x08\0\0\0\2\0\0\1\3\0\1\0\0\0\5\0\0\0\1\1\4\0\1\0\0\0\4\0\0\0"s;
  Random random(1, "images");
  for (const std::string& sample :
       {tiff, "\xff\xd8\xff\xe1\0\x2a"s + "Exif\0\0"s + tiff + "\xff\xc0\0\x0b\x08\0\4\0\5"s,
        "\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\5\0\0\0\4"s, "GIF89a\5\0\4\0"s,
        "RIFF\0\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0\4\0\0\3\0\0"s,
        "BM\0\0\0\0\0\0\0\0\0\0\0\0(\0\0\0\5\0\0\0\4\0\0\0"s}) {
    std::istringstream whole(sample);
    const ImageSides sides = read_image_sides(whole).value();
    ASSERT_EQ(std::pair(sides.height, sides.width), (std::pair<int64_t, int64_t>(4, 5)));
    for (int round = 0; round < 1000; ++round) {
      std::istringstream file(mutated(sample, random));
      // Any other exception fails the test.
      refusal_of([&] { read_image_sides(file); });
    }
  }
}

}  // namespace
}  // namespace jagbench
