// Published vocabularies and weights, against their own libraries.
#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "kernels/builtin.h"
#include "libreyolo/backends/cpu/plan.h"
#include "libreyolo/base/files.h"
#include "libreyolo/checkpoint/reader.h"
#include "libreyolo/image/encode.h"
#include "libreyolo/image/sample.h"
#include "libreyolo/model.h"
#include "libreyolo/models/blocks/bert.h"
#include "libreyolo/testing/testing.h"
#include "libreyolo/text/tokenizer.h"
#include "libreyolo/weights/lookup.h"

namespace libreyolo {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

const fs::path kScript = fs::absolute("tools/parity/published_oracle.py");

class Published : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_ORACLE();
    if (!std::getenv("LIBREYOLO_TEST_HUB")) GTEST_SKIP() << "LIBREYOLO_TEST_HUB is not set";
    fs::current_path(NewTempDir());
    ASSERT_OK(WriteImage("image.png", image_));
  }

  static fs::path Fetched(std::string_view name) {
    const WeightsLocation location = LocateWeights(name).value();
    EXPECT_OK(FetchWeights(location));
    return location.path;
  }

  static Json Oracle(std::vector<std::string> words) {
    words.insert(words.begin(), {OraclePython(), "-I", kScript});
    const ProcessResult python = RunProcess(words);
    EXPECT_EQ(python.exit_code, 0) << python.err;
    return Json::parse(python.out);
  }

  static void ExpectClose(std::span<const float> got, const std::vector<float>& want) {
    ASSERT_EQ(got.size(), want.size());
    float worst = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      ASSERT_NEAR(got[i], want[i], 1e-3) << i;
      worst = std::max(worst, std::abs(got[i] - want[i]));
    }
    std::cout << "Within " << worst << "\n";
  }

  const Image image_ = DecodeImage(SampleImageFile()).value();
};

TEST_F(Published, VocabulariesGiveTheReferenceIds) {
  const fs::path words = Fetched("hf://google-bert/bert-base-uncased/vocab.txt");
  const Json want = Oracle({"tokens", words});
  ASSERT_EQ(want["texts"].size(), 1000u);
  for (const auto& [family, make, file] :
       {std::tuple<std::string, text::Made (*)(std::string_view), fs::path>(
            "grounding_dino", text::WordPieces, words),
        {"owlv2", text::BytePairs, "merges.txt"},
        {"ov_deim", text::BytePairs, "merges.txt"},
        {"siglip2", text::SentencePieces, want["sentence_pieces"].get<std::string>()}}) {
    ASSERT_OK_AND_ASSIGN(const auto tokenizer, make(ReadFile(file, 1 << 26).value()));
    for (size_t i = 0; const std::string one : want["texts"]) {
      EXPECT_EQ(Json(tokenizer->Encode(family == "ov_deim" ? text::Tidied(one) : one)),
                want[family][i++])
          << family << ": " << one;
    }
  }
}

TEST_F(Published, Bert) {
  const fs::path weights = Fetched("hf://google-bert/bert-base-uncased");
  const Json want = Oracle({"bert", weights.parent_path()});
  ASSERT_OK_AND_ASSIGN(const TorchFile file, ReadTorchFile(weights));
  StateDict tensors;
  for (const auto& [name, tensor] : *file.value.As<PyDict>()) {
    tensors.Set(absl::StrReplaceAll(name.Str(), {{".gamma", ".weight"}, {".beta", ".bias"}}),
                *tensor.As<Tensor>());
  }
  static constexpr Preprocessing kNoPreprocessing;
  struct OneNetwork final : Runner {
    OneNetwork(const StateDict& tensors, ThreadPool& threads)
        : Runner({tensors, kNoPreprocessing, threads}) {}

    absl::Status Run(int, ImageSize size, Fill fill, Read read) override {
      graph::Graph graph(graph::Mode::kInfer);
      graph.AddOutput("states", models::Bert(graph::Scope(graph) / "bert", size.width));
      cpu::Weights weights(parameters);
      cpu::Plan plan(graph, 1, weights, pool);
      fill(plan.inputs()[0].floats());
      LY_RETURN_IF_ERROR(plan.Run(pool, {}));
      return read(plan.FloatOutputs());
    }
  };
  kernels::RegisterBuiltinKernels();
  ThreadPool pool(2);
  OneNetwork runner(tensors, pool);
  models::BertText text = {want["ids"].get<std::vector<int>>()};
  for (int place = 0; place < std::ssize(text.ids); ++place) text.places.push_back(place);
  text.phrases.resize(text.ids.size());
  ASSERT_OK_AND_ASSIGN(const Tensor states, models::RunBert(runner, "bert", text));
  ExpectClose(states.floats(), want["values"]);
}

TEST_F(Published, DinoV2) {
  ASSERT_OK_AND_ASSIGN(const Model model, Model::Load("hf://facebook/dinov2-small"));
  ExpectClose(model.Predict(image_).value().embedding,
              Oracle({"dinov2", model.info().path.parent_path(), "image.png"})["image"]);
}

TEST_F(Published, SigLip2) {
  const fs::path weights = Fetched("hf://google/siglip2-base-patch16-256");
  const Json want = Oracle({"siglip2", weights.parent_path(), "image.png"});
  ASSERT_OK_AND_ASSIGN(const Model embedder, Model::Load(weights, {.task = "embed"}));
  ExpectClose(embedder.Predict(image_).value().embedding, want["image"]);
  ExpectClose(embedder.EmbedText({"a photo of a 咖啡."}).value()[0], want["text"]);
  ASSERT_OK_AND_ASSIGN(const Model prompted_model,
                       Model::Load(weights).value().WithClasses(want["names"]));
  ExpectClose(prompted_model.Predict(image_).value().probabilities, want["probabilities"]);
}

}  // namespace
}  // namespace libreyolo
