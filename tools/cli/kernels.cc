#include "absl/strings/str_format.h"
#include "kernels/builtin.h"
#include "kernels/gemm/choice.h"
#include "kernels/registry.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"

namespace libreyolo::cli {
namespace {

absl::Status RunKernels(const Arguments&, Console& console) {
  kernels::RegisterBuiltinKernels();
  Json slots = Json::object();
  for (kernels::SlotBase* slot : kernels::Slots()) {
    console.Say(absl::StrFormat("%s: %s", slot->name(), slot->Active()));
    Json candidates = Json::array();
    for (const auto& [name, active, reason] : slot->Explain()) {
      console.Say(absl::StrFormat("  %c %-10s %s", active ? '*' : ' ', name, reason));
      candidates.push_back({{"name", name}, {"active", active}, {"reason", reason}});
    }
    slots[slot->name()] = {{"active", slot->Active()}, {"candidates", candidates}};
  }
  console.Say(absl::StrFormat("Instruction set: %s", kernels::DescribeInstructionSet()));
  Json microkernels = Json::object();
  for (const auto& [type, name] : kernels::ChosenMicrokernels()) {
    console.Say(absl::StrFormat("Products of %s: %s", type, name));
    microkernels[type] = name;
  }
  console.Print({{"instruction_set", kernels::InstructionSetName()},
                 {"microkernels", microkernels},
                 {"slots", slots}});
  return absl::OkStatus();
}

}  // namespace

Command KernelsCommand() {
  return {.name = "kernels",
          .summary = "Show the kernel that each operation runs on, and why the others lost.",
          .example = "--json",
          .run = RunKernels};
}

}  // namespace libreyolo::cli
