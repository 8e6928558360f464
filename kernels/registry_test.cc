#include "kernels/registry.h"

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "kernels/common/cpu_features.h"
#include "kernels/gate/trial.h"
#include "libreyolo/testing/testing.h"

namespace libreyolo::kernels {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using DoublingSlot = Slot<float(const int&)>;

float Doubled(const int& x) { return 2.0f * x; }

void Parity(Trial& trial, const DoublingSlot::Function& kernel) {
  const Tensor output = Tensor::Zeros(DType::kFloat32, {1});
  const int x = trial.round();
  trial.Compare(
      "a number", 0, output, [&](ThreadPool&) { output.floats()[0] = Doubled(x); },
      [&](ThreadPool&) { output.floats()[0] = kernel(x); });
}

class RegistryTest : public ::testing::Test {
 protected:
  RegistryTest() { SetOverride(nullptr); }
  ~RegistryTest() override { SetOverride(nullptr); }

  static void SetOverride(const char* value, const char* alias = nullptr) {
    value ? setenv("LIBREYOLO_KERNELS", value, 1) : unsetenv("LIBREYOLO_KERNELS");
    alias ? setenv("LIBREYOLO_QUANT_KERNELS", alias, 1) : unsetenv("LIBREYOLO_QUANT_KERNELS");
    ClearCache();
  }

  std::vector<std::string> Reasons() {
    std::vector<std::string> lines;
    for (const Candidate& c : slot_.Explain()) {
      lines.push_back((c.active ? "*" : "") + c.name + ": " + c.reason);
    }
    return lines;
  }

  DoublingSlot slot_{"doubling", Doubled, Parity};
  CapturedWarnings warnings_;
};

TEST_F(RegistryTest, TheNewestWinsAndRegisteringRefreshesTheChoice) {
  EXPECT_EQ(slot_.Active(), "reference");
  const uint64_t generation = RegistryGeneration();
  slot_.Register({"old", Doubled});
  EXPECT_NE(RegistryGeneration(), generation);
  EXPECT_EQ(slot_.Active(), "old");
  slot_.Register({"new", Doubled});
  slot_.Register({"unfit", Doubled, [] { return false; }});
  EXPECT_EQ(Active().at("doubling"), "new");
  EXPECT_EQ(slot_.Resolve(4)->run(4), 8);
  EXPECT_THAT(Reasons(), ElementsAre("unfit: its predicate is false", "*new: passed its probe",
                                     "old: new comes first", "reference: new comes first"));
  EXPECT_TRUE(slot_.Unregister("new"));
  EXPECT_FALSE(slot_.Unregister("reference"));
  EXPECT_EQ(slot_.Active(), "old");
  EXPECT_THAT(warnings_.messages(), IsEmpty());
}

TEST_F(RegistryTest, BuiltInKernelsThatArriveLateDoNotOvertakeTheApplications) {
  slot_.Register({"mine", Doubled});
  slot_.Register({"plug-in", Doubled}, Origin::kExternal);
  slot_.Register({"built-in", Doubled}, Origin::kBuiltin);
  std::vector<std::string> names;
  for (const auto& choice : slot_.Eligible()) names.push_back(choice->name);
  EXPECT_THAT(names, ElementsAre("mine", "plug-in", "built-in", "reference"));
}

TEST_F(RegistryTest, ASlotWithoutAReferenceMayBeUnavailable) {
  DoublingSlot bare("bare", nullptr, Parity);
  EXPECT_EQ(Active().at("bare"), "unavailable");
  EXPECT_EQ(bare.Resolve(1), nullptr);
}

TEST_F(RegistryTest, ADeclinedInputGoesToTheNextInLine) {
  slot_.Register(
      {.name = "even", .run = Doubled, .accepts = [](const int& x) { return x % 2 == 0; }});
  EXPECT_EQ(slot_.Resolve(2)->name, "even");
  EXPECT_EQ(slot_.Resolve(3)->name, "reference");
}

TEST_F(RegistryTest, PredicatesAreAskedOnceUntilTheCacheIsCleared) {
  int asked = 0;
  slot_.Register({"first time only", Doubled, [&] { return ++asked == 1; }});
  EXPECT_EQ(slot_.Active(), "first time only");
  EXPECT_EQ(slot_.Active(), "first time only");
  ClearCache();
  EXPECT_EQ(slot_.Active(), "reference");
  EXPECT_EQ(asked, 2);
}

TEST_F(RegistryTest, AThrowingPredicateWarnsOnceAndCountsAsFalse) {
  slot_.Register({"broken", Doubled, []() -> bool { throw std::runtime_error("no driver"); }});
  EXPECT_EQ(slot_.Active(), "reference");
  ClearCache();
  EXPECT_EQ(slot_.Active(), "reference");
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(HasSubstr("\"broken\" is not used: its predicate threw no driver")));
}

TEST_F(RegistryTest, APredicateMayUseTheRegistry) {
  slot_.Register({"curious", Doubled, [&] { return slot_.Active() == "reference"; }});
  EXPECT_EQ(slot_.Active(), "curious");
}

TEST_F(RegistryTest, AKernelThatFailsItsProbeWarnsOnceAndIsNeverChosen) {
  slot_.Register({"picky", Doubled, nullptr, [](const int&) { return false; }});
  slot_.Register({"throws", [](const int&) -> float { throw 1; }});
  slot_.Register({"wrong", [](const int& x) { return x == 5 ? 10.001f : 2.0f * x; }});
  for (int i = 0; i < 2; ++i, ClearCache()) EXPECT_EQ(slot_.Resolve(1)->name, "reference");
  EXPECT_THAT(
      warnings_.messages(),
      ElementsAre(HasSubstr("\"wrong\" is switched off: it failed its probe, with an error"),
                  HasSubstr("threw"), HasSubstr("accepted none")));
}

TEST_F(RegistryTest, OnlyAGateThatCoveredEveryActiveFeatureSparesTheProbe) {
  const auto wrong = [](const int&) { return -1.0f; };
  for (CpuFeatures rest = ActiveCpuFeatures(); rest != 0; rest &= rest - 1) {
    const CpuFeatures missing = rest & -rest;
    slot_.Register({"built elsewhere", wrong}, Origin::kBuiltin, ~missing);
    EXPECT_THAT(Reasons()[0], HasSubstr("it failed its probe")) << missing;
  }
  slot_.Register({"here", wrong}, Origin::kBuiltin, ActiveCpuFeatures());
  EXPECT_EQ(Reasons()[0], "*here: passed the build's gate");
}

TEST_F(RegistryTest, TheGateCatchesAFaultInAnyOneFeature) {
  std::vector<CpuFeatures> paths;
  ForEachInstructionSet([&](std::string_view) {
    paths.push_back(ActiveCpuFeatures());
    EXPECT_EQ(DispatchedTarget(), paths.back() & ~kExtensions);
  });
  CpuFeatures covered = 0;
  for (const CpuFeatures path : paths) {
    covered |= path;
    const auto wrong_there = [=](const int& x) {
      return Doubled(x) + (ActiveCpuFeatures() == path ? 1.0f : 0.0f);
    };
    const std::string fault = FindFault(
        Trial::kGate, [&](Trial& trial) { slot_.TryOneCase({.run = wrong_there}, trial); });
    EXPECT_THAT(fault, HasSubstr("; " + CpuFeaturesName(path) + ";"));
  }
  EXPECT_EQ(covered, AvailableCpuFeatures() | kAmxModel | kVnniModel);
}

TEST_F(RegistryTest, TheEnvironmentNarrowsTheChoice) {
  slot_.Register({"Old", Doubled});
  slot_.Register({"new", Doubled});
  const struct {
    const char *value, *alias, *want;
  } kCases[] = {
      {"off", nullptr, "reference"},  {" Reference\r\n", nullptr, "reference"},
      {"OLD", nullptr, "Old"},        {nullptr, "old", "Old"},
      {"new", "off", "new"},          {"", "off", "new"},
      {nullptr, " OFF", "reference"},
  };
  for (const auto& c : kCases) {
    SetOverride(c.value, c.alias);
    EXPECT_EQ(slot_.Active(), c.want);
    EXPECT_EQ(ReferencesOnly(), std::string(c.want) == "reference");
  }
  EXPECT_EQ(Reasons()[0], "new: excluded by LIBREYOLO_QUANT_KERNELS=off");
  EXPECT_THAT(warnings_.messages(), IsEmpty());

  SetOverride("nwe");
  for (int i = 0; i < 2; ++i, ClearCache()) EXPECT_EQ(slot_.Active(), "reference");
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(HasSubstr("LIBREYOLO_KERNELS=nwe names no kernel")));
}

TEST_F(RegistryTest, ThreadsRegisterAndResolveAtOnce) {
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    for (const std::string name : {"a", "b", "c", "d"}) {
      threads.emplace_back([&, name] {
        for (int i = 0; i < 50; ++i) {
          slot_.Register({name, Doubled});
          const DoublingSlot::Choice choice = slot_.Resolve(i);
          slot_.Unregister(name);
          right += choice->name != "reference" && choice->run(i) == 2 * i;
        }
      });
    }
  }
  EXPECT_EQ(right, 200);
  EXPECT_EQ(slot_.Active(), "reference");
}

// What the checker prints is the only source of a built-in kernel's registration.
TEST(Gate, WritesNoRegistrationForAWrongKernel) {
  const ProcessResult result = RunProcess({"kernels/gate/wrong_checker"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, HasSubstr("The rows kernel fails the parity gate, with an error of"));
}

}  // namespace
}  // namespace libreyolo::kernels
