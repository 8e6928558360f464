#include "libreyolo/serve/inference_request.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/tensor.h"
#include "libreyolo/image/layout.h"
#include "libreyolo/serve/refusal.h"
#include "nlohmann/json.hpp"

namespace libreyolo::serve {
namespace {

using Document = nlohmann::json;  // An ordered one would take quadratic time for many members.

constexpr size_t kMostJsonBytes = 8'000'000;
constexpr int kDeepestJson = 8;

template <class... Texts>
absl::Status Malformed(const Texts&... texts) {
  return Fail(kBadRequest, absl::StrCat(texts...));
}

absl::StatusOr<Document> ParseDocument(std::string_view text) {
  if (text.size() > kMostJsonBytes)
    return Fail(kTooLarge, absl::StrCat("The JSON is over ", kMostJsonBytes, " bytes."),
                "Send the image as binary data.");
  struct TooDeep : std::exception {};
  try {
    return Document::parse(text, [](int depth, Document::parse_event_t, Document&) {
      if (depth > kDeepestJson) throw TooDeep();
      return true;
    });
  } catch (const TooDeep&) {
    return Malformed("The JSON is nested more than ", kDeepestJson, " deep.");
  }
}

// Null if it is absent.
const Document& MemberOf(const Document& object, const char* name) {
  static const auto* const absent = new Document;
  return object.contains(name) ? object[name] : *absent;
}

absl::Status AppendBytes(const Document& data, std::string& bytes) {
  if (data.is_array()) {
    for (const Document& item : data) LY_RETURN_IF_ERROR(AppendBytes(item, bytes));
  } else if (data.is_number_unsigned() && data.get<uint64_t>() <= 255) {
    bytes += static_cast<char>(data.get<int>());
  } else {
    return Malformed("UINT8 data must be whole numbers from 0 to 255.");
  }
  return absl::OkStatus();
}

// In binary data, its length comes before it. JSON cannot hold bytes, so there it is base64.
absl::Status ReadByteString(const Document& input, std::string_view binary, std::string& encoded) {
  if (input.contains("data")) {
    const Document* text = &input["data"];
    while (text->is_array() && text->size() == 1) text = &text->front();
    if (text->is_string() && absl::Base64Unescape(text->get_ref<const std::string&>(), &encoded))
      return absl::OkStatus();
    return Malformed("BYTES data in JSON must be one image file in base64.");
  }
  uint32_t length = 0;
  if (binary.size() >= sizeof length) std::memcpy(&length, binary.data(), sizeof length);
  if (binary.size() != sizeof length + length)
    return Malformed("BYTES data must be one image file, after its length in four bytes.");
  encoded = binary.substr(sizeof length);
  return absl::OkStatus();
}

absl::Status ReadUnsignedBytes(const Document& input, std::string_view bytes,
                               InferenceRequest& request) {
  std::string listed;
  if (input.contains("data")) {
    LY_RETURN_IF_ERROR(AppendBytes(input["data"], listed));
    bytes = listed;
  }
  Shape shape = input.at("shape").get<Shape>();
  const std::string shape_text = shape.size() <= 8 ? ShapeText(shape) : "too long";
  if ((shape.size() == 2 || shape.size() == 4) && shape[0] == 1) shape.erase(shape.begin());
  if (shape == Shape{std::ssize(bytes)}) {
    request.encoded = bytes;
    return absl::OkStatus();
  }
  if (shape.size() == 3 && shape[2] == 3) {
    LY_RETURN_IF_ERROR(WithImageCode(CheckImageSize(shape[1], shape[0])));
    if (ElementCount(shape) == std::ssize(bytes)) {
      request.pixels = Image::CopyOf({reinterpret_cast<const uint8_t*>(bytes.data()),
                                      static_cast<int>(shape[1]), static_cast<int>(shape[0])});
      return absl::OkStatus();
    }
  }
  return Fail(
      kBadRequest,
      absl::StrCat("The image has ", bytes.size(), " bytes, and its shape is ", shape_text, "."),
      "Send one image: RGB pixels as [height, width, 3], or a file as [length].");
}

absl::Status ReadImageInput(const Document& document, std::string_view binary,
                            InferenceRequest& request) {
  const Document& inputs = MemberOf(document, "inputs");
  if (!inputs.is_array() || inputs.size() != 1 || MemberOf(inputs[0], "name") != "image")
    return Malformed("The request must have one input, named 'image'.");
  const Document& input = inputs[0];
  const Document& stated = MemberOf(MemberOf(input, "parameters"), "binary_data_size");
  if (input.contains("data") ? !binary.empty() : stated != binary.size())
    return Malformed("The input needs either data or a binary_data_size, and ", binary.size(),
                     " bytes follow the JSON.");
  const Document& type = MemberOf(input, "datatype");
  if (type == "BYTES") return ReadByteString(input, binary, request.encoded);
  if (type == "UINT8") return ReadUnsignedBytes(input, binary, request);
  return Malformed(
      "The input's datatype must be BYTES, for an image file, or UINT8, for RGB pixels.");
}

absl::Status ReadDocument(const Document& document, std::string_view binary,
                          InferenceRequest& request) {
  LY_RETURN_IF_ERROR(ReadImageInput(document, binary, request));
  request.id = document.value("id", "");
  const Document parameters = document.value("parameters", Document::object());
  for (const auto& [key, value] : parameters.get_ref<const Document::object_t&>()) {
    if (key == "binary_data_output") {
      request.binary_outputs = value.get<bool>();
    } else if (key != "priority" && key != "timeout") {  // Triton's hints to its scheduler.
      request.keys.emplace_back(key, value.is_string() ? value.get<std::string>() : value.dump());
    }
  }
  const Document outputs = document.value("outputs", Document::array());
  for (const Document& output : outputs.get_ref<const Document::array_t&>()) {
    request.outputs.push_back(
        {output.at("name").get<std::string>(), output.value("parameters", Document::object())
                                                   .value("binary_data", request.binary_outputs)});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<InferenceRequest> ParseInferenceRequest(std::string_view body,
                                                       std::string_view json_length) {
  size_t length = body.size();
  if (!json_length.empty() && (!absl::SimpleAtoi(json_length, &length) || length > body.size()))
    return Malformed(kJsonLengthHeader, " must be a number that is at most the body's length.");
  if (length == 0) return InferenceRequest{.encoded = std::string(body), .binary_outputs = true};
  InferenceRequest request;
  try {
    LY_ASSIGN_OR_RETURN(const Document document, ParseDocument(body.substr(0, length)));
    LY_RETURN_IF_ERROR(ReadDocument(document, body.substr(length), request));
  } catch (const Document::exception& error) {
    return Malformed("The body is no inference request: ",
                     std::string_view(error.what()).substr(0, 200));
  }
  return request;
}

}  // namespace libreyolo::serve
