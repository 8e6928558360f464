#include "libreyolo/train/run_log.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/image/canvas.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/train/keys.h"

namespace libreyolo {

std::string EpochReport::Text() const {
  std::string text = absl::StrFormat("Epoch %d/%d  loss %.4f", epoch, epochs, loss);
  for (const auto& [name, value] : terms) absl::StrAppendFormat(&text, "  %s %.3f", name, value);
  absl::StrAppendFormat(&text, "  lr %.2g  %.1f s", lr, seconds);
  if (metrics)
    absl::StrAppendFormat(&text, "  mAP50 %.4f  mAP50-95 %.4f", metrics->map50, metrics->map50_95);
  if (score && !named.empty()) absl::StrAppendFormat(&text, "  %s %.4f", metric, *score);
  if (is_best) text += "  (best)";
  return text;
}

}  // namespace libreyolo

namespace libreyolo::train {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kMaxRunLogBytes = 256 << 20;

std::string Dumped(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// The keys with a number in any row.
std::vector<std::string> Columns(const std::vector<Json>& rows) {
  std::vector<std::string> columns;
  for (const Json& row : rows) {
    for (const auto& [key, value] : row.items()) {
      if (value.is_number() && key.find_first_of(",\"\r\n") == key.npos &&
          std::ranges::count(columns, key) == 0)
        columns.push_back(key);
    }
  }
  return columns;
}

// The least of 1, 2, 5, 10, 20 and so on, or of their tenths and hundredths, that reaches `least`.
double RoundStep(double least) {
  const double unit = std::pow(10, std::floor(std::log10(least)));
  return unit * (least <= unit ? 1 : least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
}

void DrawCurve(Canvas& canvas, const Rect& frame, const std::string& title,
               std::vector<Point> points, int epochs) {
  const auto [lowest, highest] = std::ranges::minmax(points, {}, &Point::y);
  // The ticks are round numbers, with as many decimals as tell them apart.
  const double step =
      RoundStep(std::max(highest.y - lowest.y, 1e-2 * std::abs(highest.y) + 1e-8) / 4);
  const double low = std::floor(lowest.y / step) * step;
  const int steps = static_cast<int>((highest.y - low) / step) + 1;
  const double high = low + steps * step;
  const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-6)));
  canvas.DrawText(title, frame.left, frame.top - 26, {16});
  for (int i = 0; i <= steps; ++i) {
    const int y = frame.bottom - i * (frame.bottom - frame.top) / steps;
    canvas.FillRect({frame.left, y, frame.right, y + 1}, {222, 222, 222});
    canvas.DrawText(absl::StrFormat("%.*f", decimals, low + i * step), frame.left - 70, y - 8,
                    {13});
  }
  const int stride = std::max(1, static_cast<int>(RoundStep(epochs / 5.0)));
  for (int epoch = 0; epoch <= epochs; epoch += stride) {
    const int x = frame.left + (frame.right - frame.left) * epoch / epochs;
    canvas.DrawText(epoch == 0 ? "epoch" : absl::StrCat(epoch), x - (epoch == 0 ? 20 : 5),
                    frame.bottom + 6, {13});
  }
  for (size_t i = 0; i < points.size(); ++i) {
    points[i] = {std::lerp(frame.left, frame.right, points[i].x / epochs),
                 std::lerp(frame.bottom, frame.top, (points[i].y - low) / (high - low))};
    canvas.DrawLine(points[i > 0 ? i - 1 : 0], points[i], 2, {30, 100, 200});
    canvas.DrawLine(points[i], points[i], 5, {30, 100, 200});
  }
}

Image Curves(const std::vector<Json>& rows, const std::string& metric) {
  std::vector<std::string> keys = Columns(rows);
  std::erase_if(keys, [&](const std::string& key) {
    return !key.starts_with("train/") && key != "metrics/mAP50" && key != "metrics/mAP50-95" &&
           key != "metrics/" + metric && key != "lr/group0";
  });
  const int count = static_cast<int>(keys.size());
  Image image({(count + 2) / 3 * 280, 3 * 380});
  Canvas canvas(image);
  canvas.Fill(kWhite);
  for (int i = 0; i < count; ++i) {
    std::vector<Point> points;
    for (const Json& row : rows) {
      if (row.value(keys[i], Json()).is_number())
        points.push_back({row["epoch"].get<double>(), row[keys[i]].get<double>()});
    }
    const int left = i % 3 * 380 + 74, top = i / 3 * 280 + 44;
    DrawCurve(canvas, {left, top, left + 290, top + 204}, keys[i], points,
              rows.back()["epoch"].get<int>());
  }
  return image;
}

}  // namespace

Json JsonOf(const TrainSettings& settings, TaskId task) {
  Json json = {{"imgsz", {settings.imgsz.height, settings.imgsz.width}},
               {"freeze", settings.freeze}};
  if (settings.imgsz.height == settings.imgsz.width) json["imgsz"] = settings.imgsz.height;
  json["classes"] = settings.classes;
  // The command takes `scale` for `mosaic_scale` too, so only the one that applies is shown.
  json[task == TaskId::kClassify ? "scale" : "mosaic_scale"] =
      task == TaskId::kClassify ? settings.scale : settings.mosaic_scale;
  for (const Key& key : Keys())
    std::visit([&](auto member) { json[std::string(key.name)] = settings.*member; }, key.member);
  return json;
}

RunLog::RunLog(std::filesystem::path folder, int epochs) : folder_(std::move(folder)) {
  if (epochs == 0) return;
  log_ = ReadFile(folder_ / "train.log", kMaxRunLogBytes).value_or("");
  const std::string lines = ReadFile(folder_ / "metrics.jsonl", kMaxRunLogBytes).value_or("");
  for (const std::string_view line : absl::StrSplit(lines, '\n')) {
    const auto flat = [](int depth, Json::parse_event_t, Json&) { return depth < 2; };
    const Json row = Json::parse(line, flat, /*allow_exceptions=*/false);
    if (row.contains("epoch") && row["epoch"].is_number_integer() && row["epoch"] > 0 &&
        row["epoch"] <= epochs)
      rows_.push_back(row);
  }
}

absl::Status RunLog::Begin(const TrainSettings& settings, TaskId task) const {
  std::string yaml;
  const Json json = JsonOf(settings, task);
  for (const auto& [key, value] : json.items()) {
    // YAML 1.1 reads 1e-06 as text.
    absl::StrAppend(
        &yaml, key, ": ",
        value.is_number_float() ? absl::StrFormat("%#.9g", value.get<double>()) : Dumped(value),
        "\n");
  }
  return WriteFile(folder_ / "train_config.yaml", yaml);
}

absl::Status RunLog::Add(const EpochReport& report) {
  Json& row = rows_.emplace_back(Json{{"epoch", report.epoch},
                                      {"time", report.seconds},
                                      {"train/loss", report.loss},
                                      {"validated", report.score.has_value()},
                                      {"is_best", report.is_best}});
  for (const auto& [name, value] : report.terms) row["train/" + name + "_loss"] = value;
  row["lr/group0"] = report.lr;
  if (const auto& m = report.metrics)
    row.update({{"metrics/mAP50", m->map50},
                {"metrics/mAP50-95", m->map50_95},
                {"metrics/precision", m->best.precision},
                {"metrics/recall", m->best.recall}});
  for (const auto& [name, value] : report.named) row["metrics/" + name] = value;
  const std::vector<std::string> columns = Columns(rows_);
  std::string lines, table = absl::StrJoin(columns, ",") + "\n";
  for (const Json& one : rows_) {
    lines += Dumped(one) + "\n";
    for (const std::string& key : columns)
      absl::StrAppend(&table, one.value(key, Json()).is_number() ? one[key].dump() : "",
                      key == columns.back() ? "\n" : ",");
  }
  LY_RETURN_IF_ERROR(WriteFile(folder_ / "metrics.jsonl", lines));
  LY_RETURN_IF_ERROR(WriteFile(folder_ / "results.csv", table));
  LY_RETURN_IF_ERROR(WriteFile(folder_ / "train.log", log_ += report.Text() + "\n"));
  return WriteImage(folder_ / "results.png", Curves(rows_, report.metric));
}

absl::Status RunLog::SetState(std::string_view state, const Progress& progress, int epochs) const {
  const bool scored = progress.best_epoch > 0;
  const std::string text = Dumped({{"schema_version", 1},
                                   {"state", state},
                                   {"completed_epochs", progress.epochs},
                                   {"total_epochs", epochs},
                                   {"train_loss", progress.loss},
                                   {"best_epoch", scored ? Json(progress.best_epoch) : Json()},
                                   {"best_metric", scored ? Json(progress.best_score) : Json()},
                                   {"best_metric_name", progress.metric}}) +
                           "\n";
  if (state == "complete") LY_RETURN_IF_ERROR(WriteFile(folder_ / "summary.json", text));
  return WriteFile(folder_ / "status.json", text);
}

}  // namespace libreyolo::train
