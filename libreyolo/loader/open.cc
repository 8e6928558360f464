// Where a Model comes from, and saving it.
#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/loader/loader.h"
#include "libreyolo/loader/onnx_file.h"
#include "libreyolo/loader/vocabulary.h"
#include "libreyolo/models/families.h"
#include "libreyolo/weights/hub_layout.h"
#include "libreyolo/weights/import.h"
#include "libreyolo/weights/lookup.h"

namespace libreyolo {
namespace {

// A model that reads text is large, and most of it is needed once, or a few rows at a time.
bool HasTokenTable(const PyValue& content) {
  const auto* tensors = (content["model"].is_none() ? content : content["model"]).As<PyDict>();
  return tensors && std::ranges::any_of(*tensors, [](const PyDict::Entry& entry) {
           const auto* name = entry.first.As<std::string>();
           return name && (name->ends_with("token_embedding.weight") ||
                           name->ends_with("word_embeddings.weight"));
         });
}

constexpr ReadOptions kWithStandIns = {.allow_stand_ins = true, .defer = HasTokenTable};

// Spares the user a download that could not be used.
absl::Status CheckRunnable(const WeightsLocation& location) {
  if (location.family.empty() ||
      std::ranges::count(models::Families(), location.family, &models::Family::name) > 0) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(absl::StrCat(
      location.path.string(), ": this version cannot run the family \"", location.family, "\"",
      !location.snapshot.empty() ? ", whose weights are a folder of upstream files" : "",
      ". `libreyolo models` lists what it runs; `libreyolo download` fetches the others for Python "
      "LibreYOLO."));
}

absl::StatusOr<Imported> ImportToRun(const TorchFile& file, const std::filesystem::path& path) {
  LY_ASSIGN_OR_RETURN(Imported imported,
                      Import(file, path.filename().string(), models::Recognizers()));
  // The schema allows plain data alone, so anything else in such a file deserves a look.
  if (imported.origin == Imported::Origin::kCurrent && !imported.skipped_keys.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("its key '", imported.skipped_keys[0], "' is not plain data [",
                     absl::StrJoin(file.foreign_names, ", "),
                     "]. Nothing was run. `libreyolo convert` writes a copy without that key."));
  }
  return imported;
}

// Runs once the weights are known to fit, so that no useless file is left.
void ReportOrigin(const Imported& imported, const std::filesystem::path& path) {
  const Checkpoint& checkpoint = imported.checkpoint;
  const std::string subject = path.empty() ? "The checkpoint" : path.string();
  const std::string model = absl::StrCat(checkpoint.family, "-", checkpoint.size, " with ",
                                         checkpoint.names.size(), " classes");
  if (imported.origin == Imported::Origin::kLegacy) {
    Warn(absl::StrCat(subject, " is a legacy checkpoint (",
                      absl::StrJoin(imported.schema_errors, "; "), "). Loading it as ", model,
                      "; `libreyolo convert` writes a complete one."));
  } else if (imported.origin == Imported::Origin::kForeign) {
    std::string text = absl::StrCat(subject, " is an upstream checkpoint of ", model, ".");
    if (!imported.weights_key.empty())
      absl::StrAppend(&text, " Using its weights under '", imported.weights_key, "'.");
    if (!path.empty()) {
      const absl::StatusOr<std::filesystem::path> copy = WriteConverted(checkpoint, path);
      absl::StrAppend(&text, copy.ok() ? absl::StrCat(" Converted it to ", copy->string(), ".")
                                       : absl::StrCat(" No converted copy was kept: ",
                                                      copy.status().message()));
    }
    Warn(text);
  }
}

absl::StatusOr<Model> OpenTorchFile(const TorchFile& file, const std::filesystem::path& path,
                                    const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(const Imported imported, ImportToRun(file, path));
  LY_ASSIGN_OR_RETURN(Model model, ModelFromCheckpoint(imported.checkpoint, path, options));
  ReportOrigin(imported, path);
  return model;
}

}  // namespace

absl::StatusOr<Model> Model::Load(const std::filesystem::path& path_or_name,
                                  const LoadOptions& options) {
  std::error_code absent;
  if (IsExportedPath(path_or_name) && std::filesystem::exists(path_or_name, absent))
    return LoadExported(path_or_name, options);
  if (absl::StrContains(
          absl::StrReplaceAll(absl::AsciiStrToLower(path_or_name.string()), {{"-", ""}}),
          "sam3dbody") &&
      !std::filesystem::is_regular_file(path_or_name, absent))
    return models::FindFamily("sam3dbody", "").status();
  LY_ASSIGN_OR_RETURN(const WeightsLocation location, LocateWeights(path_or_name.string()));
  LY_RETURN_IF_ERROR(CheckRunnable(location));
  LY_RETURN_IF_ERROR(FetchWeights(location));
  if (IsExportedPath(location.path)) return LoadExported(location.path, options);
  LY_ASSIGN_OR_RETURN(const TorchFile file, ReadWeights(location.path, kWithStandIns));
  LY_ASSIGN_OR_RETURN(Model model, About(location.path.string(), Guarded([&] {
                                           return OpenTorchFile(file, location.path, options);
                                         })));
  if (const auto& encoder = model.loaded().definition.text)
    LY_RETURN_IF_ERROR(Vocabulary(*encoder, location.path).Locate().status());
  return model;
}

absl::StatusOr<Model> Model::LoadFromMemory(std::span<const std::byte> bytes,
                                            const LoadOptions& options) {
  LY_ASSIGN_OR_RETURN(const TorchFile file, ParseTorchFile(bytes, kWithStandIns));
  return OpenTorchFile(file, {}, options);
}

absl::Status Model::Save(const std::filesystem::path& path) const {
  if (loaded_->foreign && !loaded_->foreign->unsaved.empty())
    return WriteFile(path, loaded_->foreign->unsaved);
  if (loaded_->exported())
    return absl::FailedPreconditionError(
        "an exported model cannot be saved as a checkpoint. Load its .pt file.");
  return Guarded([&] { return WriteCheckpoint(path, loaded_->checkpoint); });
}

}  // namespace libreyolo
