#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/status.h"
#include "libreyolo/base/text_file.h"
#include "libreyolo/serve/http_server.h"
#include "libreyolo/serve/service.h"
#include "nlohmann/json.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/model_keys.h"

namespace libreyolo::cli {
namespace {

using ServedModels = std::vector<std::unique_ptr<serve::ServedModel>>;

Options DefaultsForRequests() { return Joined({PredictionKeys(), TilingKeys()}); }

absl::StatusOr<std::string> ReadServerToken(const Arguments& arguments) {
  const char* variable = std::getenv("LIBREYOLO_TOKEN");
  std::string text = variable ? variable : "", origin = "LIBREYOLO_TOKEN";
  if (arguments.Has("token_file")) {
    origin = arguments.Text("token_file");
    LY_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(origin, 4096));
    LY_ASSIGN_OR_RETURN(text, About(origin, DecodeText(bytes)));
  } else if (!variable) {
    return "";
  }
  const std::string token(absl::StripAsciiWhitespace(text));
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return Fail(kConfigTypeError, origin + " must hold one token, in ASCII and without spaces.",
                "Make one with `openssl rand -hex 16`.");
  }
  return token;
}

absl::StatusOr<serve::Access> ReadAccess(const Arguments& arguments) {
  LY_ASSIGN_OR_RETURN(std::string token, ReadServerToken(arguments));
  const std::string& host = arguments.Text("host");
  if (token.empty() && !serve::IsLoopback(host) && !arguments.Flag("allow_anonymous")) {
    return Fail(
        kConfigConflict,
        absl::StrCat("On ", host, ", anyone who can reach this machine could use the server."),
        "Give token_file or LIBREYOLO_TOKEN, or allow that with allow_anonymous=true.");
  }
  serve::Access access = {std::move(token), arguments.List("allowed_hosts")};
  if (!serve::IsLoopback(host) && host.find_first_not_of("0123456789.") != host.npos &&
      host.find(':') == host.npos)
    access.allowed_hosts.push_back(host);
  return access;
}

absl::StatusOr<Model> LoadForServing(const std::string& name, const LoadOptions& options) {
  absl::StatusOr<Model> model = Model::Load(name, options);
  const ErrorCode code = CodeOfLoadError(model.status());
  return WithCode(code, std::move(model));
}

// A file's stem. A folder or a model's name keeps its dots, as in "resnet18.a1_in1k".
std::string NameForServing(const std::string& item) {
  std::filesystem::path path = item;
  if (!path.has_filename()) path = path.parent_path();
  const std::set<std::filesystem::path> extensions = {".pt", ".pth", ".onnx", ".torchscript",
                                                      ".safetensors"};
  std::error_code missing;
  return extensions.contains(path.extension()) || std::filesystem::is_regular_file(path, missing)
             ? path.stem()
             : path.filename();
}

absl::StatusOr<ServedModels> StartModels(const Arguments& arguments) {
  std::error_code missing;
  const std::string& typed = arguments.Text("model");
  const std::vector<std::string> items =
      std::filesystem::exists(typed, missing) ? std::vector{typed} : arguments.List("model");
  if (items.empty()) return Fail(kConfigRequiredKey, "model lists no model.");
  std::set<std::string> names;
  for (const std::string& item : items) {
    if (!names.insert(NameForServing(item)).second) {
      return Fail(kConfigConflict,
                  absl::StrCat("Two models would have the name '", NameForServing(item), "'."),
                  "Rename one, or give it another name with a link.");
    }
  }
  LY_ASSIGN_OR_RETURN(const LoadOptions load, ReadLoadOptions(arguments));
  serve::ServingOptions options = {
      .limits = {arguments.Integer("max_pixels"), arguments.Integer("max_imgsz"),
                 arguments.Number("timeout")},
      .queue = arguments.Integer("queue")};
  for (const Option& key : DefaultsForRequests()) {
    if (arguments.Has(key.key)) options.default_keys.emplace_back(key.key, arguments.Text(key.key));
  }
  if (arguments.Has("detector")) {
    LY_ASSIGN_OR_RETURN(options.detector,
                        LoadForServing(arguments.Text("detector"),
                                       {.threads = load.threads, .device = load.device}));
  }
  ServedModels models;
  for (const std::string& item : items) {
    LY_ASSIGN_OR_RETURN(const Model model, LoadForServing(item, load));
    LY_ASSIGN_OR_RETURN(
        models.emplace_back(),
        About(item, serve::ServedModel::Start(NameForServing(item), model, options)));
  }
  return models;
}

// The usual soft limit of 1024 would run out before the server's own limit of connections.
void AllowManyOpenFiles() {
  rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string UrlOfServer(std::string host, int port) {
  if (host == "0.0.0.0") host = "127.0.0.1";
  if (host == "::") host = "::1";
  return absl::StrCat("http://", host.find(':') == host.npos ? host : "[" + host + "]", ":", port);
}

absl::Status RunServe(const Arguments& arguments, Console& console) {
  LY_ASSIGN_OR_RETURN(serve::Access access, ReadAccess(arguments));
  SetVideoCodecDecoder(nullptr);  // Strangers' bytes stay away from FFmpeg's many decoders.
  LY_ASSIGN_OR_RETURN(ServedModels models, StartModels(arguments));
  std::vector<std::string> names;
  for (const auto& model : models) names.push_back(model->name());
  serve::Service service(std::move(models), std::move(access));

  AllowManyOpenFiles();
  const std::atomic<bool>& stop = CatchInterrupts();
  LY_ASSIGN_OR_RETURN(
      const std::unique_ptr<serve::HttpServer> server,
      serve::HttpServer::Listen(arguments.Text("host"), arguments.Integer("port"),
                                {arguments.Integer("max_bytes"), arguments.Number("timeout")}));
  const std::string url = UrlOfServer(arguments.Text("host"), server->port());
  console.Print({{"url", url}, {"models", names}});
  console.Say(absl::StrCat("Serving ", absl::StrJoin(names, ", "), " at ", url, " until Ctrl-C."));
  server->Run([&](serve::Request& request) { return service.Answer(request); }, stop);
  return absl::OkStatus();
}

}  // namespace

Command ServeCommand() {
  Options model_keys = ModelKeys();
  model_keys[0].help = "Checkpoints or models' names, as in a.pt,b.pt. /predict uses the first.";
  const serve::RequestLimits limits;
  const Options own = {
      {"host", Type::kText, "127.0.0.1",
       "Address to listen on; 0.0.0.0 for all of this machine's."},
      {"port", Type::kInteger, "8000", "Port to listen on; 0 for a free one.", 0, 65535},
      {"token_file", Type::kText, "",
       "File with the token that clients must send; LIBREYOLO_TOKEN by default."},
      {"allow_anonymous", Type::kFlag, "", "Serve other machines without a token."},
      {"allowed_hosts", Type::kText, "",
       "Names that clients may call this server by, beside localhost and addresses."},
      {"queue", Type::kInteger, absl::StrCat(serve::ServingOptions().queue),
       "Requests that may wait for each model.", 0, serve::HttpLimits::kConnections},
      {"timeout", Type::kNumber, absl::StrCat(limits.seconds),
       "Seconds allowed for each of receiving, predicting and answering.", 0.1, 3600},
      {"max_bytes", Type::kInteger, absl::StrCat(serve::HttpLimits().body_bytes),
       "The largest body of a request.", 1},
      {"max_pixels", Type::kInteger, absl::StrCat(limits.pixels), "The most pixels of an image.", 1,
       kMaxImagePixels},
      {"max_imgsz", Type::kInteger, absl::StrCat(limits.imgsz),
       "The largest imgsz that a request may ask for.", 1, kMaxInputSide},
      {"detector", Type::kText, "",
       "Model that finds the people for hrnet or the faces for l2cs."}};
  return {
      .name = "serve",
      .summary = "Answer predictions over HTTP. The keys of predict become the requests' defaults.",
      .example = "model=LibreYOLOXn.pt port=8000",
      .options = Joined({model_keys, own, DefaultsForRequests()}),
      .run = RunServe};
}

}  // namespace libreyolo::cli
