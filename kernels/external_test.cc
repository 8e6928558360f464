#include <fstream>

#include "kernels/attention/attention.h"
#include "kernels/deform/deform.h"
#include "kernels/external/loader.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

int failure_code = 0;

// Right, by way of the reference, until `failure_code` is set.
int Attend(const LibreYoloAttention* c, const LibreYoloThreads*) {
  if (failure_code) return failure_code;
  const auto heads = [](LibreYoloHeads h) {
    return Heads{h.data, h.batch_stride, h.token_stride, h.head_stride};
  };
  const auto term = [](LibreYoloScoreTerm t) {
    return ScoreTerm{t.data, t.batch_stride, t.head_stride, t.query_stride, t.batch_period};
  };
  ThreadPool pool(1);
  ReferenceAttention(
      {c->batch, c->heads, c->queries, c->keys, c->depth, c->scale, heads(c->query), heads(c->key),
       heads(c->value), heads(c->output), term(c->bias), term(c->mask)},
      pool);
  return 0;
}

TEST(ExternalKernels, TheExamplePassesItsProbeAndDeclinesDiscreteSampling) {
  const CapturedWarnings warnings;
  LoadExternalKernels("kernels/external/example/libreyolo_kernels.so");
  EXPECT_EQ(DeformSlot().Active(), "example");
  EXPECT_EQ(DeformSlot().Resolve({})->name, "example");
  EXPECT_EQ(DeformSlot().Resolve({{.sampling = Sampling::kDiscrete}})->name, "reference");
  EXPECT_THAT(warnings.messages(), IsEmpty());
  DeformSlot().Unregister("example");
}

TEST(ExternalKernels, ALibraryThatDoesNotLoadWarnsOnceAndAnAbsentOneNotAtAll) {
  const std::string damaged = NewTempDir() / "libreyolo_kernels.so";
  std::ofstream(damaged) << "<html>Not found</html>";
  const CapturedWarnings warnings;
  LoadExternalKernels("libreyolo_kernels_absent.so");
  LoadExternalKernels(damaged);
  LoadExternalKernels("libm.so.6");
  EXPECT_THAT(warnings.messages(),
              ElementsAre(HasSubstr(damaged + " are not used"),
                          AllOf(HasSubstr("libm.so.6"), HasSubstr("libreyolo_kernels_register"))));
}

TEST(ExternalKernels, AFailedRegistrationLeavesNothingBehind) {
  const CapturedWarnings warnings;
  RegisterExternalKernels("first", [](const LibreYoloKernelTable* table) {
    table->add_attention(table, "half-done", nullptr, Attend);
    return 3;
  });
  RegisterExternalKernels("second", [](const LibreYoloKernelTable* table) {
    table->add_attention(table, "fine", nullptr, Attend);
    table->add_attention(table, "Reference", nullptr, Attend);
    return 0;
  });
  EXPECT_EQ(AttentionSlot().Active(), "reference");
  EXPECT_THAT(warnings.messages(),
              ElementsAre(HasSubstr("returned 3"), HasSubstr("name of its own")));
}

TEST(ExternalKernels, OneThatFailsItsProbeWarnsOnce) {
  const CapturedWarnings warnings;
  RegisterExternalKernels("library", [](const LibreYoloKernelTable* table) {
    table->add_attention(table, "idle", nullptr, [](auto*, auto*) { return 0; });
    table->add_attention(table, "failing", nullptr, [](auto*, auto*) { return 5; });
    return 0;
  });
  for (int i = 0; i < 2; ++i, ClearCache()) EXPECT_EQ(AttentionSlot().Active(), "reference");
  EXPECT_THAT(warnings.messages(),
              ::testing::UnorderedElementsAre(
                  HasSubstr("\"idle\" is switched off: it failed its probe"),
                  HasSubstr("\"failing\" is switched off: it failed with code 5")));
}

TEST(ExternalKernels, OneThatFailsLaterWarnsOnceAndItsWorkIsStillDone) {
  const CapturedWarnings warnings;
  RegisterExternalKernels("library", [](const LibreYoloKernelTable* table) {
    table->add_attention(table, "flaky", nullptr, Attend);
    return 0;
  });
  float input = 3, output = 0;
  const AttentionArgs args = {1, 1, 1, 1, 1, 1, {&input}, {&input}, {&input}, {&output}};
  const auto kernel = AttentionSlot().Resolve(args);
  ASSERT_EQ(kernel->name, "flaky");
  const uint64_t generation = RegistryGeneration();
  ThreadPool pool(1);
  failure_code = 7;
  for (input = 1; input < 3; ++input) {
    kernel->run(args, pool);
    EXPECT_EQ(output, input);
  }
  failure_code = 0;
  EXPECT_EQ(AttentionSlot().Active(), "reference");
  EXPECT_NE(RegistryGeneration(), generation);
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("failed with code 7")));
}

}  // namespace
}  // namespace libreyolo::kernels
