import { describe, expect, test } from "vitest";
import { inline, mailOf, shown, toolRow } from "./screen.ts";

const numbered = (count: number) => Array.from({ length: count }, (_, index) => `line ${index + 1}`).join("\n");

describe("inline messages", () => {
  test.each([
    ["note", "note from builder"],
    ["ask", "question from builder"],
    ["answer", "answer from builder"],
    ["withdrawal", "withdrawn by builder"],
    ["expiry", "expired message to builder"],
    ["notice", "parley notice about builder"],
  ] as const)("%s says what it is, whose, and what it is about", (kind, heading) => {
    const lines = shown(inline([mailOf("text", { kind, replyTo: "m0" })], { previewOf: (id) => `start of ${id}` }));
    expect(lines).toMatch(new RegExp(`^ ${heading}\n ↳ \\w+: start of m0`, "m"));
  });

  test("a person, a script and another machine are named", () => {
    const federation = { originId: "o", remoteScopeAlias: "lab", remoteStableSessionId: "s" };
    const remote = { from: { id: "r", name: "tests", cwd: "/", federation } };
    const lines = shown(
      inline([
        mailOf("a", { provenance: { type: "person" } }),
        mailOf("b", { provenance: { type: "script" } }, remote),
      ]),
    );
    expect(lines).toContain("note from builder · typed by a person");
    expect(lines).toContain("note from tests on lab · sent by a script");
  });

  test("the body is Markdown, and folds with its attachments", () => {
    const attachments = [{ type: "file" as const, name: "a.ts", language: "ts", content: "one\ntwo\n" }];
    const mail = [mailOf("", { content: { text: `**bold**\n${numbered(20)}`, attachments } })];
    const [collapsed, expanded] = [false, true].map((expanded) => shown(inline(mail, { expanded })));
    expect(collapsed).toMatch(/^ bold\n[\s\S]*line 7\n … 13 more lines,.*\n \+ a.ts file · ts · 2 lines\n$/m);
    expect(collapsed).not.toContain("two");
    expect(expanded).toMatch(/line 20\n \+ a.ts.*\n {3}one\n {3}two\n.*\/work · m1/);
  });

  test("the reply hint goes when the question no longer invites one", () => {
    let isOpen = true;
    const message = inline([mailOf("Why?", { kind: "ask" })], { invitesReply: () => isOpen });
    expect(shown(message)).toContain("alt+m");
    expect(message.render(80)).toBe(message.render(80));
    isOpen = false;
    expect(shown(message)).not.toContain("alt+m");
  });

  test("what is not shown of a large batch or body is counted", () => {
    const batch = Array.from({ length: 30 }, (_, index) => mailOf(`body ${index}`));
    expect(shown(inline(batch))).toContain("22 more messages");
    expect(shown(inline(batch, { expanded: true }))).toContain("body 29");
    const huge = [mailOf("x".repeat(1_000_000))];
    expect(shown(inline(huge))).toContain("1,000,000 characters in all");
    expect(shown(inline(huge, { expanded: true }))).toContain("900,000 more characters in the session file");
  });

  test("a damaged entry is reported in place", () => {
    expect(shown(inline([{ message: { kind: "note" } } as never]))).toContain("parley cannot show this");
  });
});

describe("tool rows", () => {
  const send = { action: "send", to: "bui", message: "Done." };
  const reached = { senderIdentity: "planner", recipient: { id: "b", name: "builder", cwd: "/" } };
  const row = (...args: Parameters<typeof toolRow>) =>
    shown(toolRow(...args))
      .trim()
      .replaceAll("\n ", "\n");

  test("a send names both ends, and expands to what the model read", () => {
    const result = { text: "Delivered: message m1.", details: { ...reached, delivery: "delivered" } };
    expect(row(send, result)).toBe("parley send planner → builder\nDone.\n✓ delivered");
    expect(row(send, result, true)).toContain("Delivered: message m1.");
  });

  test("queued, failed and unanswered calls never look delivered", () => {
    expect(row(send, { text: "", details: { delivery: "queued", queuedBecause: "silent" } })).toContain(
      "queued: the session is not responding",
    );
    const timedOut = row(send, { text: "No answer came.", details: { delivery: "delivered", error: true } });
    expect(timedOut).toContain("No answer came.");
    expect(timedOut).not.toContain("✓");
  });

  test("an ask shows its state, and then its answer", () => {
    const ask = { reason: "need_decision", message: "Which?" };
    expect(row(ask, { text: "", details: { ask: { state: "unanswered" } } })).toMatch(
      /^parley need decision → supervisor\nWhich\?\n.*idle and\shas not replied/,
    );
    expect(row(ask, { text: "", details: { answer: mailOf("`B`") } })).toContain("✓ answer from builder\nB");
  });

  test.each([undefined, null, {}, { action: 1, to: [], message: {}, targets: [null], attachments: [null, {}] }])(
    "unfinished or wrong arguments are drawn: %j",
    (args) => expect(row(args)).toBe("parley"),
  );
});
