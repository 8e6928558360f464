// Worked out from each method's description. tools/parity/published_test.cc has real vocabularies.
#include "libreyolo/text/tokenizer.h"

#include "libreyolo/testing/testing.h"
#include "libreyolo/text/unicode.h"

namespace libreyolo::text {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> PiecesOf(const Tokenizer& tokenizer, std::string_view text) {
  std::vector<std::string> pieces;
  for (const int id : tokenizer.Encode(text)) pieces.push_back(tokenizer.Piece(id));
  return {pieces.begin() + 1, pieces.end() - 1};
}

TEST(Unicode, LowersAndStripsAsPythonDoes) {
  EXPECT_EQ(Lowered("ΟΔΟΣ Σ İЖ"), "οδος σ i̇ж");
  EXPECT_EQ(Stripped("\u3000 a b\u00A0\n"), "a b");
  EXPECT_FALSE(IsUtf8("caf\xE9"));
}

TEST(WordPieces, TakeTheLongestPieceEachTime) {
  for (const char* file :
       {"[UNK]\n[CLS]\n[SEP]\nun\nuna\n##ble\n##a\n猫\n,\n",
        "\xEF\xBB\xBF[UNK]\r\n[CLS]\r\n[SEP]\r\nun\r\nuna\r\n##ble\r\n##a\r\n猫\r\n,",
        R"({"model": {"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "un": 3, "una": 4, "##ble": 5,
                                "##a": 6, "猫": 7, ",": 8}}})"}) {
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, WordPieces(file));
    EXPECT_THAT(tokenizer->Encode("UNÁble,猫犬 unx"), ElementsAre(1, 4, 5, 8, 7, 0, 0, 2));
  }
}

TEST(BytePairs, MergeInTheFilesOrder) {
  for (const char* file : {"#version: 0.2\nb c</w>\na b\n",
                           "\xEF\xBB\xBF"
                           "b c</w>\r\na b\r\n\r\n",
                           R"({"model": {"merges": [["b", "c</w>"], "a b"]}})"}) {
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, BytePairs(file));
    EXPECT_THAT(
        PiecesOf(*tokenizer, "ABC abd's 12 é"),
        ElementsAre("a", "bc</w>", "ab", "d</w>", "'", "s</w>", "1</w>", "2</w>", "Ã", "©</w>"));
    EXPECT_THAT(tokenizer->Encode("!"), ElementsAre(514, 256, 515));
  }
  EXPECT_EQ(Tidied("“ﬁｎｅ”"), "\"fine\"");
}

TEST(Tokenizers, RefuseOtherFiles) {
  for (const char* file : {"", "{", "{}", "one two three", R"({"model": {"vocab": {"a": 7}}})"}) {
    for (const auto make : {WordPieces, BytePairs, SentencePieces})
      EXPECT_THAT(make(file).status(), FailsWith("Obtain it again")) << file;
  }
}

}  // namespace
}  // namespace libreyolo::text
