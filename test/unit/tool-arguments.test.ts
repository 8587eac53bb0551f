import { expect, test } from "vitest";
import { withoutPadding } from "../../conversation/tool/arguments.ts";
import { TOOL_PARAMETERS } from "../../conversation/tool/definition.ts";

const optional = Object.keys(TOOL_PARAMETERS.properties).filter((key) => key !== "action");

test.each([[""], [[]], [{}], [null], [[""]]])("%j in every optional field is absent", (blank) => {
  expect(withoutPadding({ ...Object.fromEntries(optional.map((key) => [key, blank])), action: "list" })).toEqual({
    action: "list",
  });
});

test("flags that do not apply, and targets that repeat to, are absent", () => {
  const flags = { blocking: false, focus: false, openProjectPaneIfMissing: false };
  expect(withoutPadding({ action: "send", to: "b", targets: ["B"], ...flags })).toEqual({ action: "send", to: "b" });
  const meant = { action: "ask", ...flags, openProjectPaneIfMissing: true };
  expect(withoutPadding(meant)).toEqual(meant);
});

test("a null description clears the focus, unless the call is padded elsewhere", () => {
  expect(withoutPadding({ action: "list", profile: { description: null } })).toEqual({
    action: "list",
    clearFocus: true,
  });
  expect(withoutPadding({ action: "list", profile: { name: "x", description: null } })).toEqual({
    action: "list",
    profile: { name: "x" },
    clearFocus: true,
  });
  expect(withoutPadding({ action: "list", profile: { name: null, description: null } })).toEqual({ action: "list" });
  expect(withoutPadding({ action: "list", to: "", profile: { description: null } })).toEqual({ action: "list" });
});

test("addresses are trimmed, and texts are left exactly as written", () => {
  const attachments = [
    { type: "file", name: "a", content: "  indented\n", language: null },
    { type: "file", name: "empty", content: "" },
    { type: "file", name: "blank", content: " \n" },
    { type: "file", name: "", content: "" },
  ];
  expect(withoutPadding({ action: " Send ", to: " b ", message: " hi\n", attachments })).toEqual({
    action: "send",
    to: "b",
    message: " hi\n",
    attachments: [{ type: "file", name: "a", content: "  indented\n" }, attachments[1], attachments[2]],
  });
});

test("a list written as JSON text, or as one name, is a list", () => {
  expect(withoutPadding({ targets: '["a", "b"]' })).toEqual({ targets: ["a", "b"] });
  expect(withoutPadding({ targets: "[lead]" })).toEqual({ targets: ["[lead]"] });
});
