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

  test("only what was typed into parley's own prompt is from you, and urgency is shown", () => {
    const typed = mailOf("a", { provenance: { type: "person", typedIn: "composer" }, urgency: "interrupt" });
    expect(shown(inline([typed]))).toContain("note from you · typed at builder · interrupt");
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
      /^parley need decision → supervisor\nWhich\?\n.*has stopped without answering/,
    );
    expect(row(ask, { text: "", details: { answer: mailOf("`B`", { kind: "answer" }) } })).toContain(
      "✓ answer from builder\nB",
    );
  });

  test("a stall says why, after the notes that came meanwhile", () => {
    const details = { error: true, waitEnd: "stalled", cause: "sent_note", mail: [mailOf("Half done.")] };
    expect(row({ action: "ask", to: "builder" }, { text: "", details })).toMatch(
      /note from builder\nHalf done\.\n✗ no answer: it sent a note/,
    );
  });

  test("a group ask shows where each question stands, and then each answer or its absence", () => {
    const ask = { action: "ask", targets: ["builder", "b", "c"], timeout: 30 };
    const asks = [
      { to: "builder", state: "shown", recipient: reached.recipient },
      { to: "b", state: "waiting", waitingFor: "person" },
    ];
    expect(row(ask, { text: "", details: { ask: asks[0], asks } })).toBe(
      "parley ask → builder, b, c · up to 30 s\n… waiting for builder: shown\n… waiting for b: it is waiting for its person",
    );
    const outcomes = [
      { to: "builder", delivery: "delivered", replyMessageId: "m1" },
      { to: "b", delivery: "delivered", waitEnd: "away", cause: "killed" },
      { to: "c", delivery: "failed", reason: "No such session." },
    ];
    const details = { outcomes, answeredCount: 1, mail: [mailOf("Yes.", { kind: "answer" })] };
    expect(row(ask, { text: "", details })).toMatch(
      /✓ answer from builder\nYes\.\nb ✗ no answer: it was killed.*\n✗ Not sent to c\..*\n1 of 3 answered$/,
    );
  });

  test("a wait, an urgency and the whole path of an attachment are shown", () => {
    expect(row({ action: "wait", to: "b" }, { text: "", details: { waitEnd: "idle" } })).toBe(
      "parley wait → b\n✓ it is idle",
    );
    const path = `/${"deep/".repeat(30)}secret.env`;
    const args = { ...send, urgency: "interrupt", attachments: [{ type: "file", name: "notes", path }] };
    const drawn = row(args, { text: "", details: { delivery: "delivered" } });
    expect(drawn).toMatch(/^parley send → bui · interrupt\n.*sent as normal mail, with no interrupt$/s);
    expect(drawn.replaceAll("\n", "")).toContain(path);
  });

  test.each([undefined, null, {}, { action: 1, to: [], message: {}, targets: [null], attachments: [null, {}] }])(
    "unfinished or wrong arguments are drawn: %j",
    (args) => expect(row(args)).toBe("parley"),
  );
});
