// The processes that train one model together, as torchrun describes them.
#ifndef LIBREYOLO_TRAIN_WORLD_H_
#define LIBREYOLO_TRAIN_WORLD_H_

#include <string>

#include "absl/status/statusor.h"

namespace libreyolo::train {

struct World {
  int rank = 0, size = 1;
  int local_rank = 0;  // Among those of this machine.
  std::string address;
  int port = 0;

  // From RANK, WORLD_SIZE, LOCAL_RANK, MASTER_ADDR and MASTER_PORT. Without WORLD_SIZE, one
  // process.
  static absl::StatusOr<World> FromEnvironment();
};

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_WORLD_H_
