// The Open Inference Protocol over HTTP, which KServe's and Triton's clients speak.
#include <algorithm>
#include <cstring>
#include <set>

#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/version.h"
#include "libreyolo/serve/inference_request.h"
#include "libreyolo/serve/refusal.h"
#include "libreyolo/serve/routes.h"
#include "libreyolo/tasks/tasks.h"
#include "nlohmann/json.hpp"

namespace libreyolo::serve {
namespace {

constexpr int64_t kMostOutputBytes = int64_t{1} << 28, kMostNumbersInJson = 4'000'000;

Json InferenceError(const Failure& failure) { return {{"error", InOneText(failure)}}; }

std::vector<Field> BoxFields(const Results& results) {
  std::vector<Box> boxes;
  std::vector<float> scores;
  std::vector<int64_t> classes;
  Field labels = {.name = "labels", .is_text = true};
  for (const Detection& detection : results.detections) {
    boxes.push_back(detection.box);
    scores.push_back(detection.confidence);
    classes.push_back(detection.class_id);
    labels.texts.push_back(results.name(detection));
  }
  const int64_t count = std::ssize(boxes);
  return {ArrayField("boxes", DType::kFloat32, {count, 4}, boxes),
          ArrayField("scores", DType::kFloat32, {count}, scores),
          ArrayField("classes", DType::kInt64, {count}, classes), labels};
}

std::vector<Field> OutputsOf(const ServedModel& model, const Results& results,
                             const std::vector<Field>& of_task) {
  std::vector<Field> all = GivesBoxes(model.info()) ? BoxFields(results) : std::vector<Field>();
  all.insert(all.end(), of_task.begin(), of_task.end());
  return all;
}

// Calls `use` with the protocol's name for the type of a task's array, and with a value of that
// type.
template <class Use>
auto WithTypeOf(const Tensor& values, Use use) {
  if (values.dtype() == DType::kFloat64) return use("FP64", double{});
  if (values.dtype() == DType::kInt32) return use("INT32", int32_t{});
  if (values.dtype() == DType::kInt64) return use("INT64", int64_t{});
  if (values.dtype() == DType::kUInt8) return use("UINT8", uint8_t{});
  if (values.dtype() == DType::kBool) return use("BOOL", bool{});
  return use("FP32", float{});
}

Json Described(const Field& field) {
  if (field.is_text)
    return {{"name", field.name}, {"datatype", "BYTES"}, {"shape", Shape{std::ssize(field.texts)}}};
  const char* type = WithTypeOf(field.values, [](const char* name, auto) { return name; });
  return {{"name", field.name}, {"datatype", type}, {"shape", field.values.shape()}};
}

Json DataOf(const Field& field) {
  if (field.is_text) return field.texts;
  return WithTypeOf(field.values, [&]<class Element>(const char*, Element) {
    const auto* first = reinterpret_cast<const Element*>(field.values.bytes().data());
    return Json(Json::array_t(first, first + field.values.size()));
  });
}

void AppendBinary(const Field& field, std::string& binary) {
  for (const std::string& text : field.texts) {
    const auto length = static_cast<uint32_t>(text.size());
    binary.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }
  const std::span<const std::byte> bytes = field.values.bytes();
  if (!bytes.empty()) binary.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

absl::StatusOr<Response> InferenceResponse(const ServedModel& model,
                                           const InferenceRequest& request,
                                           const Results& results) {
  const auto [height, width] = results.original_size;
  if (std::ssize(results.masks) * height * width > kMostOutputBytes)
    return Fail(kTooLarge, absl::StrCat("The masks would take over ", kMostOutputBytes, " bytes."),
                "Lower max_det, or use /predict, which compresses them.");
  const std::vector<Field> fields = OutputsOf(model, results, TaskOf(results).fields(results));
  std::vector<InferenceRequest::Output> wanted = request.outputs;
  if (wanted.empty()) {
    for (const Field& field : fields)
      wanted.push_back({std::string(field.name), request.binary_outputs});
  }
  Json document = {{"model_name", model.name()}, {"model_version", "1"}};
  if (!request.id.empty()) document["id"] = request.id;
  std::string binary;
  std::set<std::string_view> given;
  for (const auto& [name, as_binary] : wanted) {
    const auto field = std::ranges::find(fields, name, &Field::name);
    if (field == fields.end() || !given.insert(name).second)
      return Fail(kBadRequest,
                  absl::StrCat("The output '", name, "' is unknown, or asked for twice."),
                  "The model's metadata lists its outputs.");
    Json output = Described(*field);
    if (as_binary) {
      const size_t before = binary.size();
      AppendBinary(*field, binary);
      output["parameters"]["binary_data_size"] = binary.size() - before;
    } else if (field->values.size() <= kMostNumbersInJson) {
      output["data"] = DataOf(*field);
    } else {
      return Fail(kTooLarge,
                  absl::StrCat("'", name, "' has over ", kMostNumbersInJson, " numbers."),
                  "Ask for it as binary data.");
    }
    document["outputs"].push_back(std::move(output));
  }
  if (std::ranges::none_of(wanted, &InferenceRequest::Output::binary))
    return JsonResponse(document);
  const std::string head = JsonLine(document);
  return Response{head + binary,
                  "application/octet-stream",
                  200,
                  {{kJsonLengthHeader, absl::StrCat(head.size())}}};
}

absl::StatusOr<Response> Infer(const Call& call) {
  LY_ASSIGN_OR_RETURN(const std::vector<Part>* parts, call.request.Body());
  if (parts->size() != 1 || !parts->front().name.empty())
    return Fail(kBadRequest, "The body is no inference request.", "Send a form to /predict.");
  const std::string json_length = call.request.Header(kJsonLengthHeader);
  return call.model.InTurn(
      call.request, [&](const ServedModel::Turn& turn) -> absl::StatusOr<Response> {
        LY_ASSIGN_OR_RETURN(InferenceRequest request,
                            ParseInferenceRequest(parts->front().content, json_length));
        request.keys.insert(request.keys.begin(), call.request.query.begin(),
                            call.request.query.end());
        LY_ASSIGN_OR_RETURN(const Arguments keys, call.model.ReadKeys(request.keys));
        LY_ASSIGN_OR_RETURN(const Prediction prediction,
                            request.pixels.width() > 0
                                ? turn.Predict(std::move(request.pixels), keys)
                                : turn.Predict(request.encoded, keys));
        return InferenceResponse(call.model, request, prediction.results);
      });
}

absl::StatusOr<Response> DescribeServer(const Call&) {
  return JsonResponse({{"name", "libreyolo"},
                       {"version", kVersion},
                       {"extensions", Json::array({"binary_tensor_data", "parameters"})}});
}

absl::StatusOr<Response> DescribeServedModel(const Call& call) {
  Json outputs = Json::array();
  for (const Field& field : OutputsOf(call.model, {}, call.model.fields())) {
    Json output = Described(field);
    for (Json& size : output["shape"]) size = -1;
    if (field.name == "boxes") output["shape"][1] = 4;
    outputs.push_back(std::move(output));
  }
  const Json image = {{"name", "image"}, {"datatype", "BYTES"}, {"shape", Json::array({1})}};
  return JsonResponse({{"name", call.model.name()},
                       {"versions", Json::array({"1"})},
                       {"platform", "libreyolo"},
                       {"inputs", Json::array({image})},
                       {"outputs", std::move(outputs)}});
}

// The server listens only once all its models are warm.
absl::StatusOr<Response> SayLive(const Call&) { return JsonResponse({{"live", true}}); }
absl::StatusOr<Response> SayReady(const Call&) { return JsonResponse({{"ready", true}}); }
absl::StatusOr<Response> SayModelReady(const Call& call) {
  return JsonResponse({{"name", call.model.name()}, {"ready", true}});
}

}  // namespace

std::vector<Route> InferenceRoutes() {
  constexpr Route::Token kOpen = Route::Token::kNotNeeded;
  return {{"GET", "/v2", DescribeServer, InferenceError},
          {"GET", "/v2/health/live", SayLive, InferenceError, false, kOpen},
          {"GET", "/v2/health/ready", SayReady, InferenceError, false, kOpen},
          {"GET", "/v2/models/{model}", DescribeServedModel, InferenceError},
          {"GET", "/v2/models/{model}/versions/1", DescribeServedModel, InferenceError},
          {"GET", "/v2/models/{model}/ready", SayModelReady, InferenceError},
          {"GET", "/v2/models/{model}/versions/1/ready", SayModelReady, InferenceError},
          {"POST", "/v2/models/{model}/infer", Infer, InferenceError, true},
          {"POST", "/v2/models/{model}/versions/1/infer", Infer, InferenceError, true}};
}

}  // namespace libreyolo::serve
