#include "libreyolo/doctor/mistakes.h"

#include <map>

#include "libreyolo/testing/testing.h"

namespace libreyolo::doctor {
namespace {

TEST(Mistakes, EachKindIsFoundAndAgreementIsNot) {
  const Detection cat = {{10, 10, 50, 50}, 0.9f, 0}, dog = {{100, 10, 150, 50}, 0.9f, 1};
  std::vector<Comparison> images(20, {{cat, dog}, {}, {cat, dog}});
  images[1].labels.pop_back();
  images[2].labels.push_back({{200, 200, 240, 240}, 1, 0});
  images[3].labels[0].class_id = 1;
  images[4].labels[0].box = {30, 15, 70, 55};
  images[5] = {{cat}, {{0, 0, 300, 300}}, {cat, dog}};  // The dog is one of a crowd.

  std::map<int, std::string_view> kinds;
  for (const Mistake& mistake : RankMistakes(images))
    EXPECT_TRUE(kinds.emplace(mistake.image, mistake.kind).second);
  EXPECT_EQ(kinds, (std::map<int, std::string_view>{
                       {1, "missing"}, {2, "spurious"}, {3, "wrong_class"}, {4, "misplaced"}}));
}

}  // namespace
}  // namespace libreyolo::doctor
