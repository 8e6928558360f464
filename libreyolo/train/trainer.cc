#include "libreyolo/train/trainer.h"

namespace libreyolo::train {

TrainerFactory& TheTrainerFactory() {
  static TrainerFactory factory = [](TrainerOptions) -> absl::StatusOr<std::unique_ptr<Trainer>> {
    return absl::UnimplementedError(
        "training needs LibTorch. Link //libreyolo:torch and call EnableTorch().");
  };
  return factory;
}

}  // namespace libreyolo::train
