// The keys that a subcommand or a request takes, and the values that the user gave them.
#ifndef LIBREYOLO_OPTIONS_ARGUMENTS_H_
#define LIBREYOLO_OPTIONS_ARGUMENTS_H_

#include <initializer_list>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace libreyolo {

struct Option {
  enum class Type { kText, kFlag, kInteger, kNumber };

  std::string_view key;  // Spelled with underscores.
  Type type = Type::kText;
  std::string default_value;  // As it would be typed; empty for none. Flags default to false.
  std::string_view help;
  double min = 0;  // For integers and numbers, both inclusive.
  double max = std::numeric_limits<int>::max();
  bool required = false;
  bool listed = true;  // Otherwise --help leaves it out, because it has no effect on this command.
  // For a flag: another key, which takes any value of this one that is not true or false.
  std::string_view path_key;
};

using Options = std::vector<Option>;

Options Joined(std::initializer_list<Options> groups);

// By the index of the `member` of a row in the library's tables of keys.
inline constexpr Option::Type kTypeOfMember[] = {Option::Type::kFlag, Option::Type::kInteger,
                                                 Option::Type::kNumber, Option::Type::kText};

// Parsing checks every type and range, so reading a declared key cannot fail.
class Arguments {
 public:
  // Mixes `key=value`, `--key value`, `--key=value`, and for flags `key`, `--key` and `--no-key`.
  // The last value of a key wins. Other words are operands, if `takes_operands`, or else errors.
  static absl::StatusOr<Arguments> Parse(std::span<const std::string> words, const Options& options,
                                         bool takes_operands = false);
  // The same for words that came over the network, where `~/` means nothing.
  static absl::StatusOr<Arguments> ParseRemote(std::span<const std::string> words,
                                               const Options& options);

  // Whether the user gave the key a value. `key=None` gives none.
  bool Has(std::string_view key) const;

  const std::string& Text(std::string_view key) const;
  bool Flag(std::string_view key) const;
  // Require a value or a default.
  int Integer(std::string_view key) const;
  double Number(std::string_view key) const;
  // The same four, chosen by the type of `value`.
  void Read(std::string_view key, std::string& value) const { value = Text(key); }
  void Read(std::string_view key, bool& value) const { value = Flag(key); }
  void Read(std::string_view key, int& value) const { value = Integer(key); }
  void Read(std::string_view key, double& value) const { value = Number(key); }
  // The items of `[a, b]` or `a,b`. An item may be quoted, and then holds its commas.
  std::vector<std::string> List(std::string_view key) const;

  // Takes the values that `others`, parsed with the same options, give to keys that have none here.
  void FillFrom(const Arguments& others);

  const std::vector<std::string>& operands() const { return operands_; }

 private:
  struct Value {
    std::string text;
    bool given = false;
    double number = 0;  // Also a flag's value.
  };

  static absl::StatusOr<Arguments> ParseWithHome(std::span<const std::string> words,
                                                 const Options& options, bool takes_operands,
                                                 const char* home);
  const Value& At(std::string_view key) const;
  std::string WithHomeExpanded(std::string_view text) const;

  std::string home_;  // Empty if there is none.
  std::map<std::string_view, Value> values_;
  std::vector<std::string> operands_;
};

// Reads the common flag `key` alone, so that it also applies to an error in the other words.
bool MentionsFlag(std::span<const std::string> words, std::string_view key);

// "Did you mean '...'?", or `otherwise` if no candidate is near `typed`.
std::string DidYouMean(std::string_view typed, std::span<const std::string> candidates,
                       std::string_view otherwise);

}  // namespace libreyolo

#endif  // LIBREYOLO_OPTIONS_ARGUMENTS_H_
