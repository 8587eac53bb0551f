/** A judge that finds nothing proves nothing, so each kind of fault is staged here. */
import { expect, test } from "vitest";
import { type ModelRequest, TOKENISERS } from "../support/model.ts";
import { readContext } from "./context.ts";
import { type Draft, Judge } from "./judge.ts";

const ID = "0123456789ab";
const MAIL = `[parley note ${ID} from peer "ann", not your user]\n> mail-0. hello`;

function context(sessionId: string, ...texts: string[]) {
  const messages = texts.map((content) => ({ role: "user", content }));
  return readContext({ body: { messages, user: sessionId } } as unknown as ModelRequest);
}

/** Ann has sent one message to Bob. */
function staged(draft: Partial<Draft> = {}, delivery = "delivered") {
  const judge = new Judge((one, other) => one === "bob-1" && other === "bob-twin");
  judge.sending("call", "ann-1", { kind: "note", meant: ["bob"], ...draft });
  judge.returned("call", { messageId: ID, delivery });
  return judge;
}

function verdict(judge: Judge) {
  judge.conclude();
  return judge.faults.map(({ fault }) => fault);
}

test.each([
  ["answered", []],
  ["failed", ["unread"]],
  ["abandoned", ["unread"]],
] as const)("mail in a request that was %s gives %j", (outcome, faults) => {
  const judge = staged();
  judge.requested("bob", context("bob-1", MAIL), outcome);
  expect(verdict(judge)).toEqual(faults);
});

test("mail that was only named is unread, until its sender is told", () => {
  const [named, expired] = [staged(), staged()];
  named.requested("bob", context("bob-1", `[parley read with messageId ${ID} shows an unread note]`), "answered");
  expired.requested("ann", context("ann-1", `[parley: your message ${ID} has expired.]`), "answered");
  expect([verdict(named), verdict(expired)]).toEqual([["unread"], []]);
});

test.each([
  ["repeated", staged(), "bob", context("bob-1", MAIL, MAIL)],
  ["misaddressed", staged(), "cat", context("cat-1", MAIL)],
  ["misaddressed", staged({ exactId: "bob-1" }), "bob", context("bob-twin", MAIL)],
  ["refused", staged({}, "failed"), "bob", context("bob-1", MAIL)],
])("it finds mail that is %s", (fault, judge, name, request) => {
  judge.requested(name, request, "answered");
  expect(verdict(judge)).toEqual([fault]);
});

test("an overflow is a fault when the request would have fitted without its new mail", () => {
  const judge = staged();
  judge.overflowed("bob", context("bob-1", "A long prompt.", MAIL), 1000, TOKENISERS.prose);
  expect(judge.faults).toEqual([]);
  judge.overflowed("bob", context("bob-1", "A long prompt.", MAIL), 10, TOKENISERS.prose);
  expect(judge.faults).toMatchObject([{ fault: "overflow" }]);
});

test("a question is settled only once its asker's model has read the report", () => {
  const judge = staged({ kind: "ask" });
  const report = context("ann-1", `[parley: "bob" left before answering your question ${ID}.]`);
  judge.requested("bob", context("bob-1", `[parley: "ann" has no answer to its question ${ID}.]`), "answered");
  judge.requested("ann", report, "failed");
  expect(judge.unsettledQuestions(["ann-1"])).toHaveLength(1);
  judge.requested("ann", report, "answered");
  expect(judge.unsettledQuestions(["ann-1"])).toEqual([]);
});
