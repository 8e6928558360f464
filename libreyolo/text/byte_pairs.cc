// CLIP's tokenizer.
#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/invalid.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text_file.h"
#include "libreyolo/text/tokenizer.h"
#include "libreyolo/text/unicode.h"
#include "nlohmann/json.hpp"

namespace libreyolo::text {

namespace {

constexpr char kEnd[] = "</w>";
constexpr int kBytes = 256, kMostMerges = 48894;

// Runs of letters, single digits, runs of other signs, and the endings of English contractions.
std::vector<std::string> Words(std::u32string_view text) {
  const auto kind = [](char32_t c) {
    const char major = CategoryOf(c)[0];
    return IsSpace(c) ? ' ' : major == 'L' || major == 'N' ? major : '?';
  };
  std::vector<std::string> words;
  while (!text.empty()) {
    size_t length = 1;
    while (kind(text[0]) != 'N' && length < text.size() && kind(text[length]) == kind(text[0]))
      ++length;
    for (const std::u32string_view ending : {U"'s", U"'t", U"'re", U"'ve", U"'m", U"'ll", U"'d"}) {
      if (text.starts_with(ending)) length = ending.size();
    }
    if (kind(text[0]) != ' ') words.push_back(Encode(text.substr(0, length)));
    text.remove_prefix(length);
  }
  return words;
}

// The ids are those of the bytes, of the bytes that end a word, of the merges, and of two marks.
struct Merges final : Tokenizer {
  Merges() {
    const auto shows = [](int byte) {
      return byte > ' ' && (byte < 0x7F || byte > 0xA0) && byte != 0xAD;
    };
    std::iota(bytes.begin(), bytes.end(), 0);
    std::ranges::stable_partition(bytes, shows);
    for (const char* suffix : {"", kEnd}) {
      char32_t stand_in = kBytes;
      for (const int byte : bytes)
        Add(text::Encode(std::u32string(1, shows(byte) ? byte : stand_in++)) + suffix);
    }
  }

  void Add(const std::string& piece) {
    ids[piece] = static_cast<int>(pieces.size());
    pieces.push_back(piece);
  }

  std::vector<int> Encode(std::string_view text) const override {
    const int start = static_cast<int>(pieces.size());
    std::vector<int> all = {start};
    for (const std::string& word : Words(Decode(Lowered(text), Form::kComposed)))
      std::ranges::copy(Spell(word), std::back_inserter(all));
    all.push_back(start + 1);
    return all;
  }

  std::string Piece(int id) const override { return id < std::ssize(pieces) ? pieces[id] : ""; }

  std::vector<int> Spell(const std::string& word) const {
    std::vector<int> parts;
    for (const uint8_t byte : word)
      parts.push_back(static_cast<int>(std::ranges::find(bytes, byte) - bytes.begin()));
    parts.back() += kBytes;
    while (true) {
      std::pair<int, size_t> earliest = {INT_MAX, 0};
      for (size_t i = 0; i + 1 < parts.size(); ++i) {
        if (const auto found = merged.find({parts[i], parts[i + 1]}); found != merged.end())
          earliest = std::min(earliest, {found->second, i});
      }
      if (earliest.first == INT_MAX) return parts;
      parts[earliest.second] = earliest.first;
      parts.erase(parts.begin() + earliest.second + 1);
    }
  }

  std::array<int, kBytes> bytes;
  std::vector<std::string> pieces;
  std::unordered_map<std::string, int> ids;
  std::map<std::pair<int, int>, int> merged;
};

}  // namespace

Made BytePairs(std::string_view file) try {
  LY_ASSIGN_OR_RETURN(const std::string text, DecodeText(file));
  std::vector<std::string> lines;
  if (text.starts_with('{')) {
    const nlohmann::json listed = nlohmann::json::parse(text).at("model").at("merges");
    for (const nlohmann::json& pair : listed)
      lines.push_back(pair.is_string() ? pair.get<std::string>()
                                       : absl::StrJoin(pair.get<std::vector<std::string>>(), " "));
  } else {
    for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
      if (lines.size() < kMostMerges && !absl::StrContains(line, "#version"))
        lines.emplace_back(line);
    }
  }
  if (lines.empty()) return Invalid("it lists no merges. Obtain it again.");
  auto merges = std::make_unique<Merges>();
  for (const std::string& line : lines) {
    const std::vector<std::string> parts =
        absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (parts.size() != 2 || !merges->ids.contains(parts[0]) || !merges->ids.contains(parts[1]))
      return Invalid("its merge ", merges->merged.size() + 1,
                     " is not two earlier pieces. Obtain it again.");
    merges->merged[{merges->ids[parts[0]], merges->ids[parts[1]]}] =
        static_cast<int>(merges->pieces.size());
    merges->Add(parts[0] + parts[1]);
  }
  return merges;
} catch (const nlohmann::json::exception&) {
  return Invalid("it is not a tokenizer's JSON. Obtain it again.");
}

std::string Tidied(std::string_view text) {
  std::u32string tidy;
  for (const char32_t c : Decode(text)) {
    if (c == 0x2BC || (c >= 0x2018 && c <= 0x201F)) {
      tidy += c < 0x201C ? '\'' : '"';
    } else if ((c >= 0xFB00 && c <= 0xFB06) || (c > 0xFF00 && c < 0xFFF0) || c == 0x132 ||
               c == 0x133) {
      tidy += Decode(Encode({&c, 1}), Form::kCompatible);
    } else if (c != 0xFEFF && (c > 0x7F || CategoryOf(c) != "Cc" || IsSpace(c))) {
      tidy += c;
    }
  }
  return Encode(tidy);
}

}  // namespace libreyolo::text
