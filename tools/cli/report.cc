#include "tools/cli/report.h"

#include <unistd.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/base/warning.h"
#include "libreyolo/pipeline/results_json.h"
#include "nlohmann/json.hpp"

namespace libreyolo::cli {
namespace {

// Such as "2 car, 1 bus", or with tracks "2 car (#1 #4)".
std::string Counts(const Frame& frame) {
  std::map<int, std::pair<int, std::string>> by_class;
  for (size_t i = 0; const Detection& detection : frame.results.detections) {
    auto& [count, ids] = by_class[detection.class_id];
    if (!frame.track_ids.empty())
      absl::StrAppend(&ids, count == 0 ? " (#" : " #", frame.track_ids[i++]);
    ++count;
  }
  std::string text = Summary(frame.results);
  for (const auto& [class_id, found] : by_class) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", found.first, " ",
                    (*frame.results.names)[class_id], found.second,
                    found.second.empty() ? "" : ")");
  }
  return text.empty() ? "(no detections)" : text;
}

}  // namespace

ErrorCode CodeOfSourceError(const absl::Status& status) {
  if (absl::IsNotFound(status) || absl::IsUnavailable(status)) return kSourceNotFound;
  const bool bad_contents = absl::IsDataLoss(status) || absl::IsInvalidArgument(status) ||
                            absl::IsResourceExhausted(status);
  return bad_contents ? kDataInvalid : kIoError;
}

Report::Report(Console& console, const Sources& sources, Run run)
    : console_(console), sources_(sources), run_(std::move(run)), streams_(run_.vid_stride) {
  run_.stream |= std::ranges::any_of(sources.items, &Source::live);
  if (sources.items.size() > 1 && std::ranges::none_of(sources.items, &Source::live) &&
      !console.quiet() && !isatty(STDOUT_FILENO)) {
    bar_.emplace("Predicting", sources.items.size());
  }
}

absl::Status Report::Add(const Frame& frame) {
  const int64_t begun = std::max<int64_t>(frame.source - sources_.items.data() + 1, sources_begun_);
  if (bar_) bar_->Advance(begun - sources_begun_);
  sources_begun_ = begun;
  if (!frame.status.ok()) {
    if (sources_.items.size() > 1) Warn(frame.status.message());
    failures_.emplace_back(frame.source, frame.status);
    return absl::OkStatus();
  }
  if (frame.ends_clip) return absl::OkStatus();
  ++frames_;
  streams_.Add(frame);
  live_ |= frame.live;
  if (live_ && !list_begun_) run_.stream = true;
  total_.preprocess_ms += frame.results.speed.preprocess_ms;
  total_.forward_ms += frame.results.speed.forward_ms;
  total_.postprocess_ms += frame.results.speed.postprocess_ms;
  if (console_.json()) {
    PrintJson(frame);
  } else {
    if (frame.clip.empty() || !console_.quiet()) console_.Say(Line(frame));
    for (const CountEvent& event : frame.following.events) console_.Say(EventLine(frame, event));
  }
  return console_.status();
}

absl::Status Report::Finish(bool interrupted) {
  bar_.reset();
  const size_t count = sources_.items.size();
  if (frames_ > 0 || count != 1) {
    if (!run_.stream && !list_begun_) console_.BeginList(RunJson(run_.description), "results");
    console_.EndList(Tail());
  }
  // One stream without counts ends with its last frame's line.
  if (run_.stream && streams_.has_news()) {
    Json last = RunJson(run_.description);
    last.update(Tail());
    console_.Print(last);
  }
  for (const std::string& line : streams_.Lines()) console_.Say(line);
  if (frames_ > 0 && !run_.output_path.empty())
    console_.Say("Results saved to " + run_.output_path);
  if (frames_ > 0 && run_.verbose) LogSpeed();
  // Ctrl-C is how a live source is meant to end.
  if (interrupted && !live_) {
    return Fail(kInterrupted, absl::StrCat("Stopped after ", frames_,
                                           " image(s) or frame(s). Their output is complete."));
  }
  if (failures_.empty()) return absl::OkStatus();
  const absl::Status& first = failures_[0].second;
  if (count == 1) return WithCode(CodeOfSourceError(first), first);
  return Fail(CodeOfSourceError(first),
              absl::StrCat(failures_.size(), " of ", count,
                           " sources were skipped. The first: ", first.message()));
}

Json Report::Tail() const {
  Json tail = Json::object();
  if (!run_.output_path.empty()) tail["output_path"] = run_.output_path;
  streams_.AddTo(tail);
  for (const auto& [source, status] : failures_) {
    tail["failed"].push_back(
        {{"path", DisplayName(source->location)}, {"message", status.message()}});
  }
  return tail;
}

void Report::PrintJson(const Frame& frame) {
  Json result = ImageJson(DisplayName(frame.source->location), frame.results);
  if (!run_.stream && !frame.clip.empty()) AddPosition(frame, result);
  AddResultsJson(frame.results, frame.track_ids, run_.stream ? JsonForm::kStream : JsonForm::kRun,
                 result);
  for (size_t i = 0; const int class_id : frame.following.track_classes) {
    Json& item = result[run_.stream ? "predictions" : "detections"][i++];
    item.update({{"track_class", (*frame.results.names)[class_id]}, {"track_class_id", class_id}});
  }
  if (run_.stream) {
    Json line = RunJson(run_.description);
    AddPosition(frame, line);
    if (frame.live) line["dropped"] = streams_.DroppedOf(frame.clip);
    line["results"].push_back(std::move(result));
    if (!run_.output_path.empty()) line["output_path"] = run_.output_path;
    console_.Print(line);
    for (const CountEvent& event : frame.following.events) console_.Print(EventJson(frame, event));
    return;
  }
  for (const CountEvent& event : frame.following.events)
    result["events"].push_back(EventJson(frame, event));
  if (!std::exchange(list_begun_, true)) console_.BeginList(RunJson(run_.description), "results");
  console_.AddToList(result);
}

std::string Report::Line(const Frame& frame) const {
  const std::string place = frame.clip.empty()
                                ? absl::StrCat("image ", sources_begun_, "/", sources_.items.size())
                                : absl::StrFormat("frame %d (%.2f s)", frame.index, frame.seconds);
  const auto [preprocess, forward, postprocess] = frame.results.speed;
  return absl::StrFormat("%s %s: %dx%d %s, %.1f ms", place, DisplayName(frame.source->location),
                         frame.results.original_size.width, frame.results.original_size.height,
                         Counts(frame), preprocess + forward + postprocess);
}

void Report::LogSpeed() {
  const auto frames = static_cast<double>(frames_);
  console_.Log(absl::StrFormat(
      "Mean of %d: %.2f ms in all; preprocess %.2f, forward %.2f, postprocess %.2f.", frames_,
      watch_.LapMs() / frames, total_.preprocess_ms / frames, total_.forward_ms / frames,
      total_.postprocess_ms / frames));
}

}  // namespace libreyolo::cli
