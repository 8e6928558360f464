#include "libreyolo/serve/metrics.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "libreyolo/base/text.h"

namespace libreyolo::serve {
namespace {

std::string Label(std::string_view name, std::string_view value) {
  return absl::StrCat(
      name, "=\"",
      absl::StrReplaceAll(AsUtf8(value), {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}), "\"");
}

void Declare(std::string& text, std::string_view name, std::string_view type,
             std::string_view help) {
  absl::StrAppend(&text, "# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
}

}  // namespace

void Metrics::Count(std::string_view route, std::string_view model, int status, double seconds) {
  const std::lock_guard lock(mutex_);
  ++requests_[{route, model, status}];
  if (model.empty() || status != 200) return;
  Histogram& histogram = durations_[model];
  for (size_t i = 0; i < kBucketSeconds.size(); ++i)
    histogram.at_most[i] += seconds <= kBucketSeconds[i] ? 1 : 0;
  ++histogram.count;
  histogram.sum += seconds;
}

std::string Metrics::Text(std::span<const std::unique_ptr<ServedModel>> models) const {
  std::string text;
  const std::lock_guard lock(mutex_);
  constexpr std::string_view kRequests = "libreyolo_requests_total";
  Declare(text, kRequests, "counter", "Requests, by route, model and HTTP status.");
  for (const auto& [labels, count] : requests_) {
    const auto& [route, model, status] = labels;
    absl::StrAppendFormat(&text, "%s{%s,%s,code=\"%d\"} %d\n", kRequests, Label("route", route),
                          Label("model", model), status, count);
  }
  constexpr std::string_view kDuration = "libreyolo_request_duration_seconds";
  Declare(text, kDuration, "histogram",
          "The time of successful predictions, with receiving and waiting.");
  for (const auto& [model, histogram] : durations_) {
    const std::string label = Label("model", model);
    for (size_t i = 0; i < kBucketSeconds.size(); ++i)
      absl::StrAppendFormat(&text, "%s_bucket{%s,le=\"%g\"} %d\n", kDuration, label,
                            kBucketSeconds[i], histogram.at_most[i]);
    absl::StrAppendFormat(&text, "%s_bucket{%s,le=\"+Inf\"} %d\n", kDuration, label,
                          histogram.count);
    absl::StrAppendFormat(&text, "%s_sum{%s} %.6f\n", kDuration, label, histogram.sum);
    absl::StrAppendFormat(&text, "%s_count{%s} %d\n", kDuration, label, histogram.count);
  }
  for (const auto& [name, member, help] :
       {std::tuple("libreyolo_requests_waiting", &WorkQueue::Load::waiting,
                   "Requests in a model's queue."),
        {"libreyolo_requests_running", &WorkQueue::Load::running,
         "Requests that a model is working on."}}) {
    Declare(text, name, "gauge", help);
    for (const std::unique_ptr<ServedModel>& model : models)
      absl::StrAppendFormat(&text, "%s{%s} %d\n", name, Label("model", model->name()),
                            model->queue().load().*member);
  }
  return text;
}

}  // namespace libreyolo::serve
