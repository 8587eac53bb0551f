import { expect, test } from "vitest";
import { planProfile, type Self } from "../../conversation/profile.ts";

const self = (more: Partial<Self> = {}): Self => ({
  name: undefined,
  generatedNames: ["session-1"],
  advertised: false,
  profile: {},
  ...more,
});

test.each([
  ["no name", self(), "new"],
  ["a generated name", self({ name: "session-1" }), "new"],
  ["a name that a profile set", self({ name: "old", profile: { managedName: "old" } }), "new"],
  ["an explicit name", self({ name: "chosen", profile: { managedName: "old" } }), undefined],
  ["an advertised name", self({ advertised: true }), undefined],
])("a profile name over %s", (_, before, name) => {
  const plan = planProfile({ name: "new" }, before);
  expect([plan.name, plan.refused.length]).toEqual([name, name ? 0 : 1]);
});

test.each([
  ["one two three four", false],
  ["one two  three four\nfive", true],
  ["1 2 3 4 5 6 7 8 9", true],
  ["1 2 3 4 5 6 7 8 9 10", false],
  [`a b c d ${"e".repeat(96)}`, false],
  ["正在修复登录页面的布局问题", true],
])("the focus %j is accepted: %s", (description, accepted) => {
  const { profile, refused } = planProfile({ description }, self({ profile: { description: "before" } }));
  expect([profile.description !== "before", refused.length === 0]).toEqual([accepted, accepted]);
});

test("null clears the focus", () => {
  expect(
    planProfile({ description: null }, self({ profile: { description: "before" } })).profile.description,
  ).toBeUndefined();
});
