import { expect, test } from "vitest";
import { ReplyTracker } from "../../reply-tracker.ts";

const from = { id: "ann", name: "ann" };
const incoming = (id, kind, replyTo) => ({ from, message: { id, kind, replyTo, timestamp: 0, content: { text: id } } });

test("a restatement is known even when a fork has it before its question", () => {
  const tracker = new ReplyTracker();
  tracker.add(incoming("q.again.1", "notice", "q"));
  tracker.add(incoming("q", "ask"));
  tracker.add(incoming("q.again.2", "notice", "q"));
  expect(tracker.noticesAbout("q")).toEqual(["q.again.1", "q.again.2"]);
});
