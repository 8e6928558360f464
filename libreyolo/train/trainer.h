// What holds the weights and takes the steps. It needs LibTorch, and this header does not.
#ifndef LIBREYOLO_TRAIN_TRAINER_H_
#define LIBREYOLO_TRAIN_TRAINER_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/backends/devices.h"
#include "libreyolo/checkpoint/py_value.h"
#include "libreyolo/graph/graph.h"
#include "libreyolo/train/groups.h"
#include "libreyolo/train/match/queries.h"
#include "libreyolo/train/world.h"

namespace libreyolo::train {

// Weighted terms by name. They add up to the loss.
using Losses = std::vector<std::pair<std::string, double>>;

struct StepInput {
  const Batch& batch;
  const Denoising* denoising = nullptr;  // For a loss on queries.
  int epoch = 0;
  bool late = false;  // True in the last epochs, which have no strong augmentation.
  // Gives random numbers from 0 to 1, for dropout and for the points at which masks are compared.
  // Without it, nothing is dropped.
  std::function<Tensor(Shape)> draw;
};

struct TrainerOptions {
  std::function<graph::Graph(const StepInput&)> build;
  StateDict weights;  // All declared parameters, under their first names.
  StateDict average;  // Empty for none.
  std::vector<Group> groups;
  Loss loss;
  TrainSettings settings;
  Device device;
  bool autocast = false;
  World world;
  // For comparisons. In float32, rounding decides some ReLUs and maxima, and so moves gradients.
  bool float64 = false;
  std::vector<double> sigmas;        // For keypoints.
  std::vector<float> class_weights;  // For a classifier. Empty for equal ones.
};

// With several processes, all must make the same calls, apart from those that are const.
class Trainer {
 public:
  virtual ~Trainer() = default;

  // Finds the gradient of the loss, averaged over the processes. Fails with Aborted if either is
  // not finite.
  virtual absl::StatusOr<Losses> Differentiate(const StepInput& step_input) = 0;
  // Follows that gradient, and moves the average by 1 - `decay`.
  virtual absl::Status Update(double lr, double momentum, double decay) = 0;

  // Measures BatchNorm's statistics for the weights that are published, which are the averaged ones
  // if there are any. `index` counts the batches from 0, and the statistics become their mean.
  virtual absl::Status MeasureStatistics(const Batch& batch, int index) = 0;
  // Whether `flag` is set in any process.
  virtual absl::StatusOr<bool> Any(bool flag) = 0;
  // Gives each process the mean of their BatchNorm statistics.
  virtual absl::Status ShareStatistics() = 0;

  // Copies, in host memory.
  enum class Part { kWeights, kAverage, kGradients, kFirstMoments, kSecondMoments };
  virtual absl::StatusOr<StateDict> Copy(Part part) const = 0;

  // The optimiser's state. Tensors that are not given stay as they are.
  virtual absl::Status Restore(const StateDict& first_moments, const StateDict& second_moments,
                               int64_t steps) = 0;
  virtual int64_t steps() const = 0;
};

// Fails with Cancelled if the other processes cannot be reached.
using TrainerFactory = absl::StatusOr<std::unique_ptr<Trainer>> (*)(TrainerOptions options);

// EnableTorch() sets it.
TrainerFactory& TheTrainerFactory();

}  // namespace libreyolo::train

#endif  // LIBREYOLO_TRAIN_TRAINER_H_
