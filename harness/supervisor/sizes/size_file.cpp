#include "harness/supervisor/sizes/size_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <system_error>

#include "harness/model/machine.h"
#include "harness/model/messages.h"
#include "harness/supervisor/sizes/plain_sizes.h"
#include "harness/supervisor/workers/process.h"
#include "harness/supervisor/workers/python.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

/// What impl/python/jagbench/_sizes sends after the sizes.
struct ReaderReply {
  /// Its position in `item_kinds`.
  int kind = 0;
  /// The number of the column of lengths, if it had no name and was not asked for, or else 0.
  int unnamed_column = 0;
  bool of_texts = false;
  Names notes;
  /// Empty unless the file is refused.
  std::string refusal;

  JAGBENCH_RECORD(ReaderReply, kind, unnamed_column, of_texts, notes, refusal)
};

/// Texts that may not be UTF-8 go as arguments, which JSON could not carry.
Names reader_arguments(const std::string& path, const Settings& settings,
                       const ItemKind& expected) {
  const bool takes_pairs = &expected == &queries_and_keys();
  const auto position = std::ranges::find(item_kinds(), &expected) - item_kinds().begin();
  Json request{{"kinds", Json::array()},
               {"expected", takes_pairs ? 0 : position},
               {"takes_pairs", takes_pairs},
               {"free_bytes", free_memory_bytes()},
               {"column", settings.column.value_or("")},
               {"count_by", settings.count_by.value_or("")},
               {"span", settings.span.value_or("")},
               {"scale", settings.scale},
               {"offsets", settings.offsets.value_or(false)},
               {"only_texts", !settings.tokenizer}};
  for (const ItemKind* kind : item_kinds())
    request["kinds"].push_back({kind->sides, kind->shortest_side, kind->longest_side});
  // The reader has a pipe of its own under one of our descriptors' numbers.
  const std::string own = fmt::format("/proc/{}/fd/{}", getpid(), kWorkerSocket);
  return {dump(request), path == fmt::format("/dev/fd/{}", kWorkerSocket) ? own : path,
          settings.tokenizer.value_or(settings.tokenizer_for_texts.value_or(""))};
}

/// The reader sends blocks of 64-bit numbers: the count of items and of sides, and then each side's
/// values. A block of no items comes last, and the reply follows it. Empty if that never came.
std::optional<ReaderReply> receive_sizes(FILE* pipe, std::vector<std::vector<int64_t>>& sides) {
  const auto receive = [&](int64_t* numbers, size_t count) {
    return std::fread(numbers, sizeof *numbers, count, pipe) == count;
  };
  std::optional<ReaderReply> reply;
  for (std::array<int64_t, 2> counts{}; receive(counts.data(), counts.size());) {
    const auto items = static_cast<size_t>(counts[0]);
    if (items == 0) {
      read_stored(Json::parse(pipe), reply.emplace());
      break;
    }
    sides.resize(static_cast<size_t>(counts[1]));
    for (std::vector<int64_t>& side : sides) {
      side.resize(side.size() + items);
      if (!receive(&side[side.size() - items], items)) return std::nullopt;
    }
  }
  return reply;
}

ReaderReply ask_reader(const Names& arguments, BatchSizes& sizes) {
  const Names command = python_command(PythonUse::sizes, arguments);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse("cannot make a pipe: {}", std::strerror(errno));
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(fdopen(ends[0], "r"), std::fclose);
  try {
    // Arrow's own allocator reserves gigabytes, which count against a limit on memory.
    const Names variables{"OPENBLAS_NUM_THREADS=1", "ARROW_DEFAULT_MEMORY_POOL=system"};
    const Process reader({command.front(), command, variables, ends[1], false, false});
    std::vector<std::vector<int64_t>> sides;
    const std::optional<ReaderReply> reply = receive_sizes(pipe.get(), sides);
    if (!reply) refuse("its reader, in {}, ended without an answer", quote(command.front()));
    sizes = {{}, item_kinds().at(static_cast<size_t>(reply->kind))};
    for (std::vector<int64_t>& side : sides) sizes.sides.emplace_back(std::move(side));
    return *reply;
  } catch (const std::system_error& error) {
    refuse_missing_python(command.front(), error.code().value());
  }
}

/// Whether the values come as a column of ids does, with each id's rows together. Lengths come so
/// only when they are sorted, and sorted lengths leave gaps or start above 1.
bool looks_like_ids(const std::vector<int64_t>& values) {
  constexpr size_t kFewestUnsortedIds = 8;
  constexpr size_t kMostIdsTried = 1000;
  const auto skips = [](int64_t one, int64_t next) { return next != one && next != one + 1; };
  if (values.front() <= 1 && std::ranges::adjacent_find(values, skips) == values.end()) {
    const int64_t ids = values.back() - values.front() + 1;
    return ids > 1 && ids < std::ssize(values);
  }
  std::set<int64_t> ids{values.front()};
  size_t rows = 1;
  for (; rows < values.size() && ids.size() < kMostIdsTried; ++rows) {
    if (values[rows] != values[rows - 1] && !ids.insert(values[rows]).second) return false;
  }
  return ids.size() >= kFewestUnsortedIds && rows >= 3 * ids.size() &&
         !std::ranges::is_sorted(values) && !std::ranges::is_sorted(values, std::greater());
}

/// Refuses numbers without a name that are likelier to be something else than lengths.
void refuse_lookalikes(const Lengths& lengths, int column) {
  // Among fewer numbers, chance alone makes the patterns of the last three kinds.
  const bool are_many = lengths.size() >= 10;
  const std::vector<int64_t>& values = lengths.values();
  std::string why;
  if (looks_like_ids(values)) {
    why = fmt::format("come in runs, as ids do; --count-by {} counts the rows of each", column);
  } else if (are_many && values[0] == 0 && std::ranges::is_sorted(values)) {
    if (values.back() >= lengths.size()) why = "rise from 0, as totals do; --offsets reads those";
  } else if (are_many && values[0] == 0 && std::ranges::count(values, 0) == 1) {
    why = "start with a lone 0, as pandas heads a column without a name; remove that line";
  } else if (are_many && values.back() == lengths.total() - values.back()) {
    why = "end with the sum of the others; remove that line";
  }
  if (!why.empty())
    refuse("its numbers {}. Only if all are lengths, give --column {}", why, column);
}

SizeFile read_any_file(const std::string& path, const Settings& settings,
                       const ItemKind& expected) {
  const bool asks_more = settings.column || settings.count_by || settings.span ||
                         settings.tokenizer || settings.scale || settings.offsets.value_or(false);
  if (std::error_code error; !asks_more && std::filesystem::is_regular_file(path, error)) {
    std::ifstream text(path, std::ios::binary);
    if (const std::optional<PlainSizes> plain = parse_plain_sizes(text)) {
      if (!plain->has_header) refuse_lookalikes(plain->sizes.sides.front(), 1);
      return {plain->sizes};
    }
  }
  BatchSizes sizes;
  const ReaderReply reply = ask_reader(reader_arguments(path, settings, expected), sizes);
  if (!reply.refusal.empty()) refuse("{}", reply.refusal);
  if (reply.unnamed_column > 0) refuse_lookalikes(sizes.sides.front(), reply.unnamed_column);
  return {sizes, reply.notes, reply.of_texts};
}

}  // namespace

bool is_standard_input(const std::string& path) {
  std::error_code error;
  return path == "-" && !std::filesystem::exists(path, error);
}

bool is_glob(const std::string& path) {
  std::error_code error;
  return path.find_first_of("*?[") != std::string::npos && !std::filesystem::exists(path, error);
}

std::string printable_name(const std::string& path) {
  return is_standard_input(path) ? "standard input" : printable(path);
}

SizeFile read_size_file(const std::string& path, const Settings& settings,
                        const ItemKind& expected) {
  const std::string name = printable_name(path);
  SizeFile file = with_context(name, [&] { return read_any_file(path, settings, expected); });
  if (path == "-" && !is_standard_input(path))
    file.notes.emplace_back("read the file of that name, and not standard input");
  for (std::string& note : file.notes) note = fmt::format("{}: {}", name, printable(note));
  return file;
}

}  // namespace jagbench
