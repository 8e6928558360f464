// C++17 classes over the C API, for programs that link libreyolo.so and are not built with Bazel.
// They free their handles, and throw ly::Error. For all else, give get() to c_api.h's functions.
#ifndef LIBREYOLO_LIBREYOLO_HPP_
#define LIBREYOLO_LIBREYOLO_HPP_

#include <memory>
#include <stdexcept>
#include <string>

#include "libreyolo/c_api.h"

namespace ly {

class Error : public std::runtime_error {
 public:
  explicit Error(ly_status status) : std::runtime_error(ly_last_error()), status_(status) {}
  ly_status status() const { return status_; }

 private:
  ly_status status_;
};

inline void Check(ly_status status) {
  if (status != LY_OK) throw Error(status);
}

struct LoadOptions : ly_load_options {
  LoadOptions() : ly_load_options LY_LOAD_OPTIONS_INIT {}
};

struct PredictOptions : ly_predict_options {
  PredictOptions() : ly_predict_options LY_PREDICT_OPTIONS_INIT {}
};

// A range of detections, the most confident first. It may outlive its model.
class Results {
 public:
  explicit Results(ly_results* owned) : handle_(owned, ly_results_free) {}

  size_t size() const { return ly_results_count(get()); }
  const ly_detection* begin() const { return ly_results_detection(get(), 0); }
  const ly_detection* end() const { return begin() + size(); }
  // `detection` must be a reference into this range.
  const char* NameOf(const ly_detection& detection) const {
    return ly_results_name(get(), static_cast<size_t>(&detection - begin()));
  }

  const ly_results* get() const { return handle_.get(); }

 private:
  std::shared_ptr<ly_results> handle_;
};

// Copies share the weights, and any number of threads may predict at once.
class Model {
 public:
  explicit Model(const std::string& path_or_name, const LoadOptions& options = {}) {
    ly_model* model = nullptr;
    Check(ly_model_load(path_or_name.c_str(), &options, &model));
    handle_.reset(model, ly_model_free);
  }

  Results Predict(const std::string& image_file, const PredictOptions& options = {}) const {
    ly_results* results = nullptr;
    Check(ly_predict_file(get(), image_file.c_str(), &options, &results));
    return Results(results);
  }

  // The pixels are read only during the call.
  Results Predict(const ly_image& image, const PredictOptions& options = {}) const {
    ly_results* results = nullptr;
    Check(ly_predict_batch(get(), &image, 1, &options, &results));
    return Results(results);
  }

  const ly_model* get() const { return handle_.get(); }

 private:
  std::shared_ptr<ly_model> handle_;
};

}  // namespace ly

#endif  // LIBREYOLO_LIBREYOLO_HPP_
