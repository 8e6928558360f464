#include "libreyolo/checkpoint/fuzz/samples.h"

#include <zlib.h>

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/checkpoint/checkpoint.h"
#include "libreyolo/checkpoint/pickle_writer.h"

namespace libreyolo::samples {
namespace {

using namespace std::string_literals;

std::string Little(uint64_t number, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(number >> 8 * i);
  return bytes;
}

std::string Sides(const Shape& shape) {
  std::string tuple = "(";
  for (const int64_t side : shape) tuple += Int(side);
  return tuple + "t";
}

const Bytef* ForZlib(std::string_view bytes) {
  return reinterpret_cast<const Bytef*>(bytes.data());
}

std::string Deflated(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string wrapped(size, '\0');
  compress(reinterpret_cast<Bytef*>(wrapped.data()), &size, ForZlib(bytes), bytes.size());
  return wrapped.substr(2, size - 6);  // Without zlib's header and trailer.
}

std::string Zip64End(size_t entries, size_t index_size, size_t index_offset) {
  return absl::StrCat("PK\6\6", Little(44, 8), Little(45, 2), Little(45, 2), Little(0, 8),
                      Little(entries, 8), Little(entries, 8), Little(index_size, 8),
                      Little(index_offset, 8), "PK\6\7", Little(0, 4),
                      Little(index_offset + index_size, 8), Little(1, 4));
}

std::string StridedView() { return View(12, 1, {2, 3}, {1, 4}); }

}  // namespace

std::string Int(int64_t number) { return "\x8A\x08" + Little(number, 8); }

std::string Text(std::string_view text) { return absl::StrCat("X", Little(text.size(), 4), text); }

std::string Global(std::string_view module, std::string_view name) {
  return absl::StrCat("c", module, "\n", name, "\n");
}

std::string Tuple(std::initializer_list<std::string> items) {
  return absl::StrCat("(", absl::StrJoin(items, ""), "t");
}

std::string View(int64_t elements, int64_t offset, const Shape& shape, const Shape& strides) {
  const std::string storage = Tuple(
      {Text("storage"), Global("torch", "FloatStorage"), Text("0"), Text("cuda:0"), Int(elements)});
  return Global("torch._utils", "_rebuild_tensor_v2") +
         Tuple({storage + "Q", Int(offset), Sides(shape), Sides(strides), "\x89", "N"}) + "R";
}

std::string WholePickle(std::string_view body) { return absl::StrCat("\x80\x02", body, "."); }

std::string CountingFloats(int count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.f);
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::string ZipArchive(const std::vector<std::pair<std::string, std::string>>& entries,
                       const ZipStyle& style) {
  std::string body, index;
  for (const auto& [name, content] : entries) {
    const std::string data = style.deflate ? Deflated(content) : content;
    const std::string checksum =
        Little(style.checksums ? crc32(0, ForZlib(content), content.size()) : 0, 4);
    const std::string sizes = Little(data.size(), 4) + Little(content.size(), 4);
    const std::string method = absl::StrCat(Little(45, 2), Little(style.streamed ? 8 : 0, 2),
                                            Little(style.deflate ? 8 : 0, 2), Little(33 << 16, 4));
    const std::string wide =
        style.zip64 ? absl::StrCat(Little(1, 2), Little(24, 2), Little(content.size(), 8),
                                   Little(data.size(), 8), Little(body.size(), 8))
                    : "";
    absl::StrAppend(&index, "PK\1\2", Little(45, 2), method, checksum,
                    style.zip64 ? Little(-1, 8) : sizes, Little(name.size(), 2),
                    Little(wide.size(), 2), std::string(10, '\0'),
                    Little(style.zip64 ? -1 : body.size(), 4), name, wide);
    absl::StrAppend(&body, "PK\3\4", method,
                    style.streamed ? std::string(12, '\0') : checksum + sizes,
                    Little(name.size(), 2), Little(0, 2), name, data,
                    style.streamed ? "PK\7\10" + checksum + sizes : "");
  }
  return absl::StrCat(
      body, index, style.zip64 ? Zip64End(entries.size(), index.size(), body.size()) : "", "PK\5\6",
      Little(0, 4), Little(entries.size(), 2), Little(entries.size(), 2), Little(index.size(), 4),
      Little(style.zip64 ? -1 : body.size(), 4), Little(0, 2));
}

std::string ZipFile(std::string_view pickle_body, std::string storage, const ZipStyle& style) {
  return ZipArchive({{"a/data.pkl", WholePickle(pickle_body)},
                     {"a/byteorder", "little"},
                     {"a/data/0", std::move(storage)}},
                    style);
}

std::string LegacyFile(std::string_view pickle_body, std::string_view storage) {
  return absl::StrCat(WholePickle("\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19"),
                      WholePickle(Int(1001)), WholePickle("}"), WholePickle(pickle_body),
                      WholePickle("]" + Text("0") + "a"), Little(storage.size() / 4, 8), storage);
}

std::string SafetensorsFile(std::string_view header, std::string_view data) {
  return absl::StrCat(Little(header.size(), 8), header, data);
}

PyValue EveryKindOfValue() {
  Checkpoint checkpoint = {.family = "yolox", .size = "n", .names = {"é"}, .imgsz = {32, 64}};
  for (int type = 0; type <= static_cast<int>(DType::kComplex128); ++type) {
    const Tensor tensor = Tensor::Zeros(static_cast<DType>(type), {1, 2});
    tensor.bytes().back() = std::byte{1};
    checkpoint.tensors.Set(DTypeName(tensor.dtype()), tensor);
  }
  using Kind = PySequence::Kind;
  checkpoint.extras = {
      {"numbers", PySequence{{{}, true, -1, 300, int64_t{1} << 40, 0.1, 1e-5, 1e16, 2.0}}},
      {"big", PyBigInt{"\0\0\0\0\0\0\0\0\xFF"s}},
      {"bytes", PyBytes{"a\xFF"}},
      {"nested", PyDict{{0, PySequence{{"it's"}, Kind::kTuple}}, {1, PySequence{{2}, Kind::kSet}}}},
      {"device", PyObject{PyObject::Kind::kCall, "torch.device", {"cpu"}}},
      {"dtype", PyObject{PyObject::Kind::kConstant, "torch.float16"}},
      {"empty", Tensor::Zeros(DType::kFloat32, {0, 3})},
      {"scalar", Tensor::Zeros(DType::kInt64, {})},
  };
  return *Wrap(checkpoint);
}

std::vector<std::string> ZipSeeds() {
  std::vector<std::string> seeds;
  for (const ZipStyle& style : std::initializer_list<ZipStyle>{
           {}, {.deflate = true}, {.zip64 = true, .streamed = true}, {.checksums = false}}) {
    seeds.push_back(ZipFile(StridedView(), CountingFloats(12), style));
  }
  return seeds;
}

std::vector<std::string> PickleSeeds() {
  const std::string ordered =
      Global("collections", "OrderedDict") + Tuple({"]" + Tuple({"N", "N"}) + "a"});
  const std::string parameter = Global("torch._utils", "_rebuild_parameter") + StridedView();
  return {
      WritePickle(EveryKindOfValue())->bytes,
      LegacyFile(StridedView(), CountingFloats(12)),
      WholePickle(ordered + "R" + Text("w") + parameter + "\x85Rs}b"),
      WholePickle(Global("argparse", "Namespace") + ")\x81}" + Text("hook") +
                  Global("trainer", "Hook") + ")R}bsb"),
      // Protocol 4's frames, memo and sets, and a list inside itself.
      "\x80\x04\x95" + Little(0, 8) + "]\x94(h\0\x8F(K\1\x90\x8C\5torch\x8C\4Size\x93)\x85Re."s,
  };
}

std::vector<std::string> SafetensorsSeeds() {
  return {SafetensorsFile(R"({"__metadata__":{"format":"pt"},)"
                          R"("a":{"dtype":"BF16","shape":[2],"data_offsets":[16,20]},)"
                          R"("b":{"dtype":"F32","shape":[2,2],"data_offsets":[0,16]},)"
                          R"("c":{"dtype":"I64","shape":[0],"data_offsets":[20,20]}})",
                          CountingFloats(5))};
}

}  // namespace libreyolo::samples
