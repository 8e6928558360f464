// A model behind its queue.
#ifndef LIBREYOLO_SERVE_SERVED_MODEL_H_
#define LIBREYOLO_SERVE_SERVED_MODEL_H_

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "libreyolo/model.h"
#include "libreyolo/pipeline/results_json.h"
#include "libreyolo/serve/http.h"
#include "libreyolo/serve/request_keys.h"
#include "libreyolo/serve/work_queue.h"
#include "libreyolo/tasks/task.h"

namespace libreyolo::serve {

struct ServingOptions {
  RequestLimits limits;
  int queue = 16;
  Pairs default_keys;             // Those of a request win.
  std::optional<Model> detector;  // Finds the regions for the models that look at them.
};

// Whether its results have `detections`.
bool GivesBoxes(const ModelInfo& model);

struct Prediction {
  Image image;
  Results results;
  ImageSize input_size;
};

// Thread-safe.
class ServedModel {
 public:
  // Predicts on the sample photo with the default keys, which checks them and warms the model.
  static absl::StatusOr<std::unique_ptr<ServedModel>> Start(std::string name, const Model& model,
                                                            const ServingOptions& options);

  const std::string& name() const { return name_; }
  const ModelInfo& info() const { return model_.info(); }
  const WorkQueue& queue() const { return queue_; }
  // What its task adds to the boxes. Only the names, types and ranks mean anything.
  const std::vector<Field>& fields() const { return fields_; }

  // Adds the server's defaults, and checks the keys as far as is quick.
  absl::StatusOr<Arguments> ReadKeys(const Pairs& given) const;

  // Lets a route decode and predict, within the limits.
  class Turn {
   public:
    absl::StatusOr<Prediction> Predict(Image image, const Arguments& keys) const;
    absl::StatusOr<Prediction> Predict(std::string_view encoded, const Arguments& keys) const;

   private:
    friend class ServedModel;
    Turn(ServedModel& model, const std::atomic<bool>& stop) : model_(model), stop_(stop) {}

    ServedModel& model_;
    const std::atomic<bool>& stop_;
  };

  // Waits for a turn, unless the queue is full, the client leaves or the time is up. All work that
  // needs much memory belongs in `work`, since only one runs on each thread.
  absl::StatusOr<Response> InTurn(const Request& request,
                                  const std::function<absl::StatusOr<Response>(const Turn&)>& work);

 private:
  ServedModel(std::string name, const Model& model, const ServingOptions& options);

  // Encoding texts is slow, so the latest are kept.
  absl::StatusOr<Model> WithClassesOf(const Arguments& keys);

  const std::string name_;
  const Model model_;
  const ServingOptions options_;
  std::vector<Field> fields_;
  std::mutex mutex_;  // For the next two.
  std::string latest_classes_;
  Model latest_prompted_;
  WorkQueue queue_;
};

}  // namespace libreyolo::serve

#endif  // LIBREYOLO_SERVE_SERVED_MODEL_H_
