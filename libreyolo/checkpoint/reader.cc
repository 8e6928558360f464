#include "libreyolo/checkpoint/reader.h"

#include <algorithm>
#include <new>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "libreyolo/base/io/byte_source.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/formats.h"

namespace libreyolo {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kHeadBytes = 512;

// Files that users mistake for checkpoints.
constexpr struct {
  size_t offset;
  std::string_view signature, description;
} kOtherFiles[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer, not the checkpoint itself. Run `git lfs pull` to get it"},
    {257, "ustar",
     "a tar archive. Unpack it; if PyTorch 0.1 wrote it, load and save it with PyTorch"},
    {0, "\x1F\x8B", "a gzip archive. Unpack it first"},
    {0, "\xFF\xD8\xFF", "a JPEG image, not a checkpoint"},
    {0, "\x89PNG", "a PNG image, not a checkpoint"},
    {0, "GGUF", "a GGUF model. Give the .pt checkpoint instead"},
    {0, "\x89HDF", "an HDF5 file, as Keras writes. Give a .pt checkpoint instead"},
    {0, "\x93NUMPY", "a NumPy array, not a checkpoint"},
    {4, "TFL3", "a TensorFlow Lite model. Give the .pt checkpoint instead"},
};

std::string_view DescribeOtherFile(std::string_view head) {
  for (const auto& [offset, signature, description] : kOtherFiles) {
    if (head.substr(std::min(offset, head.size())).starts_with(signature)) return description;
  }
  const std::string_view text =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(head, "\xEF\xBB\xBF"));
  if (text.starts_with('<')) {
    return "an HTML or XML web page, such as a failed download leaves. Download the file again";
  }
  if (text.starts_with('{')) {
    return "JSON text, not a checkpoint. It may be a server's error; download the file again";
  }
  if (head.find_first_not_of('\0') == std::string_view::npos) {
    return "a damaged file that starts with zeros. Download or copy it again";
  }
  // An ONNX model starts with its field 1, a small version number.
  if (head.size() > 2 && head[0] == 0x08 && head[1] < 0x20) {
    return "probably an ONNX model. Give the .pt checkpoint instead";
  }
  return "not a PyTorch checkpoint or a safetensors file. Check the path";
}

absl::StatusOr<TorchFile> ReadAnyFormat(const ByteSource& source, const ReadOptions& options) try {
  LY_ASSIGN_OR_RETURN(const std::string head, source.Read(0, std::min(source.size(), kHeadBytes)));
  if (head.empty()) return absl::DataLossError("the file is empty. Download or save it again.");
  // First, because the header's length can look like any other signature.
  if (head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv) {
    return ReadSafetensors(source, options);
  }
  if (head.starts_with("PK")) return ReadZipFormat(source, options);
  if (head.starts_with('\x80')) return ReadLegacyFormat(source, options);
  return absl::InvalidArgumentError(absl::StrCat("this is ", DescribeOtherFile(head), "."));
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("there is not enough memory to read it.");
}

}  // namespace

absl::StatusOr<TorchFile> ReadTorchFile(const std::filesystem::path& path,
                                        const ReadOptions& options) {
  LY_ASSIGN_OR_RETURN(const ByteSource source, ByteSource::Open(path));
  return About(path.string(), ReadAnyFormat(source, options));
}

absl::StatusOr<TorchFile> ParseTorchFile(std::span<const std::byte> bytes,
                                         const ReadOptions& options) {
  const ByteSource source({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return ReadAnyFormat(source, options);
}

}  // namespace libreyolo
