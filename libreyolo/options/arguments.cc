#include "libreyolo/options/arguments.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text.h"
#include "libreyolo/options/errors.h"

namespace libreyolo {
namespace {

// One word, taken apart.
struct Word {
  bool dashed = false;
  std::string key;
  std::optional<std::string_view> value;
};

Word Split(std::string_view text) {
  Word word = {.dashed = absl::ConsumePrefix(&text, "--")};
  const size_t equals = text.find('=');
  if (equals != text.npos) word.value = text.substr(equals + 1);
  word.key = text.substr(0, equals);
  std::ranges::replace(word.key, '-', '_');
  return word;
}

const Option* Find(const Options& options, std::string_view key) {
  const auto found = std::ranges::find(options, key, &Option::key);
  return found == options.end() ? nullptr : &*found;
}

// The flag that `word` switches off, as in `--no-save`.
const Option* FindNegated(const Options& options, const Word& word) {
  if (word.value || !word.key.starts_with("no_")) return nullptr;
  const Option* option = Find(options, std::string_view(word.key).substr(3));
  return option != nullptr && option->type == Option::Type::kFlag ? option : nullptr;
}

absl::Status UnknownKey(std::string_view text, const Word& word, const Options& options) {
  std::vector<std::string> keys;
  for (const Option& option : options) keys.emplace_back(option.key);
  if (word.dashed || word.value) {
    return Fail(kConfigUnknownKey, absl::StrCat("Unknown key '", word.key, "'."),
                DidYouMean(word.key, keys, "--help lists the keys."));
  }
  return Fail(
      kConfigUnknownKey, absl::StrCat("Unexpected word '", text, "'."),
      DidYouMean(text, keys, "Write key=value, and quote a value that holds spaces or wildcards."));
}

absl::StatusOr<double> NumberOf(const Option& option, std::string_view text) {
  const auto must_be = [&](ErrorCode code, std::string_view what) {
    return Fail(code, absl::StrCat(option.key, " must be ", what, ", but it is '", text, "'."));
  };
  if (option.type == Option::Type::kFlag) {
    bool flag = false;
    if (!absl::SimpleAtob(text, &flag)) return must_be(kConfigTypeError, "true or false");
    return flag ? 1 : 0;
  }
  double number = 0;
  const bool parsed = absl::SimpleAtod(text, &number) && !std::isnan(number);
  if (option.type == Option::Type::kInteger && !(parsed && number == std::floor(number))) {
    return must_be(kConfigTypeError, "a whole number");
  }
  if (!parsed) return must_be(kConfigTypeError, "a number, such as 0.5");
  if (number < option.min || number > option.max) {
    return must_be(kConfigRangeError,
                   absl::StrFormat("from %.10g to %.10g", option.min, option.max));
  }
  return number;
}

}  // namespace

Options Joined(std::initializer_list<Options> groups) {
  Options all;
  for (const Options& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

// Shells leave the tilde of `--key=~/file` alone, and most that of `key=~/file` too.
std::string Arguments::WithHomeExpanded(std::string_view text) const {
  return !home_.empty() && text.starts_with("~/") ? absl::StrCat(home_, text.substr(1))
                                                  : std::string(text);
}

absl::StatusOr<Arguments> Arguments::Parse(std::span<const std::string> words,
                                           const Options& options, bool takes_operands) {
  return ParseWithHome(words, options, takes_operands, std::getenv("HOME"));
}

absl::StatusOr<Arguments> Arguments::ParseRemote(std::span<const std::string> words,
                                                 const Options& options) {
  return ParseWithHome(words, options, /*takes_operands=*/false, /*home=*/nullptr);
}

absl::StatusOr<Arguments> Arguments::ParseWithHome(std::span<const std::string> words,
                                                   const Options& options, bool takes_operands,
                                                   const char* home) {
  Arguments arguments;
  if (home != nullptr) arguments.home_ = home;
  std::map<std::string_view, std::string_view> typed;
  for (size_t i = 0; i < words.size(); ++i) {
    const Word word = Split(words[i]);
    const Option* option = Find(options, word.key);
    if (const Option* negated = FindNegated(options, word)) {
      typed[negated->key] = "false";
    } else if (option == nullptr) {
      if (!takes_operands || word.dashed || word.value) return UnknownKey(words[i], word, options);
      arguments.operands_.push_back(words[i]);
    } else if (word.value || option->type == Option::Type::kFlag) {
      typed[option->key] = word.value.value_or("true");
    } else if (word.dashed && i + 1 < words.size() && !words[i + 1].starts_with("--")) {
      typed[option->key] = words[++i];
    } else {
      return Fail(kConfigTypeError, absl::StrCat(option->key, " needs a value."),
                  absl::StrCat("Write ", option->key, "=VALUE, with no spaces around the sign."));
    }
  }

  for (const Option& option : options) {
    const auto entry = typed.find(option.key);
    bool flag = false;
    if (!option.path_key.empty() && entry != typed.end() && !entry->second.empty() &&
        entry->second != "None" && !absl::SimpleAtob(entry->second, &flag)) {
      typed[option.path_key] = std::exchange(entry->second, "true");
    }
  }

  for (const Option& option : options) {
    const auto entry = typed.find(option.key);
    // Usually an unset shell variable, so the default is not what was meant.
    if (entry != typed.end() && entry->second.empty()) {
      return Fail(kConfigTypeError, absl::StrCat("The value of ", option.key, " is empty."));
    }
    Value& value = arguments.values_[option.key];
    value.given = entry != typed.end() && entry->second != "None";
    value.text = arguments.WithHomeExpanded(value.given ? entry->second
                                                        : std::string_view(option.default_value));
    if (option.required && !value.given) {
      return Fail(kConfigRequiredKey, absl::StrCat("The key '", option.key, "' is required."),
                  absl::StrCat("Add ", option.key, "=... ", option.help));
    }
    if (option.type != Option::Type::kText && !value.text.empty()) {
      LY_ASSIGN_OR_RETURN(value.number, NumberOf(option, value.text));
    }
  }
  return arguments;
}

const Arguments::Value& Arguments::At(std::string_view key) const {
  ABSL_CHECK(values_.contains(key)) << key << " is not among the subcommand's options";
  return values_.at(key);
}

bool Arguments::Has(std::string_view key) const { return At(key).given; }
const std::string& Arguments::Text(std::string_view key) const { return At(key).text; }
bool Arguments::Flag(std::string_view key) const { return At(key).number != 0; }
int Arguments::Integer(std::string_view key) const { return static_cast<int>(At(key).number); }
double Arguments::Number(std::string_view key) const { return At(key).number; }

void Arguments::FillFrom(const Arguments& others) {
  for (auto& [key, value] : values_) {
    if (!value.given && others.values_.contains(key) && others.Has(key)) value = others.At(key);
  }
}

std::vector<std::string> Arguments::List(std::string_view key) const {
  std::string_view rest = absl::StripAsciiWhitespace(Text(key));
  if (rest.starts_with('[') && rest.ends_with(']')) rest = rest.substr(1, rest.size() - 2);
  std::vector<std::string> items;
  while (!(rest = absl::StripLeadingAsciiWhitespace(rest)).empty()) {
    const size_t closing = rest[0] == '"' || rest[0] == '\'' ? rest.find(rest[0], 1) : rest.npos;
    const size_t comma = std::min(rest.find(',', closing == rest.npos ? 0 : closing), rest.size());
    const std::string_view item = absl::StripTrailingAsciiWhitespace(rest.substr(0, comma));
    const bool quoted = closing != rest.npos && closing + 1 == item.size();
    if (!item.empty())
      items.push_back(WithHomeExpanded(quoted ? item.substr(1, closing - 1) : item));
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  return items;
}

bool MentionsFlag(std::span<const std::string> words, std::string_view key) {
  bool flag = false;
  for (const std::string& text : words) {
    const Word word = Split(text);
    if (word.key == key && !absl::SimpleAtob(word.value.value_or("true"), &flag)) flag = false;
    if (word.key == absl::StrCat("no_", key)) flag = false;
  }
  return flag;
}

std::string DidYouMean(std::string_view typed, std::span<const std::string> candidates,
                       std::string_view otherwise) {
  const std::optional<std::string> match = ClosestMatch(typed, candidates);
  return match ? absl::StrCat("Did you mean '", *match, "'?") : std::string(otherwise);
}

}  // namespace libreyolo
