#include "libreyolo/weights/import.h"

#include <stdlib.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/limits.h"
#include "libreyolo/checkpoint/schema.h"
#include "libreyolo/checkpoint/task_names.h"
#include "libreyolo/weights/adapters.h"
#include "libreyolo/weights/candidates.h"
#include "libreyolo/weights/catalog.h"
#include "libreyolo/weights/renaming.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Origin = Imported::Origin;

bool HoldsStandIn(const PyValue& value) {
  if (const auto* object = value.As<PyObject>()) {
    return object->kind == PyObject::Kind::kStandIn ||
           std::ranges::any_of(object->arguments, HoldsStandIn);
  }
  if (const auto* sequence = value.As<PySequence>())
    return std::ranges::any_of(sequence->items, HoldsStandIn);
  const auto* dictionary = value.As<PyDict>();
  return dictionary && std::ranges::any_of(*dictionary, [](const PyDict::Entry& entry) {
           return HoldsStandIn(entry.first) || HoldsStandIn(entry.second);
         });
}

struct Claim {
  std::string_view family;
  Candidate candidate;
  Recognized facts;
};

// If the file states its family, no other is asked.
std::optional<Claim> FirstClaim(const std::vector<Candidate>& candidates,
                                std::span<const Recognizer> recognizers, const Clues& clues) {
  for (const Candidate& candidate : candidates) {
    for (const Recognizer& recognizer : recognizers) {
      if (!clues.family.empty() && clues.family != recognizer.family) continue;
      if (std::optional<Recognized> facts = recognizer.recognize(candidate.tensors, clues)) {
        return Claim{recognizer.family, candidate, *std::move(facts)};
      }
    }
  }
  return std::nullopt;
}

absl::Status Unrecognized(const TorchFile& file, bool has_tensors,
                          std::span<const Recognizer> recognizers) {
  if (!has_tensors && !file.foreign_names.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it holds a whole Python module or other objects (", file.foreign_names[0],
        "), and no state dict. Nothing was run. Save model.state_dict() with torch.save."));
  }
  if (!has_tensors)
    return absl::InvalidArgumentError("it holds no state dict. Give a model's checkpoint.");
  const auto name = [](std::string* out, const Recognizer& each) { *out += each.family; };
  return absl::InvalidArgumentError(absl::StrCat(
      "it has no LibreYOLO metadata, and its tensors are not those of a family that converts (",
      absl::StrJoin(recognizers, ", ", name), "). `libreyolo metadata` shows what it holds."));
}

int64_t LengthOf(const PyValue& value) {
  if (const auto* dictionary = value.As<PyDict>()) return std::ssize(*dictionary);
  const auto* sequence = value.As<PySequence>();
  return sequence ? std::ssize(sequence->items) : 0;
}

const PyValue& LabelsIn(const PyDict& keys) {
  for (const char* settings : {"args", "hyper_parameters", "processing_params"}) {
    const PyValue& labels = keys[settings]["class_names"];
    if (LengthOf(keys["names"]) == 0 && LengthOf(labels) > 0) return labels;
  }
  return keys["names"];
}

// Trainers keep labels that their head lacks. Labels that count from 1 stay, to be refused.
PyValue CutTo(const PyValue& labels, int64_t count) {
  if (LengthOf(labels) <= count) return labels;
  if (const auto* list = labels.As<PySequence>()) {
    return PySequence{{list->items.begin(), list->items.begin() + count}, list->kind};
  }
  PyDict kept;
  for (const auto& [key, label] : *labels.As<PyDict>()) {
    int64_t index;
    if (!absl::SimpleAtoi(key.Str(), &index) || index < count) kept.Append(key, label);
  }
  return LengthOf(kept) == count ? kept : labels;
}

// Some scripts key the names by label: {"cat": 0}, or {"n0123": "cat"} in the order of the classes.
PyValue ByIndex(const PyValue& names) {
  const auto* dictionary = names.As<PyDict>();
  const auto is_label = [](const PyDict::Entry& entry) {
    double number = 0;
    return !absl::SimpleAtod(entry.first.Str(), &number);
  };
  if (!dictionary || std::ranges::none_of(*dictionary, is_label)) return names;
  const bool all_labels = std::ranges::all_of(*dictionary, is_label);
  PyDict by_index;
  for (const PyDict::Entry& entry : *dictionary) {
    const auto& [key, value] = entry;
    if (value.As<int64_t>()) {
      by_index.Append(value, key);
    } else if (all_labels) {
      by_index.Append(by_index.size(), value);
    } else if (!is_label(entry)) {
      by_index.Append(key, value);
    }
  }
  return by_index;
}

// Writes into `keys` what the schema wants and the file does not say, or says badly.
class Completion {
 public:
  Completion(PyDict& keys, const Claim& claim, const std::optional<WeightName>& named,
             Origin origin)
      : keys_(keys), claim_(claim), named_(named), is_legacy_(origin == Origin::kLegacy) {}

  absl::Status Run() {
    keys_.Set("schema_version", kSchemaVersion);
    keys_.Set("model_family", claim_.family);
    if (keys_.GetString("libreyolo_version").empty()) keys_.Set("libreyolo_version", kVersion);
    SetSizeAndTask();
    SetClasses();
    SetInputSize();
    if (!keys_.GetString("size").empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("its tensors are of the family ", claim_.family,
                     ", but of no size that we know. Add the key \"size\"."));
  }

 private:
  void SetSizeAndTask() {
    if (!claim_.facts.size.empty()) keys_.Set("size", claim_.facts.size);
    if (keys_.GetString("size").empty() && named_) keys_.Set("size", named_->size);
    if (!keys_["task"].is_none()) return;
    if (!claim_.facts.task.empty()) return keys_.Set("task", claim_.facts.task);
    const auto family = std::ranges::find(Catalog(), claim_.family, &PublishedFamily::name);
    keys_.Set("task", named_                      ? named_->task
                      : family == Catalog().end() ? "detect"
                                                  : family->DefaultTask());
  }

  void SetClasses() {
    keys_.Set("names", ByIndex(keys_["names"]));
    const int64_t stated = PositiveInt(keys_["nc"]).value_or(LengthOf(keys_["names"]));
    const int64_t in_head = claim_.facts.classes;
    int64_t count = (is_legacy_ && stated > 0) || in_head == 0 ? stated : in_head;
    if (count == 0) {
      count = 80;
      Warn("The checkpoint does not tell how many classes it has. Assuming 80.");
    }
    keys_.Set("nc", count);
    if (!is_legacy_) keys_.Set("names", CutTo(keys_["names"], count));
    if (LengthOf(keys_["names"]) > 0) return;
    PySequence names;  // Unwrap refuses a count past its limit.
    for (std::string& name :
         DefaultClassNames(count > kMaxClasses ? 0 : count, keys_["task"].Str())) {
      names.items.emplace_back(std::move(name));
    }
    keys_.Set("names", std::move(names));
  }

  void SetInputSize() {
    const PyValue stated = keys_["imgsz"];
    if (PositiveInt(stated)) return;
    const TaskName* task = FindTask(keys_["task"].Str());
    const std::optional<WeightName> native =
        FindWeightName(claim_.family, keys_.GetString("size"), task ? task->name : "");
    std::pair<int64_t, int64_t> sides(0, 0);
    if (native) sides = {native->input_size.height, native->input_size.width};
    if (const auto* pair = stated.As<PySequence>(); pair && pair->items.size() == 2) {
      sides = {PositiveInt(pair->items[0]).value_or(0), PositiveInt(pair->items[1]).value_or(0)};
    }
    keys_.Set("imgsz", std::max(sides.first, sides.second));
    if (sides.first == sides.second || keys_.Find("imgsz_h")) return;
    keys_.Set("imgsz_h", sides.first);
    keys_.Set("imgsz_w", sides.second);
  }

  PyDict& keys_;
  const Claim& claim_;
  const std::optional<WeightName>& named_;
  const bool is_legacy_;
};

// Only the weights, the labels and the input size are kept from an upstream trainer's file.
PyDict ForeignKeys(const PyDict& file, const Claim& claim) {
  StateDict widened;
  for (const auto& [name, tensor] :
       claim.facts.renamed ? *claim.facts.renamed : claim.candidate.tensors) {
    widened.Set(name, IsFloat(tensor.dtype()) && !claim.facts.keeps_precision ? tensor.ToFloat32()
                                                                              : tensor);
  }
  PyDict keys = claim.facts.extras;
  keys.Set("model", ToPyDict(widened));
  const std::vector<std::string>& names = claim.facts.names;
  keys.Set("names", names.empty() ? LabelsIn(file) : PySequence{{names.begin(), names.end()}});
  for (const char* key : {"nc", "imgsz", "imgsz_h", "imgsz_w", "letterbox_pad", "quant",
                          "num_keypoints", "keypoint_dim", "oks_sigmas", "charset", "pipeline"}) {
    if (!file[key].is_none()) keys.Set(key, file[key]);
  }
  return keys;
}

absl::StatusOr<Imported> ImportIncomplete(const TorchFile& file, const PyDict& keys,
                                          std::string_view file_name,
                                          std::span<const Recognizer> recognizers) {
  const std::string family = keys.GetString("model_family");
  const bool is_ours = keys.Find("model_family") || keys.Find("libreyolo_version");
  std::vector<Candidate> candidates = CandidatesIn(keys);
  if (is_ours) {  // Our trainers put the weights to be used under "model".
    std::ranges::stable_partition(candidates,
                                  [](const Candidate& each) { return each.key == "model"; });
  }
  std::optional<WeightName> named = ParseWeightName(file_name);
  std::optional<Claim> claim =
      FirstClaim(candidates, recognizers, {absl::AsciiStrToLower(file_name), family, keys});
  if (claim && !claim->facts.objection.empty())
    return absl::InvalidArgumentError(claim->facts.objection);
  const Origin origin =
      claim && (!is_ours || claim->facts.renamed) ? Origin::kForeign : Origin::kLegacy;
  if (!claim && (candidates.empty() || (family.empty() && !named))) {
    return Unrecognized(file, !candidates.empty(), recognizers);
  }
  if (!claim) claim = Claim{family.empty() ? named->family->name : family, candidates[0]};
  if (named && named->family->name != claim->family) named.reset();

  PyDict completed;
  if (origin == Origin::kForeign) {
    completed = ForeignKeys(keys, *claim);
  } else {
    if (!claim->candidate.key.empty()) completed = keys;
    completed.Set("model", ToPyDict(claim->candidate.tensors));
  }
  LY_RETURN_IF_ERROR(Completion(completed, *claim, named, origin).Run());
  LY_ASSIGN_OR_RETURN(Checkpoint checkpoint, Unwrap(completed));
  return Imported{std::move(checkpoint), keys.Find(kHubConfigKey) ? Origin::kHub : origin,
                  claim->candidate.key};
}

// Merges adapters, and undoes the renamings of other versions.
PyDict InOurTerms(PyDict file, std::span<const Recognizer> recognizers) {
  RewriteStateDicts(file, ".lora_A.", WithAdaptersMerged);
  const std::string family = file.GetString("model_family");
  for (const Recognizer& recognizer : recognizers) {
    if (recognizer.respell && (family.empty() || family == recognizer.family))
      recognizer.respell(file);
  }
  return file;
}

// A trainer may have saved the model inside one of its wrappers.
void StripPrefixes(Checkpoint& checkpoint, std::span<const Recognizer> recognizers) {
  std::optional<Claim> claim = FirstClaim(WithoutPrefixes({"", checkpoint.tensors}), recognizers,
                                          {"", checkpoint.family, checkpoint.extras});
  if (claim && !claim->facts.renamed) checkpoint.tensors = std::move(claim->candidate.tensors);
}

}  // namespace

absl::StatusOr<Imported> Import(const TorchFile& file, std::string_view file_name,
                                std::span<const Recognizer> recognizers) {
  if (!file.value.As<PyDict>()) return Unrecognized(file, /*has_tensors=*/false, recognizers);
  const PyDict keys = InOurTerms(*file.value.As<PyDict>(), recognizers);
  std::vector<std::string> errors = SchemaErrors(keys);
  Imported imported;
  if (errors.empty()) {
    LY_ASSIGN_OR_RETURN(imported.checkpoint, Unwrap(keys));
    StripPrefixes(imported.checkpoint, recognizers);
  } else {
    LY_ASSIGN_OR_RETURN(imported, ImportIncomplete(file, keys, file_name, recognizers));
  }
  imported.schema_errors = std::move(errors);
  PyDict plain;
  for (const auto& [key, value] : imported.checkpoint.extras) {
    if (HoldsStandIn(key) || HoldsStandIn(value)) {
      imported.skipped_keys.push_back(key.Str());
    } else {
      plain.Append(key, value);
    }
  }
  imported.checkpoint.extras = std::move(plain);
  return imported;
}

absl::StatusOr<fs::path> WriteConverted(const Checkpoint& checkpoint, const fs::path& source) {
  const std::optional<WeightName> name =
      FindWeightName(checkpoint.family, checkpoint.size, checkpoint.task);
  const std::string stem = source.stem();
  const std::string file_name =
      absl::StrCat(stem, "-", !name || stem == name->Stem() ? "converted" : name->Stem(), ".pt");
  std::error_code failed;
  WriteOptions options = {fs::status(source, failed).permissions() & fs::perms::all};
  if (failed) options = {};
  const fs::path beside = source.parent_path() / file_name;
  const absl::Status written = WriteCheckpoint(beside, checkpoint, options);
  if (written.ok()) return beside;

  std::string folder = fs::temp_directory_path(failed) / "libreyolo-autoconvert-XXXXXX";
  if (failed || mkdtemp(folder.data()) == nullptr) return written;
  const fs::path elsewhere = fs::path(folder) / file_name;
  if (WriteCheckpoint(elsewhere, checkpoint, options).ok()) return elsewhere;
  fs::remove(folder, failed);
  return written;
}

}  // namespace libreyolo
