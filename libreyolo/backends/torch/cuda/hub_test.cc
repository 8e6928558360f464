#include "libreyolo/backends/torch/cuda/hub.h"

#include "kernels/common/test_data.h"
#include "libreyolo/backends/torch/functions.h"
#include "libreyolo/backends/torch/interpreter.h"
#include "libreyolo/base/files.h"
#include "libreyolo/base/net/test_server.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::gpu {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Hub : public ::testing::Test {
 protected:
  Hub() {
    setenv("HF_ENDPOINT", server_.Url().c_str(), 1);
    setenv("LIBREYOLO_CACHE_DIR", NewTempDir().c_str(), 1);
    setenv("LIBREYOLO_HUB_KERNELS", "1", 1);
    RegisterHubDeform("good", at::kCPU);
  }

  // Whether the provider took it, in which case its result must be right.
  static bool Takes(int batch = 2, int first_points = 2, at::ScalarType type = at::kFloat) {
    std::mt19937 random(1);
    const auto drawn = [&](Shape shape) {
      return aten::ToAten(kernels::RandomTensor(random, std::move(shape))).to(type);
    };
    const at::Tensor value = drawn({batch, 16, 2, 4}), locations = drawn({batch, 3, 2, 4, 2}),
                     weights = drawn({batch, 3, 2, 4});
    const graph::SampledLevels levels = {{3, 4, first_points}, {2, 2, 4 - first_points}};
    const at::Tensor got = HubDeform(value, locations, weights, levels);
    EXPECT_TRUE(!got.defined() ||
                got.allclose(aten::Deform(value, locations, weights, levels), 1e-5, 1e-5));
    return got.defined();
  }

  const TestServer server_{[](const TestServer::Request& request) -> TestServer::Reply {
    if (request.target.starts_with("/api/"))
      return {
          200,
          R"({"siblings": [{"rfilename": "build/good/k/_deformable_detr_test.abi3.so"}, {"rfilename": "build/bad/_x.abi3.so"}]})"};
    return {200, request.target.ends_with("_x.abi3.so")
                     ? "no library"
                     : *ReadFile("libreyolo/backends/torch/cuda/hub_stand_in.so", 1 << 26)};
  }};
  const CapturedWarnings warnings_;
};

TEST_F(Hub, IsFetchedOnceAtItsPinAndTakesOnlyWhatItShould) {
  EXPECT_FALSE(Takes(2, 1));
  EXPECT_FALSE(Takes(2, 2, at::kDouble));
  EXPECT_FALSE(Takes(65));
  EXPECT_TRUE(server_.requests().empty());
  EXPECT_TRUE(Takes());
  EXPECT_TRUE(Takes(128));
  const size_t requests = server_.requests().size();
  for (const TestServer::Request& request : server_.requests())
    EXPECT_THAT(request.target, HasSubstr("4d2393e5d7879f7cf68db04cc7c9c7342272bc05"));
  RegisterHubDeform("good", at::kCPU);
  EXPECT_TRUE(Takes());
  EXPECT_EQ(server_.requests().size(), requests);
  EXPECT_TRUE(warnings_.messages().empty());

  EXPECT_FALSE(Takes(5));
  EXPECT_FALSE(Takes());
  EXPECT_THAT(warnings_.messages(), ElementsAre(HasSubstr("fails at batch 5")));
}

TEST_F(Hub, IsOffUnlessAskedFor) {
  for (const char* value : {"", "0"}) {
    setenv("LIBREYOLO_HUB_KERNELS", value, 1);
    RegisterHubDeform("good", at::kCPU);
    EXPECT_FALSE(Takes());
  }
  EXPECT_TRUE(server_.requests().empty());
}

TEST_F(Hub, AMissingOrBrokenBuildWarnsOnce) {
  for (const char* build : {"other", "bad"}) {
    RegisterHubDeform(build, at::kCPU);
    EXPECT_FALSE(Takes());
    EXPECT_FALSE(Takes());
  }
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(HasSubstr("has no build other"), HasSubstr("_x.abi3.so")));
}

}  // namespace
}  // namespace libreyolo::gpu
