// The formats that a model can be exported to.
#ifndef EXPORT_FORMATS_H_
#define EXPORT_FORMATS_H_

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "libreyolo/models/family.h"

namespace libreyolo::exporting {

struct Format {
  std::string_view name, alias;
  std::string_view ending;  // One without a dot is a folder's.
  // What its vendor's converter reads, "onnx" or "torchscript"; empty if we write it ourselves.
  std::string_view made_from;
  std::string_view packages;  // The pip packages of the converter and the runtime.
  // Where the metadata goes, after the path; empty if it is inside the model.
  std::string_view sidecar;
  bool fp16 = false, int8 = false, dynamic = false, batches = false, rectangles = true;
  bool runs_here = true;  // Without a GPU or a Mac.
};

std::span<const Format> Formats();

// Null if there is none.
const Format* FindFormat(std::string_view name);
const Format* FormatOfPath(const std::filesystem::path& path);

// The file of a network after the first, as "ocr.reader.onnx" beside "ocr.onnx".
std::filesystem::path NetworkPath(const std::filesystem::path& first, std::string_view network);

struct Support {
  std::string_view tier;  // "validated" against its runtime, "available" or "blocked".
  std::string_view reason;
};
Support SupportOf(const Format& format, const models::Definition& definition);

}  // namespace libreyolo::exporting

#endif  // EXPORT_FORMATS_H_
