#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/io/npy.h"
#include "libreyolo/base/status.h"
#include "libreyolo/network.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/model_keys.h"
#include "tools/cli/run_folder.h"

namespace libreyolo::cli {
namespace {

// An output's name may hold anything, such as the slashes of PyTorch's module paths.
std::string FileNameFor(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c == '/' || c == '\\' || c < ' '; }, '_');
  return name + ".npy";
}

// Refuses before anything is written.
absl::Status CheckTargets(const Arguments& arguments, const Network& network,
                          const std::filesystem::path& folder) {
  std::map<std::string, std::string> owners;
  for (const TensorInfo& output : network.outputs()) {
    const auto [owner, fresh] = owners.emplace(FileNameFor(output.name), output.name);
    if (!fresh && owner->second != output.name) {
      return Fail(kConfigConflict,
                  absl::StrCat("The outputs '", owner->second, "' and '", output.name,
                               "' would both be ", owner->first, "."),
                  "Rename one in the model.");
    }
    for (const std::string& input : arguments.List("input")) {
      if (std::error_code absent; std::filesystem::equivalent(input, folder / owner->first, absent))
        return Fail(kConfigConflict, absl::StrCat("An output would replace the input ", input, "."),
                    "Give another folder as out.");
    }
  }
  return absl::OkStatus();
}

absl::Status RunNetwork(const Arguments& arguments, Console& console) {
  LY_ASSIGN_OR_RETURN(const Network network, LoadNetwork(arguments));
  std::vector<Tensor> inputs;
  for (const std::string& path : arguments.List("input")) {
    absl::StatusOr<Tensor> tensor = ReadNpy(path);
    const ErrorCode code = absl::IsNotFound(tensor.status()) ? kSourceNotFound : kDataInvalid;
    LY_ASSIGN_OR_RETURN(inputs.emplace_back(), WithCode(code, std::move(tensor)));
  }
  LY_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                      WithCode(kDataInvalid, network.Run(inputs)));
  std::filesystem::path folder = arguments.Text("out");
  if (folder.empty()) {
    LY_ASSIGN_OR_RETURN(folder, NewRunFolder(arguments));
  }
  LY_RETURN_IF_ERROR(CheckTargets(arguments, network, folder));
  Json rows = Json::array();
  for (const Tensor& tensor : outputs) {
    const std::string& name = network.outputs()[rows.size()].name;
    const std::filesystem::path path = folder / FileNameFor(name);
    LY_RETURN_IF_ERROR(WithCode(kSaveFailed, WriteNpy(path, tensor)));
    console.Say(absl::StrCat("Wrote ", path.string(), ": ", DTypeName(tensor.dtype()), " ",
                             ShapeText(tensor.shape())));
    rows.push_back({{"name", name},
                    {"dtype", DTypeName(tensor.dtype())},
                    {"shape", tensor.shape()},
                    {"path", path.string()}});
  }
  console.Print(
      {{"model", arguments.Text("model")}, {"backend", network.backend()}, {"outputs", rows}});
  return absl::OkStatus();
}

}  // namespace

Command RunNetworkCommand() {
  return {.name = "run",
          .summary = "Run any ONNX file on NumPy arrays.",
          .example = "model=net.onnx input=a.npy,b.npy out=results",
          .options = Joined(
              {ListingOnly({"model", "threads", "backend", "half"}, ModelKeys()),
               {{"input", Type::kText, "", "A .npy file for each input, in the graph's order."},
                {"out", Type::kText, "",
                 "The folder for <output name>.npy; a new run folder by default."}},
               RunFolderKeys("runs/onnx", "run")}),
          .run = RunNetwork};
}

}  // namespace libreyolo::cli
