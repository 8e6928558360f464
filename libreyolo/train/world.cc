#include "libreyolo/train/world.h"

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "libreyolo/base/invalid.h"

namespace libreyolo::train {

absl::StatusOr<World> World::FromEnvironment() {
  const auto text = [](const char* name) { return absl::NullSafeStringView(std::getenv(name)); };
  World world;
  if (text("WORLD_SIZE").empty() || text("WORLD_SIZE") == "1") return world;
  world.address = text("MASTER_ADDR");
  if (absl::SimpleAtoi(text("WORLD_SIZE"), &world.size) &&
      absl::SimpleAtoi(text("RANK"), &world.rank) &&
      absl::SimpleAtoi(text("MASTER_PORT"), &world.port) &&
      (text("LOCAL_RANK").empty() || absl::SimpleAtoi(text("LOCAL_RANK"), &world.local_rank)) &&
      world.rank >= 0 && world.rank < world.size && world.local_rank >= 0 && world.port > 0 &&
      world.port < 65536 && !world.address.empty())
    return world;
  return Invalid("WORLD_SIZE is '", text("WORLD_SIZE"),
                 "', which needs a RANK below it, MASTER_ADDR and MASTER_PORT. "
                 "Start the processes with `torchrun --no-python`, or unset it.");
}

}  // namespace libreyolo::train
