#include "libreyolo/train/learner.h"

namespace libreyolo::train {

LearnerFactory& TheLearnerFactory() {
  static LearnerFactory factory = [](LearnerOptions) -> absl::StatusOr<std::unique_ptr<Learner>> {
    return absl::UnimplementedError(
        "training needs LibTorch. Link //libreyolo:torch and call EnableTorch().");
  };
  return factory;
}

}  // namespace libreyolo::train
