#include "tools/cli/streams_report.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "libreyolo/pipeline/overlay.h"
#include "nlohmann/json.hpp"

namespace libreyolo::cli {
namespace {

// Regions of the same name add up.
class CountSums {
 public:
  void Add(const Region& region, const RegionCount& count) {
    Sum& sum = sums_[region.name];
    (region.is_line() ? sum.is_line : sum.is_zone) = true;
    sum.count.all.Add(count.all);
    for (const auto& [class_id, tally] : count.by_class) sum.count.by_class[class_id].Add(tally);
  }

  void AddTo(Json& object, const std::vector<std::string>& names) const {
    for (const auto& [name, sum] : sums_) {
      object["counts"][name] = sum.JsonOf(sum.count.all);
      Json& by_class = object["counts_by_class"][name] = Json::object();
      std::map<std::string, Tally> by_name;  // Classes may share one.
      for (const auto& [class_id, tally] : sum.count.by_class) by_name[names[class_id]].Add(tally);
      for (const auto& [class_name, tally] : by_name) by_class[class_name] = sum.JsonOf(tally);
    }
  }

 private:
  struct Sum {
    Json JsonOf(const Tally& tally) const {
      Json json = Json::object();
      if (is_line) json.update({{"forward", tally.forward}, {"backward", tally.backward}});
      if (is_zone) {
        json.update(
            {{"entered", tally.entered},
             {"occupancy", tally.occupancy},
             {"mean_dwell", Rounded(tally.dwell_seconds /
                                        static_cast<double>(std::max<int64_t>(tally.entered, 1)),
                                    3)},
             {"max_dwell", Rounded(tally.longest_dwell_seconds, 3)}});
      }
      return json;
    }

    bool is_line = false, is_zone = false;
    RegionCount count;
  };

  std::map<std::string, Sum> sums_;
};

}  // namespace

void AddPosition(const Frame& frame, Json& object) {
  object["frame_index"] = frame.clip.empty() ? Json() : Json(frame.index);
  object["time"] = frame.clip.empty() ? Json() : Json(Rounded(frame.seconds, 6));
  if (!frame.clip.empty()) object["stream"] = frame.clip;
  if (frame.live) object["timestamp"] = Rounded(frame.timestamp, 3);
}

Json EventJson(const Frame& frame, const CountEvent& event) {
  Json json = {{"event", NameOf(event.kind)},
               {"region", (*frame.following.regions)[event.region].name},
               {"track_id", event.track_id},
               {"class", (*frame.results.names)[event.class_id]},
               {"class_id", event.class_id}};
  if (event.kind == CountEvent::Kind::kLeave) json["dwell"] = Rounded(event.dwell_seconds, 3);
  AddPosition(frame, json);
  return json;
}

std::string EventLine(const Frame& frame, const CountEvent& event) {
  return absl::StrFormat("%s at %.2f s, %s: %s, %s #%d%s", frame.clip, frame.seconds,
                         (*frame.following.regions)[event.region].name, NameOf(event.kind),
                         (*frame.results.names)[event.class_id], event.track_id,
                         event.kind == CountEvent::Kind::kLeave
                             ? absl::StrFormat(", after %.1f s", event.dwell_seconds)
                             : "");
}

void StreamsReport::Add(const Frame& frame) {
  if (!frame.live && frame.following.counts.empty()) return;
  Stream& stream = streams_[frame.clip];
  const int64_t frames = stream.frames + 1;
  stream = {frame.source,
            frame.live,
            frames,
            frame.live ? frame.index / vid_stride_ + 1 - frames : 0,
            frame.reconnections,
            frame.following.regions,
            frame.following.counts};
  names_ = frame.results.names;
}

bool StreamsReport::has_news() const {
  return streams_.size() > 1 || (!streams_.empty() && !streams_.begin()->second.counts.empty());
}

void StreamsReport::AddTo(Json& object) const {
  CountSums all;
  Json list = Json::array();
  for (const auto& [name, stream] : streams_) {
    Json json = {{"stream", name},
                 {"path", DisplayName(stream.source->location)},
                 {"frames", stream.frames},
                 {"dropped", stream.dropped},
                 {"reconnections", stream.reconnections}};
    CountSums own;
    for (size_t i = 0; i < stream.counts.size(); ++i) {
      for (CountSums* sums : {&own, &all}) sums->Add((*stream.regions)[i], stream.counts[i]);
    }
    own.AddTo(json, *names_);
    list.push_back(std::move(json));
  }
  if (list.empty()) return;
  all.AddTo(object, *names_);
  object["streams"] = std::move(list);
}

std::vector<std::string> StreamsReport::Lines() const {
  std::vector<std::string> lines;
  for (const auto& [name, stream] : streams_) {
    if (stream.live)
      lines.push_back(absl::StrCat(name, ": ", stream.frames, " frames done, ", stream.dropped,
                                   " dropped, ", stream.reconnections, " reconnection(s)"));
    for (size_t i = 0; i < stream.counts.size(); ++i)
      lines.push_back(absl::StrCat(name, ", ", (*stream.regions)[i].name, ": ",
                                   TotalsOf((*stream.regions)[i], stream.counts[i].all)));
  }
  return lines;
}

}  // namespace libreyolo::cli
