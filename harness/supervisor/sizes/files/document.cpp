#include "harness/supervisor/sizes/files/document.h"

#include <algorithm>
#include <exception>

#include "harness/supervisor/sizes/files/column_names.h"
#include "harness/supervisor/sizes/files/record_sizes.h"

namespace jagbench {
namespace {

constexpr size_t kMostLists = 1000;

/// One of a document's lists, read as if it held the sizes. The text streams by once, and which
/// list does hold them shows only at its end.
struct Attempt {
  std::string key;
  SizeCollector sizes;
  bool is_asked_for = false;
  Record::Shape shape = Record::Shape::single;
  /// Whether its records had a size to take, even if some were then refused.
  bool has_sizes = false;
  std::exception_ptr refusal{};
};

void attempt_list(LiteralReader& reader, Attempt& attempt) {
  RecordSizes records(attempt.sizes);
  const auto attempting = [&](const auto& step) {
    try {
      step();
    } catch (const InputError&) {
      attempt.refusal = std::current_exception();
    }
    attempt.has_sizes = records.has_chosen();
  };
  Record record;
  for (bool first = true; reader.next(); first = false) {
    record.read(reader, records.wanted_keys());
    if (first) attempt.shape = record.shape();
    // Names of classes, say.
    const bool is_text = first && record.shape() == Record::Shape::single &&
                         record.fields()[0].kind == LiteralReader::Kind::string;
    if (!is_text || attempt.is_asked_for) attempting([&] { records.add(record); });
    if (attempt.refusal || (is_text && !attempt.is_asked_for))
      return static_cast<void>(reader.skip_rest());
  }
  attempting([&] { records.flush(); });
}

void attempt_members(LiteralReader& reader, const std::string& prefix, const SizeCollector& fresh,
                     std::vector<Attempt>& attempts) {
  while (reader.next()) {
    const std::string key = prefix + std::string(reader.key());
    const LiteralReader::Kind kind = reader.begin_value();
    if (kind == LiteralReader::Kind::object) attempt_members(reader, key + '.', fresh, attempts);
    if (kind != LiteralReader::Kind::list) continue;
    if (attempts.size() == kMostLists) refuse("an object has more than {} lists", kMostLists);
    Attempt& attempt = attempts.emplace_back(Attempt{key, fresh});
    attempt.is_asked_for = !key.empty() && key == fresh.options().column;
    if (attempt.is_asked_for) attempt.sizes.forget_column();
    attempt_list(reader, attempt);
  }
}

/// 0 for a list that cannot hold the sizes, and more the likelier it is to.
int likelihood(const Attempt& attempt, const SizeOptions& options) {
  if (attempt.is_asked_for) return 4;
  if (!options.column.empty() && !attempt.has_sizes) return 0;
  if (attempt.key == "images" && attempt.shape == Record::Shape::object) return 3;
  if (!attempt.has_sizes) return 0;
  if (options.offsets && names_offsets(attempt.key)) return 3;
  const NameHint hint = hint_of(attempt.key, attempt.shape == Record::Shape::list);
  return hint == NameHint::size ? 2 : hint == NameHint::none ? 1 : 0;
}

Attempt& likeliest(std::vector<Attempt>& attempts, const SizeOptions& options) {
  if (attempts.empty()) refuse("it holds no list of sizes");
  if (attempts.size() == 1 && attempts[0].refusal) return attempts[0];
  const auto rank = [&](const Attempt& attempt) { return likelihood(attempt, options); };
  Attempt& best = *std::ranges::max_element(attempts, {}, rank);
  std::vector<std::string> rivals;
  bool all_agree = rank(best) > 0;
  for (const Attempt& attempt : attempts) {
    if (rank(attempt) != rank(best)) continue;
    rivals.push_back(quote(attempt.key));
    // A tokenizer's ids and its mask are one answer.
    all_agree = all_agree && (&attempt == &best || attempt.sizes.has_same_sizes(best.sizes));
  }
  const auto holds_counts = [&](const Attempt& attempt) {
    return &attempt != &best && names_count(attempt.key);
  };
  if (options.column.empty() && std::ranges::any_of(attempts, holds_counts))
    refuse(
        "its lists may be a histogram; save a table under the header length,count, or choose with "
        "--column");
  if (all_agree) return best;
  if (rank(best) == 0 && !options.column.empty()) {
    refuse("there is no column {}; its lists are {}", quote(options.column), alternatives(rivals));
  }
  refuse("the sizes could be in the list {}; choose with --column", alternatives(rivals));
}

}  // namespace

void read_document(LiteralReader& reader, SizeCollector& sizes) {
  std::vector<Attempt> attempts;
  at_place("line", reader.line(), [&] { attempt_members(reader, "", sizes, attempts); });
  Attempt& chosen = likeliest(attempts, sizes.options());
  if (chosen.refusal) std::rethrow_exception(chosen.refusal);
  sizes = std::move(chosen.sizes);
  if (!chosen.is_asked_for) sizes.note(fmt::format("read the list {}", quote(chosen.key)));
}

}  // namespace jagbench
