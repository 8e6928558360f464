#include <sys/stat.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "libreyolo/base/files.h"
#include "libreyolo/base/io/walk.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/base/text.h"
#include "libreyolo/base/text_file.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;

TEST(Files, WritesIntoNewFoldersAndReadsBackUpToTheLimit) {
  const fs::path path = NewTempDir() / "a/b/여름.bin";
  const std::string bytes("one\0two", 7);
  ASSERT_OK(WriteFile(path, bytes));
  EXPECT_EQ(ReadFile(path, 7).value(), bytes);
  EXPECT_THAT(ReadFile(path, 6), FailsWith("여름.bin: the file is too large"));
  EXPECT_THAT(ReadFile(path.parent_path(), 1 << 20), FailsWith("Is a directory"));
  EXPECT_EQ(ReadFile(path.parent_path() / "none", 7).status().code(), absl::StatusCode::kNotFound);
}

TEST(Files, AnAbandonedWriteLeavesTheOldFileAlone) {
  const fs::path folder = NewTempDir();
  ASSERT_OK(WriteFile(folder / "x", "old"));
  {
    ASSERT_OK_AND_ASSIGN(AtomicFile file, AtomicFile::Create(folder / "x"));
    ASSERT_OK(file.Append("new"));
  }
  EXPECT_EQ(ReadFile(folder / "x", 9).value(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST(Text, PrintableDisarmsControlsAndKeepsOtherScripts) {
  EXPECT_EQ(Printable("a\x1b[2J\n\xc2\x9b 사람 é"), "a\\x1b[2J\\x0a\\x9b 사람 é");
}

TEST(Text, ClosestMatchForgivesTyposOnly) {
  const std::vector<std::string> keys = {"conf", "iou", "source", "max_det"};
  EXPECT_EQ(ClosestMatch("cnof", keys), "conf");
  EXPECT_EQ(ClosestMatch("MAXDET", keys), "max_det");
  EXPECT_EQ(ClosestMatch("banana", keys), std::nullopt);
}

TEST(Tensor, WidensNarrowFloatsAsTheirStandardsDefine) {
  const struct {
    DType dtype;
    uint16_t bits;
    float want;
  } kCases[] = {
      {DType::kFloat16, 0x3C00, 1},        {DType::kFloat16, 0xFBFF, -65504},
      {DType::kFloat16, 0x0001, 0x1p-24f}, {DType::kFloat16, 0x8000, -0.0f},
      {DType::kFloat16, 0x7C00, INFINITY}, {DType::kBFloat16, 0xC049, -3.140625f},
      {DType::kFloat8E4M3, 0x7E, 448},     {DType::kFloat8E4M3, 0x81, -0x1p-9f},
      {DType::kFloat8E5M2, 0x7B, 57344},   {DType::kFloat8E5M2, 0x01, 0x1p-16f},
  };
  for (const auto& c : kCases) {
    const Tensor tensor = Tensor::Zeros(c.dtype, {});
    std::memcpy(tensor.bytes().data(), &c.bits, tensor.bytes().size());
    EXPECT_EQ(std::bit_cast<uint32_t>(tensor.ToFloat32().floats()[0]),
              std::bit_cast<uint32_t>(c.want))
        << DTypeName(c.dtype) << " " << c.bits;
  }
}

TEST(Files, WritesThroughALinkAndNeverReplacesAPipe) {
  const fs::path folder = NewTempDir();
  fs::create_symlink("real", folder / "link");
  ASSERT_OK(WriteFile(folder / "link", "text"));
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(ReadFile(folder / "real", 9).value(), "text");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(WriteFile(folder / "pipe", "text"), FailsWith("pipe: it is a pipe"));
  EXPECT_TRUE(fs::is_fifo(folder / "pipe"));
}

TEST(Walk, FollowsLinksToFoldersOnceAndNeverUp) {
  const fs::path top = NewTempDir();
  for (const char* file : {"set/a/1", "store/2", "other/3"}) ASSERT_OK(WriteFile(top / file, ""));
  for (const auto& [link, target] : {std::pair("b", "../store"),
                                     {"c", "../store"},
                                     {"latest", "a"},
                                     {"self", "."},
                                     {"up", ".."}})
    fs::create_directory_symlink(target, top / "set" / link);
  std::vector<std::string> files;
  Walk(top / "set", [&](const std::string& path, Entry entry) {
    if (entry == Entry::kFile) files.push_back(fs::path(path).lexically_relative(top));
  });
  EXPECT_THAT(files, ::testing::ElementsAre("set/a/1", "set/b/2"));
}

TEST(Text, BytesThatAreNotUtf8AreEscapedOrRefused) {
  EXPECT_EQ(AsUtf8("猫 caf\xE9 \xC0\x80 \xED\xA0\x80 \xE7\x8C"),
            R"(猫 caf\xe9 \xc0\x80 \xed\xa0\x80 \xe7\x8c)");
  EXPECT_EQ(Printable("\x9B\n"), R"(\x9b\x0a)");
  EXPECT_THAT(DecodeText("names:\n- \xB3\xA4\n"), FailsWith("line 2 is in another encoding"));
  EXPECT_EQ(DecodeText("\xFF\xFE\x2B\x73").value(), "猫");
}

}  // namespace
}  // namespace libreyolo
