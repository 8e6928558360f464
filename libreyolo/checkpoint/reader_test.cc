#include "libreyolo/checkpoint/reader.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/fuzz/samples.h"
#include "libreyolo/checkpoint/writer.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo {
namespace {

using namespace std::string_literals;
using namespace samples;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::EndsWith;

constexpr ReadOptions kWithStandIns = {.allow_stand_ins = true};

absl::StatusOr<TorchFile> Parse(const std::string& bytes, const ReadOptions& options = {}) {
  return ParseTorchFile(std::as_bytes(std::span(bytes)), options);
}

absl::StatusOr<TorchFile> ParseBody(const std::string& body, const ReadOptions& options = {}) {
  return Parse(ZipFile(body, CountingFloats(12)), options);
}

std::string Repeated(const std::string& piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

TEST(Reader, GathersViewsFromEveryContainer) {
  const struct {
    int64_t offset;
    Shape shape, strides;
    std::vector<float> want;
  } kViews[] = {
      {2, {2, 2}, {2, 1}, {2, 3, 4, 5}},
      {1, {2, 3}, {1, 4}, {1, 5, 9, 2, 6, 10}},
      {7, {3}, {0}, {7, 7, 7}},
      {11, {}, {}, {11}},
      {3, {1, 2}, {int64_t{1} << 62, 5}, {3, 8}},
      {12, {0, 5}, {5, 1}, {}},
  };
  const std::string floats = CountingFloats(12);
  for (const auto& [offset, shape, strides, want] : kViews) {
    const std::string view = View(12, offset, shape, strides);
    for (const std::string& bytes :
         {ZipFile(view, floats), ZipFile(view, floats, {.deflate = true}),
          ZipFile(view, floats, {.zip64 = true, .streamed = true}),
          ZipFile(view, floats, {.checksums = false}), LegacyFile(view, floats)}) {
      ASSERT_OK_AND_ASSIGN(const TorchFile file, Parse(bytes));
      EXPECT_EQ(file.value.As<Tensor>()->shape(), shape);
      EXPECT_THAT(file.value.As<Tensor>()->floats(), ElementsAreArray(want));
    }
  }
}

TEST(Reader, RefusesViewsOutsideTheirStorage) {
  constexpr int64_t kHuge = int64_t{1} << 62;
  const struct {
    std::string view;
    const char* want;
  } kCases[] = {
      {View(12, 1, {12}, {1}), "outside"},
      {View(12, -1, {2}, {1}), "outside"},
      {View(12, 5, {2}, {-1}), "outside"},
      {View(12, 12, {}, {}), "outside"},
      {View(12, 13, {0}, {1}), "outside"},
      {View(12, 0, {5}, {kHuge}), "outside"},
      {View(12, 0, {2, 2}, {1}), "outside"},
      {View(12, 0, {-2}, {1}), "shape [-2]"},
      {View(12, 0, {0, kHuge, kHuge}, {1, 1, 1}), "bytes in a tensor"},
      {View(12, 0, {1 << 30}, {0}), "for a file of its size"},
      {View(12, 0, Shape(33, 1), Shape(33, 1)), "dimensions"},
      {View(13, 0, {2}, {1}), "does not have its 52 bytes"},
      {Tuple({View(12, 0, {2}, {1}), View(99, 0, {99}, {1})}), "two sizes"},
  };
  for (const auto& [view, want] : kCases) EXPECT_THAT(ParseBody(view), FailsWith(want));
  EXPECT_THAT(Parse(LegacyFile(View(13, 0, {2}, {1}), CountingFloats(12))),
              FailsWith("wrong size"));
}

TEST(Reader, ChecksEveryInstruction) {
  const struct {
    std::string body;
    const char* want;
  } kCases[] = {
      {"", "empty stack"},
      {"N(\x85", "empty stack"},
      {"Nt", "lacks a mark"},
      {"h\x05", "never defined"},
      {"Nr\xFF\xFF\xFF\x7F", "memo entries"},
      {"}(Nu", "has no value"},
      {"]NNs", "wrong kind"},
      {"}Na", "wrong kind"},
      {"]}b", "wrong kind"},
      {"N)R", "cannot be called"},
      {Global("torch", "Size") + "NR", "not a tuple"},
      {"NQ", "not a storage"},
      {"X\xFF\xFF\xFF\x7F", "truncated"},
      {"(ios\nsystem\n", "instruction 0x69"},
      {"N" + std::string(101, '\x85'), "nesting"},
      {std::string(4'000'000, '('), "instructions"},
      // Each level holds the one before it twice.
      {"Nq\0"s + Repeated("h\0\x86q\0"s, 60), "shared values"},
  };
  for (const auto& [body, want] : kCases) EXPECT_THAT(ParseBody(body), FailsWith(want));
}

TEST(Reader, SurvivesACycle) {
  ASSERT_OK_AND_ASSIGN(const TorchFile file, ParseBody("]q\0h\0a"s));
  EXPECT_EQ(file.value.Repr(), "[<circular reference>]");
}

TEST(Reader, RefusesDangerousModulesEvenWithStandIns) {
  for (const char* module : {"os", "os.path", "posix", "nt", "sys", "subprocess", "builtins",
                             "__builtin__", "traceback", "linecache"}) {
    EXPECT_THAT(ParseBody(Global(module, "run"), kWithStandIns), FailsWith(".run, which could"));
    EXPECT_THAT(ParseBody(Text(module) + Text("run") + "\x93"), FailsWith(".run, which could"));
  }
  EXPECT_THAT(ParseBody(Global("os", "\x1B[2J")), FailsWith("os.\\x1b[2J"));
}

TEST(Reader, GivesForeignClassesStandInsOnlyOnRequest) {
  const std::string body = Global("argparse", "Namespace") + ")\x81}" + Text("hook") +
                           Global("trainer", "Hook") + Tuple({View(12, 0, {2}, {1})}) + "R}bsb";
  EXPECT_THAT(ParseBody(body), FailsWith("argparse.Namespace"));
  ASSERT_OK_AND_ASSIGN(const TorchFile file, ParseBody(body, kWithStandIns));
  EXPECT_EQ(file.value.Repr(), "{'hook': <trainer.Hook>}");
  EXPECT_THAT(file.foreign_names, ElementsAre("argparse.Namespace", "trainer.Hook"));

  std::string classes;
  for (int i = 0; i < 31; ++i) classes += Global("trainer", absl::StrCat("Class", i));
  EXPECT_OK(ParseBody(classes + classes, kWithStandIns));
  EXPECT_THAT(ParseBody(classes + Global("one", "More"), kWithStandIns), FailsWith("31 foreign"));
}

TEST(Reader, SaysWhatOtherFilesAre) {
  const std::string good = ZipFile(View(12, 0, {12}, {1}), CountingFloats(12));
  std::string flipped = good;
  flipped[good.find(CountingFloats(12)) + 5] ^= 1;
  const std::string legacy = LegacyFile(View(12, 0, {12}, {1}), CountingFloats(12));
  const std::string none = WholePickle("N");
  const struct {
    std::string bytes;
    const char* want;
  } kCases[] = {
      {"", "empty"},
      {good.substr(0, good.size() / 2), "truncated"},
      {legacy.substr(0, legacy.size() - 1), "truncated"},
      {flipped, "checksum"},
      {"\xEF\xBB\xBF\n<!DOCTYPE html>", "HTML"},
      {"version https://git-lfs.github.com/spec/v1\n", "LFS"},
      {"sys_info" + std::string(249, '\0') + "ustar", "tar archive"},
      {"\x08\x07\x12\x07pytorch", "ONNX"},
      {"hello", "not a PyTorch checkpoint"},
      {none, "plain Python pickle"},
      {ZipArchive({{"best.pt", good}}), "unpack it"},
      {ZipArchive({{"a/data.pkl", none}, {"a/constants.pkl", none}}), "TorchScript"},
      {ZipArchive({{"a/data.pkl", none}, {"a/data.pkl", none}}), "duplicate"},
      {ZipArchive({{"a/data.pkl", none}, {"a/byteorder", "big"}}), "big-endian"},
      {ZipFile(Global("ultralytics.nn.tasks", "DetectionModel"), ""), "Ultralytics"},
      {ZipFile(Global("torch._utils", "_rebuild_sparse_tensor"), ""), "sparse"},
  };
  const std::filesystem::path path = NewTempDir() / "model.pt";
  for (const auto& [bytes, want] : kCases) {
    ASSERT_OK(WriteFile(path, bytes));
    EXPECT_THAT(ReadTorchFile(path), ::testing::AllOf(FailsWith(want), FailsWith("model.pt: ")));
  }
  EXPECT_THAT(ReadTorchFile(path.parent_path()), FailsWith("a folder"));
  EXPECT_TRUE(absl::IsNotFound(ReadTorchFile(path.parent_path() / "absent.pt").status()));
}

TEST(Reader, ReadsSafetensors) {
  ASSERT_OK_AND_ASSIGN(const TorchFile file, Parse(SafetensorsSeeds()[0]));
  EXPECT_THAT(file.value["b"].As<Tensor>()->floats(), ElementsAre(0, 1, 2, 3));
  // The upper half of a float32 is its bfloat16.
  EXPECT_THAT(file.value["a"].As<Tensor>()->ToFloat32().floats(), ElementsAre(0, 4));

  const struct {
    const char *header, *want;
  } kCases[] = {
      {R"({"a":)", "not a JSON object"},
      {R"({"a":{"dtype":"F4","shape":[2],"data_offsets":[0,8]}})", "F4"},
      {R"({"a":{"dtype":"F32","shape":[-2],"data_offsets":[0,8]}})", "whole numbers"},
      {R"({"a":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}})", "do not match"},
      {R"({"a":{"dtype":"F32","shape":[3],"data_offsets":[0,12]}})", "truncated"},
      {R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})", "gap"},
      {R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})", "no tensor"},
  };
  for (const auto& [header, want] : kCases) {
    EXPECT_THAT(Parse(SafetensorsFile(header, CountingFloats(2))), FailsWith(want));
  }
}

TEST(Writer, KeepsEveryKindOfValue) {
  const std::filesystem::path path = NewTempDir() / "model.pt";
  const PyValue value = EveryKindOfValue();
  ASSERT_OK(WriteTorchFile(path, value, {.permissions = std::filesystem::perms::owner_read}));
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms::owner_read);

  ASSERT_OK_AND_ASSIGN(const TorchFile file, ReadTorchFile(path));
  EXPECT_THAT(file.value.Repr(),
              EndsWith("'numbers': [None, True, -1, 300, 1099511627776, 0.1, 1e-05, 1e+16, 2.0], "
                       "'big': -18446744073709551616, 'bytes': b'a\\xff', "
                       "'nested': {0: (\"it's\",), 1: {2}}, 'device': torch.device('cpu'), "
                       "'dtype': torch.float16, 'empty': <float32 tensor [0, 3]>, "
                       "'scalar': <int64 tensor []>, 'imgsz_h': 32, 'imgsz_w': 64}"));
  for (const auto& [name, want] : TensorsOf(*value["model"].As<PyDict>())) {
    const Tensor& got = *file.value["model"][name].As<Tensor>();
    EXPECT_EQ(got.dtype(), want.dtype());
    EXPECT_TRUE(std::ranges::equal(got.bytes(), want.bytes())) << name;
  }

  ASSERT_OK_AND_ASSIGN(const TorchFile shapes, ReadTorchFile(path, {.read_elements = false}));
  EXPECT_EQ(shapes.value.Repr(), value.Repr());
  EXPECT_EQ(shapes.value["scalar"].As<Tensor>()->bytes().data(), nullptr);
}

TEST(Writer, StoresTiedTensorsOnce) {
  const std::filesystem::path path = NewTempDir() / "model.pt";
  const Tensor tied = Tensor::Zeros(DType::kFloat32, {1000});
  ASSERT_OK(WriteTorchFile(path, PyDict{{"a", tied}, {"b", tied}}));
  ASSERT_OK_AND_ASSIGN(const TorchFile file, ReadTorchFile(path));
  EXPECT_EQ(file.value["a"].As<Tensor>()->bytes().data(),
            file.value["b"].As<Tensor>()->bytes().data());
}

TEST(Reader, TakesTensorsThatCarryAttributes) {
  const std::string view = View(12, 2, {2}, {1});
  // A tensor is a function, its arguments and the instruction that calls it.
  const size_t arguments = view.find('\n', view.find('\n') + 1) + 1;
  for (const std::string& body :
       {"ctorch._utils\n_rebuild_parameter_with_state\n(" + view + "\x88}}tR",
        "ctorch._tensor\n_rebuild_from_type_v2\n(" + view.substr(0, arguments) +
            "ctorch\nTensor\n" + view.substr(arguments, view.size() - arguments - 1) + "}tR"}) {
    ASSERT_OK_AND_ASSIGN(const TorchFile file, ParseBody(body));
    EXPECT_THAT(file.value.As<Tensor>()->floats(), ElementsAre(2, 3));
  }
}

}  // namespace
}  // namespace libreyolo
