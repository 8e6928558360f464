#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "export/metadata.h"
#include "libreyolo/backends/onnxruntime/backend.h"
#include "libreyolo/base/status.h"
#include "libreyolo/checkpoint/schema.h"
#include "nlohmann/json.hpp"
#include "tools/cli/checkpoint_key.h"
#include "tools/cli/commands.h"

namespace libreyolo::cli {
namespace {

constexpr size_t kMaxShownEntries = 200;

PyValue Counted(const PyDict& dictionary) {
  return PyDict{{"type", "dict"}, {"keys", dictionary.size()}};
}

// What is shown of a value: no tensor, no long dictionary, and only strings as keys.
PyValue Abridged(const PyValue& value) {
  if (const auto* tensor = value.As<Tensor>()) {
    const PySequence shape = {{tensor->shape().begin(), tensor->shape().end()},
                              PySequence::Kind::kTuple};
    return PyDict{{"type", "Tensor"},
                  {"shape", shape},
                  {"dtype", absl::StrCat("torch.", DTypeName(tensor->dtype()))}};
  }
  if (const auto* sequence = value.As<PySequence>()) {
    if (sequence->kind == PySequence::Kind::kSet) return value.Repr();
    PySequence list;
    for (const PyValue& item : sequence->items) list.items.push_back(Abridged(item));
    return list;
  }
  if (const auto* dictionary = value.As<PyDict>()) {
    if (dictionary->size() > kMaxShownEntries) return Counted(*dictionary);
    PyDict shown;
    for (const auto& [key, item] : *dictionary) shown.Set(key.Str(), Abridged(item));
    return shown;
  }
  return value.As<PyObject>() || value.As<PyBytes>() ? value.Repr() : value;
}

PyDict MetadataOf(const PyValue& checkpoint) {
  PyDict metadata;
  if (!checkpoint.As<PyDict>()) return metadata;
  for (const auto& [key, value] : *checkpoint.As<PyDict>()) {
    const std::string name = key.Str();
    const bool is_trainers = name == "train_model" || name == "ema" || name == "optimizer";
    if (name == "model") continue;
    metadata.Append(
        name, is_trainers && value.As<PyDict>() ? Counted(*value.As<PyDict>()) : Abridged(value));
  }
  return metadata;
}

Json ToJson(const PyValue& summary) {
  if (summary.is_none()) return nullptr;
  if (const auto* flag = summary.As<bool>()) return *flag;
  if (const auto* integer = summary.As<int64_t>()) return *integer;
  if (const auto* number = summary.As<double>()) return *number;
  if (const auto* sequence = summary.As<PySequence>()) {
    Json list = Json::array();
    for (const PyValue& item : sequence->items) list.push_back(ToJson(item));
    return list;
  }
  if (const auto* dictionary = summary.As<PyDict>()) {
    Json::object_t object;  // Appended to, since a look-up takes time linear in its size.
    object.reserve(dictionary->size());
    for (const auto& [key, item] : *dictionary) object.emplace_back(key.Str(), ToJson(item));
    return object;
  }
  return summary.Str();
}

void SayMetadata(const PyDict& metadata, Console& console) {
  std::vector<PyDict::Entry> entries(metadata.begin(), metadata.end());
  std::ranges::stable_sort(entries, {}, [](const PyDict::Entry& entry) {
    return std::ranges::find(kRequiredKeys, entry.first.Str());
  });
  console.Say("");
  console.Say("Metadata:");
  for (const auto& [key, value] : entries)
    console.Say(absl::StrCat("  ", key.Str(), ": ", value.Str()));
}

absl::StatusOr<Checkpoint> DescribeExport(const std::filesystem::path& path,
                                          const exporting::Format& format) {
  if (!format.sidecar.empty()) return ReadSidecar(path, format);
  std::string json;
  if (format.name == "onnx") {
    LY_ASSIGN_OR_RETURN(const OpenedExport opened, ort::Open(path, 1));
    json = opened.metadata;
  } else if (format.name == "torchscript") {  // Read as a zip file, so that none of its code runs.
    LY_ASSIGN_OR_RETURN(json, exporting::ReadScriptMetadata(path));
  } else {
    return absl::UnimplementedError("only Apple's coremltools reads the metadata of this format.");
  }
  return exporting::ParseMetadata(json);
}

absl::StatusOr<TorchFile> ReadKeys(const Arguments& arguments) {
  const std::filesystem::path path = GivenCheckpoint(arguments);
  const exporting::Format* format = exporting::FormatOfPath(path);
  std::error_code absent;
  if (!format || !std::filesystem::exists(path, absent))
    return ReadGivenCheckpoint(arguments, {.read_elements = false});
  LY_ASSIGN_OR_RETURN(
      const Checkpoint described,
      WithCode(kModelLoadFailed, About(path.string(), DescribeExport(path, *format))));
  LY_ASSIGN_OR_RETURN(PyValue keys, Wrap(described));
  return TorchFile{std::move(keys)};
}

absl::Status RunMetadata(const Arguments& arguments, Console& console) {
  LY_ASSIGN_OR_RETURN(const TorchFile file, ReadKeys(arguments));
  const std::vector<std::string> errors = SchemaErrors(file.value);
  const PyDict metadata = MetadataOf(file.value);
  if (!errors.empty()) console.set_exit_code(1);
  if (console.json()) {
    console.Print({{"path", GivenCheckpoint(arguments)},
                   {"valid", errors.empty()},
                   {"errors", errors},
                   {"metadata", ToJson(metadata)}});
    return absl::OkStatus();
  }
  console.Say("Checkpoint: " + GivenCheckpoint(arguments));
  console.Say(absl::StrCat("Valid LibreYOLO metadata: ", errors.empty() ? "yes" : "no"));
  if (!metadata.empty()) SayMetadata(metadata, console);
  if (errors.empty()) return absl::OkStatus();
  console.Say("");
  console.Say("Errors:");
  for (const std::string& error : errors) console.Say("  - " + error);
  return absl::OkStatus();
}

}  // namespace

Command MetadataCommand() {
  return {.name = "metadata",
          .summary = "Show a checkpoint's keys and check them, without building a model.",
          .example = "path=weights/LibreYOLO9t.pt",
          .options = kCheckpointKeys,
          .run = RunMetadata};
}

}  // namespace libreyolo::cli
