#include "harness/supervisor/sizes/files/literal_sizes.h"

#include <algorithm>

#include <exception>
#include "harness/model/text/numbers.h"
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

/// Reads the rest of an object of which one list holds the sizes, as `images` does in a COCO file.
void read_document(LiteralReader& reader, SizeCollector& sizes) {
  std::vector<Attempt> attempts;
  at_place("line", reader.line(), [&] { attempt_members(reader, "", sizes, attempts); });
  Attempt& chosen = likeliest(attempts, sizes.options());
  if (chosen.refusal) std::rethrow_exception(chosen.refusal);
  sizes = std::move(chosen.sizes);
  if (!chosen.is_asked_for) sizes.note(fmt::format("read the list {}", quote(chosen.key)));
}

using Kind = LiteralReader::Kind;

/// Where a text keeps its items.
enum class Arrangement {
  /// One after another, as in JSON Lines.
  sequence,
  list,
  /// One for each key of an object.
  map,
  /// In one of an object's lists.
  document,
};

/// An object with more lists than this has one for each item.
constexpr size_t kMostDocumentLists = 16;

/// The members of the outermost object.
struct Outline {
  void add(const std::string& key, Kind kind, const SizeOptions& options) {
    if (members++ == 0) first_kind = kind;
    one_kind = one_kind && kind == first_kind;
    numbers_as_keys = numbers_as_keys && parse_number(key);
    // Past these, the keys are the items' ids, whatever they look like.
    if (members > kMostDocumentLists) return;
    const bool is_list = kind == Kind::list;
    names_a_column =
        names_a_column || key == options.column || hint_of(key, is_list) == NameHint::size;
  }

  Arrangement arrangement() const {
    const size_t least = first_kind == Kind::list ? kMostDocumentLists + 1 : 2;
    if (one_kind && members >= least && !names_a_column) return Arrangement::map;
    return may_hold_items ? Arrangement::document : Arrangement::sequence;
  }

  size_t members = 0;
  Kind first_kind = Kind::word;
  bool one_kind = true;
  bool numbers_as_keys = true;
  bool names_a_column = false;
  bool may_hold_items = false;
};

void outline_members(LiteralReader& reader, const SizeOptions& options, Outline& outline) {
  while (reader.next()) {
    const std::string key(reader.key());
    const Kind kind = reader.begin_value();
    outline.add(key, kind, options);
    if (kind == Kind::word || kind == Kind::string) continue;
    if (kind == Kind::list && !reader.next()) continue;
    const Kind inner = kind == Kind::list ? reader.begin_value() : Kind::word;
    const bool nested = inner == Kind::list || inner == Kind::object;
    // A flat list of ids is one item's tokens.
    outline.may_hold_items = outline.may_hold_items || nested || kind == Kind::object ||
                             hint_of(key, false) != NameHint::not_size || names_offsets(key);
    if (nested) reader.skip_rest();
    reader.skip_rest();
  }
}

Arrangement arrangement_of(std::string_view head, bool is_json_lines, const SizeOptions& options) {
  TextStream text(head);
  LiteralReader reader(text);
  Kind kind = Kind::list;
  Outline outline;
  try {
    reader.at_end();
    kind = reader.begin_value();
    if (kind == Kind::word || kind == Kind::string) return Arrangement::sequence;
    kind == Kind::list ? static_cast<void>(reader.skip_rest())
                       : outline_members(reader, options, outline);
    if (!reader.at_end()) {
      // Stray words after a list are a fault, and do not make it the first of many.
      if (kind == Kind::object || reader.begin_value() == Kind::list) return Arrangement::sequence;
    }
  } catch (const InputError&) {
    // The head ends inside the first value, or it has a fault that reading will find again.
    outline.may_hold_items = true;
  }
  if (kind == Kind::list) return Arrangement::list;
  if (is_json_lines) return Arrangement::sequence;
  const Arrangement arrangement = outline.arrangement();
  if (arrangement == Arrangement::map && outline.first_kind == Kind::word &&
      outline.numbers_as_keys) {
    refuse(
        "its keys could be lengths with their counts, or the ids of lengths; save a list, or a "
        "table under the header length,count");
  }
  return arrangement;
}

}  // namespace

void read_literal_sizes(TextStream& text, std::string_view head, bool is_json_lines,
                        SizeCollector& sizes) {
  const Arrangement arrangement = arrangement_of(head, is_json_lines, sizes.options());
  LiteralReader reader(text);
  // Only faults of syntax are where the reader stands.
  const auto reading = [&](const auto& step) { at_place("line", reader.line(), step); };
  const bool is_sequence = arrangement == Arrangement::sequence;
  if (!is_sequence) {
    reading([&] {
      reader.at_end();
      reader.begin_value();
    });
  }
  if (arrangement == Arrangement::map) sizes.note("took each of its keys for an item");

  if (arrangement == Arrangement::document) {
    read_document(reader, sizes);
  } else {
    RecordSizes records(sizes);
    Record record;
    for (bool more = true; more;) {
      reading([&] {
        more = is_sequence ? !reader.at_end() : reader.next();
        if (more) record.read(reader, records.wanted_keys());
      });
      more ? records.add(record) : records.flush();
    }
  }
  reading([&] {
    if (reader.at_end()) return;
    const Kind kind = reader.begin_value();
    refuse("{} follows the end of the sizes",
           kind == Kind::word || kind == Kind::string ? quote(reader.text()) : "another value");
  });
}

}  // namespace jagbench
