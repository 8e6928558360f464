// BERT's tokenizer.
#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text_file.h"
#include "libreyolo/text/tokenizer.h"
#include "libreyolo/text/unicode.h"
#include "nlohmann/json.hpp"

namespace libreyolo::text {

namespace {

constexpr size_t kLongestWord = 100, kMostPieces = 1 << 20;

bool IsIdeograph(char32_t c) {
  constexpr std::pair<char32_t, char32_t> kBlocks[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kBlocks,
                             [&](auto block) { return c >= block.first && c <= block.second; });
}

// In lower case, without accents. Each ideograph and each mark of punctuation is a word.
std::vector<std::u32string> Words(std::string_view text) {
  std::vector<std::u32string> words(1);
  for (const char32_t c : Decode(Lowered(text), Form::kDecomposed)) {
    const std::string_view kind = CategoryOf(c);
    if (IsSpace(c) && (kind != "Cc" || c == '\t' || c == '\n' || c == '\r')) {
      words.emplace_back();
    } else if (kind[0] == 'P' || (c < 128 && absl::ascii_ispunct(c)) || IsIdeograph(c)) {
      words.insert(words.end(), {{c}, {}});
    } else if (kind != "Mn" && (kind[0] != 'C' || kind == "Cn") && c != 0xFFFD) {
      words.back() += c;
    }
  }
  return words;
}

struct Vocabulary final : Tokenizer {
  std::vector<int> Encode(std::string_view text) const override {
    std::vector<int> all = {ids.at("[CLS]")};
    for (const std::u32string& word : Words(text))
      std::ranges::copy(Spell(word), std::back_inserter(all));
    all.push_back(ids.at("[SEP]"));
    return all;
  }

  std::string Piece(int id) const override { return pieces[id]; }

  // Takes the longest piece each time.
  std::vector<int> Spell(std::u32string_view word) const {
    std::vector<int> spelled;
    for (size_t length = word.size(); !word.empty(); --length) {
      if (length == 0 || length > kLongestWord) return {ids.at("[UNK]")};
      const auto found =
          ids.find((spelled.empty() ? "" : "##") + text::Encode(word.substr(0, length)));
      if (found == ids.end()) continue;
      spelled.push_back(found->second);
      word.remove_prefix(length);
      length = word.size() + 1;
    }
    return spelled;
  }

  std::vector<std::string> pieces;
  std::unordered_map<std::string, int> ids;
};

}  // namespace

Made WordPieces(std::string_view file) try {
  LY_ASSIGN_OR_RETURN(const std::string text, DecodeText(file));
  auto vocabulary = std::make_unique<Vocabulary>();
  std::vector<std::string>& pieces = vocabulary->pieces;
  if (text.starts_with('{')) {
    const nlohmann::json listed = nlohmann::json::parse(text).at("model").at("vocab");
    pieces.resize(listed.size());
    for (const auto& [piece, id] : listed.items()) pieces.at(id.get<size_t>()) = piece;
  } else {
    for (const std::string_view line : absl::StrSplit(text, '\n')) {
      if (pieces.size() == kMostPieces) return Invalid("it has more than ", kMostPieces, " lines.");
      pieces.emplace_back(absl::StripAsciiWhitespace(line));
    }
  }
  for (int id = 0; const std::string& piece : pieces) vocabulary->ids[piece] = id++;
  for (const char* mark : {"[CLS]", "[SEP]", "[UNK]"}) {
    if (!vocabulary->ids.contains(mark))
      return Invalid("it lacks ", mark, ", so it is not BERT's vocabulary. Obtain it again.");
  }
  return vocabulary;
} catch (const std::logic_error&) {
  return Invalid("its ids have gaps. Obtain it again.");
} catch (const nlohmann::json::exception&) {
  return Invalid("it is not a tokenizer's JSON. Obtain it again.");
}

}  // namespace libreyolo::text
