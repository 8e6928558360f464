#include "libreyolo/models/grounding_dino/captions.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/text/unicode.h"

namespace libreyolo::models::grounding_dino {

namespace {

constexpr size_t kMostTokens = 256, kMostCaptions = 32;

// Runs of letters and digits, without an article before them.
std::vector<std::string> WordsOf(std::span<const std::string> pieces) {
  std::string joined;
  for (const std::string& piece : pieces)
    joined += piece.starts_with("##") ? piece.substr(2) : " " + piece;
  std::u32string characters = text::Decode(text::Lowered(joined));
  std::ranges::replace_if(
      characters, [](char32_t c) { return !absl::StrContains("LMN", text::CategoryOf(c)[0]); },
      U' ');
  std::vector<std::string> words = absl::StrSplit(text::Encode(characters), ' ', absl::SkipEmpty());
  words.erase(words.begin(), std::ranges::find_if(words, [](const std::string& word) {
                return word != "a" && word != "an" && word != "the";
              }));
  return words;
}

bool Holds(const std::vector<std::string>& whole, const std::vector<std::string>& part) {
  return !std::ranges::search(whole, part).empty();
}

void Append(const Texts& texts, int id, int owner, Caption& caption) {
  BertText& text = caption.text;
  const bool starts = text.ids.empty() || caption.pieces.back() == "[CLS]" ||
                      caption.pieces.back() == "." || caption.pieces.back() == "?";
  text.places.push_back(starts ? 0 : text.places.back() + 1);
  text.phrases.push_back(starts ? static_cast<int>(text.ids.size()) : text.phrases.back());
  text.ids.push_back(id);
  caption.pieces.push_back(texts.tokenizer.Piece(id));
  caption.owners.push_back(owner);
}

}  // namespace

int Captions::ClassOf(const Caption& caption, std::span<const float> scores,
                      float threshold) const {
  std::vector<std::string> chosen;
  for (size_t i = 1; i < std::min(scores.size(), kMostTokens - 1); ++i) {
    if (scores[i] > threshold) chosen.push_back(caption.pieces[i]);
  }
  const std::vector<std::string> phrase = WordsOf(chosen);
  // Names that BERT cannot spell all read alike, so the best token's own class comes first.
  const int owner = caption.owners[std::ranges::max_element(scores) - scores.begin()];
  if (owner >= 0 && !chosen.empty() && words[owner] == phrase) return owner;
  if (phrase.empty()) return -1;
  if (const auto same = std::ranges::find(words, phrase); same != words.end())
    return static_cast<int>(same - words.begin());
  const auto overlaps = [&](const std::vector<std::string>& name) {
    return Holds(phrase, name) || Holds(name, phrase);
  };
  return std::ranges::count_if(words, overlaps) == 1
             ? static_cast<int>(std::ranges::find_if(words, overlaps) - words.begin())
             : -1;
}

absl::StatusOr<Captions> WriteCaptions(const Texts& texts) {
  if (!texts.templates.empty())
    return Invalid("grounding_dino takes no templates. Leave them out.");
  Captions captions;
  const std::vector<int> marks = texts.tokenizer.Encode("");
  for (int id = 0; const std::string& name : texts.names) {
    const std::vector<int> marked = texts.tokenizer.Encode(absl::StrCat("a ", name, "."));
    if (marked.size() > kMostTokens)
      return Invalid("the prompt '", name, "' is too long: it has ", marked.size(),
                     " tokens, and this model reads ", kMostTokens, ". Shorten it.");
    if (captions.all.empty() ||
        captions.all.back().pieces.size() + marked.size() - 1 > kMostTokens) {
      if (captions.all.size() == kMostCaptions)
        return Invalid("the prompt is too long: this model reads ", kMostCaptions * kMostTokens,
                       " tokens, which end at class ", id + 1, ". Name fewer.");
      Append(texts, marks[0], -1, captions.all.emplace_back());
    }
    Caption& caption = captions.all.back();
    for (const int token : std::span(marked).subspan(1, marked.size() - 2))
      Append(texts, token, id, caption);
    const auto own = std::span(caption.pieces).last(marked.size() - 2);
    if (std::ranges::count(own, "[UNK]") > 0)
      Warn(absl::StrCat("BERT's vocabulary cannot spell all of '", name,
                        "', so the model reads only a part."));
    captions.words.push_back(WordsOf(own));
    ++id;
  }
  for (Caption& caption : captions.all) Append(texts, marks[1], -1, caption);
  return captions;
}

PyValue DescribeCaptions(const Captions& captions) {
  PySequence all;
  for (const Caption& caption : captions.all) {
    PySequence tokens;
    for (size_t i = 0; i < caption.pieces.size(); ++i)
      tokens.items.emplace_back(PySequence{{caption.pieces[i], caption.owners[i]}});
    all.items.emplace_back(std::move(tokens));
  }
  return all;
}

absl::StatusOr<Captions> ReadCaptions(const PyValue& described, int classes) {
  const absl::Status damaged = Invalid("its \"captions\" are missing or damaged. Export it again.");
  const auto* all = described.As<PySequence>();
  if (!all || all->items.empty() || all->items.size() > kMostCaptions) return damaged;
  Captions captions;
  std::vector<std::vector<std::string>> pieces_of_class(classes);
  for (const PyValue& item : all->items) {
    const auto* tokens = item.As<PySequence>();
    if (!tokens || tokens->items.empty() || tokens->items.size() > kMostTokens) return damaged;
    Caption& caption = captions.all.emplace_back();
    for (const PyValue& token : tokens->items) {
      const auto* pair = token.As<PySequence>();
      const auto* owner = pair && pair->items.size() == 2 ? pair->items[1].As<int64_t>() : nullptr;
      if (!owner || *owner < -1 || *owner >= classes) return damaged;
      caption.pieces.push_back(pair->items[0].Str());
      caption.owners.push_back(static_cast<int>(*owner));
      if (*owner >= 0) pieces_of_class[*owner].push_back(caption.pieces.back());
    }
    const std::vector<int> zeros(caption.pieces.size());
    caption.text = {zeros, zeros, zeros};
  }
  for (const std::vector<std::string>& pieces : pieces_of_class)
    captions.words.push_back(WordsOf(pieces));
  return captions;
}

}  // namespace libreyolo::models::grounding_dino
