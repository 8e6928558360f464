// Making a Model of a checkpoint.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/cpu.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/graph/parameters.h"
#include "libreyolo/model_state.h"
#include "libreyolo/models/families.h"

namespace libreyolo {
namespace {

// Extra tensors often mean that the file's "size" names a smaller model than the one trained.
void WarnAboutExtraTensors(const StateDict& stored, const StateDict& used,
                           const models::Definition& definition, const ModelInfo& info) {
  std::vector<std::string_view> extra;
  for (const auto& [name, tensor] : stored) {
    const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
    if (!used.Find(name) && std::ranges::none_of(definition.unused_tensors, starts_name)) {
      extra.push_back(name);
    }
  }
  if (extra.empty()) return;
  Warn(absl::StrCat(info.path.string(), info.path.empty() ? "" : ": ", "ignoring ", extra.size(),
                    " tensor(s) that ", info.family, "-", info.size, " does not have, such as \"",
                    extra[0], "\"."));
}

}  // namespace

Model::State::State(Checkpoint stored, models::Definition defined, StateDict parameters,
                    ModelInfo facts)
    : checkpoint(std::move(stored)),
      definition(std::move(defined)),
      info(std::move(facts)),
      names(std::make_shared<const std::vector<std::string>>(info.names)),
      pool(info.threads),
      plans([this](
                ImageSize size) { return definition.networks[0].build(size, graph::Mode::kInfer); },
            std::move(parameters)) {}

absl::StatusOr<std::shared_ptr<const Model::State>> Model::State::Make(
    Checkpoint checkpoint, const std::filesystem::path& path, const LoadOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    return absl::InvalidArgumentError(absl::StrCat("threads is ", options.threads, ". Use 1 to ",
                                                   kMaxThreads, ", or 0 for every core."));
  }
  if (!checkpoint.extras["quant"].is_none()) {
    return absl::UnimplementedError(
        "this version cannot run quantized checkpoints. Use the floating-point one.");
  }
  LY_ASSIGN_OR_RETURN(models::Definition definition, models::Define(checkpoint));
  const ImageSize input_size = definition.Allowed(checkpoint.imgsz);
  const graph::Graph graph = definition.networks[0].build(input_size, graph::Mode::kInfer);
  LY_ASSIGN_OR_RETURN(StateDict parameters,
                      LoadParameters(graph.declarations(), checkpoint.tensors));
  ModelInfo info = {.path = path,
                    .family = checkpoint.family,
                    .size = checkpoint.size,
                    .task = checkpoint.task,
                    .input_size = input_size,
                    .names = checkpoint.names,
                    .parameters = CountParameters(graph.declarations()),
                    .layers = std::ssize(graph.declarations().modules),
                    .threads = options.threads ? options.threads : DefaultThreadCount()};
  WarnAboutExtraTensors(checkpoint.tensors, parameters, definition, info);
  return std::make_shared<const State>(std::move(checkpoint), std::move(definition),
                                       std::move(parameters), std::move(info));
}

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const ModelInfo& Model::info() const { return state_->info; }

}  // namespace libreyolo
