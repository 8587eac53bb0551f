import { type Component, CURSOR_MARKER, visibleWidth } from "@mariozechner/pi-tui";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Composer } from "../../ui/compose.ts";
import { widthOf } from "../../ui/lines.ts";
import { LogView } from "../../ui/log-view.ts";
import { SessionList } from "../../ui/session-list.ts";
import { TOOL_ROWS } from "../../ui/tool-rows.ts";
import { inline, KEY, mailOf, screen, shown, theme, toolRow, tui } from "./screen.ts";

// Concealed text is a style that no theme uses, so it can only have come from the input.
const SEQUENCES = [
  "\x1b[8m",
  "\x1b[2J",
  "\x1b]0;title\x07",
  "\x1b]8;;x\x1b\\",
  "\x1b_G\x1b\\",
  "\x9b2J",
  "\x1bc",
  CURSOR_MARKER,
];
const CONTROLS = ["\t", "\r", "\r\n", "\n", "\n\n", "\b", "\0", "\x7f", "\x85", "\u2028", "\u202e", "\u2066"];
const SHAPES = [
  "漢字",
  "👩‍👩‍👧",
  "🇯🇵",
  "🇯",
  "❤️",
  "e\u0301",
  "\u0301",
  "\ufe0f",
  "\u200d",
  "กำ",
  "ำ",
  "क्षि",
  "\u0600",
  "\ud83d",
  "ﾞ",
  " ",
];
const MARKUP = [
  "# ",
  "> ",
  "- ",
  "1. ",
  "**",
  "`",
  "\n```ts\n",
  "\n|a|b|\n|-|-|\n|",
  "[a](",
  ")",
  "&#27;[8m",
  "<b>",
  "\n---\n",
];
const text = fc
  .array(
    fc.oneof(
      fc.constantFrom(...SEQUENCES, ...CONTROLS),
      fc.constantFrom(...SHAPES),
      fc.constantFrom(...MARKUP, `https://example.com/${"a".repeat(210)}`),
      fc.string({ unit: "binary" }),
      fc.string(),
    ),
    { maxLength: 20, size: "max" },
  )
  .map((pieces) => pieces.join(""));

const partyOf = (name: string) => ({
  id: name,
  name,
  cwd: name,
  federation: name.length % 3 ? undefined : { originId: name, remoteScopeAlias: name, remoteStableSessionId: name },
});
const sessionOf = (name: string, id = name) => ({
  ...partyOf(name),
  ...{ id, shortId: name, model: name, status: name, description: name, pid: 1, startedAt: 0, lastActivity: 0 },
  ...{ branch: name, agent: name, tmuxPane: name },
  waitingOn: id === name ? [{ id: "other", since: 0 }] : [],
});
const compactionOf = (peerName: string) => ({
  peerName,
  peerSessionId: "",
  generation: 2,
  previousGeneration: 1,
  compactedAt: 0,
});
const attachmentsOf = (name: string, content: string) => [{ type: "file" as const, name, language: name, content }];
const batchOf = (name: string, body: string) =>
  (["ask", "notice", "withdrawal"] as const).map((kind) =>
    mailOf(
      body,
      {
        ...{ kind, id: name, replyTo: name, supersedes: name },
        content: { text: body, attachments: attachmentsOf(name, body) },
        provenance: { type: "extension_outbox", extensionId: name, extensionName: name, requestId: name },
      },
      { from: partyOf(name), peerCompaction: compactionOf(name) },
    ),
  );

const loggedOf = (name: string, body: string) => ({
  ...batchOf(name, body)[0],
  to: partyOf(body),
  outcome: "open" as const,
});

type Make = (name: string, body: string, expanded: boolean) => Pick<Component, "render"> | Promise<Composer>;
const RENDERERS: Record<string, Make> = {
  "an inline message": (name, body, expanded) => inline(batchOf(name, body), { expanded }),
  "a tool row": (name, body, expanded) => {
    const args = { action: name, to: name, message: body, attachments: [...attachmentsOf(name, body), { path: body }] };
    const context = { args, expanded, state: {} } as never;
    const answered = { answer: batchOf(name, body)[0], senderIdentity: name };
    const outcomes = [
      { to: name, delivery: "failed", reason: body },
      { to: body, waitEnd: "away", cause: name },
    ];
    const group = { outcomes, answeredCount: 0, mail: batchOf(name, body) };
    const waiting = { ask: {}, asks: [{ to: name, waitingOn: [body] }, { to: body }] };
    const parts = [{}, answered, group, waiting].map((details) =>
      TOOL_ROWS.renderResult(
        { content: [{ type: "text", text: body }], details },
        { expanded, isPartial: false },
        theme,
        context,
      ),
    );
    parts.push(TOOL_ROWS.renderCall(args, theme, context));
    return { render: (width) => parts.flatMap((part) => part.render(width)) };
  },
  "the picker": (name, body) => {
    const list = new SessionList(screen, { choose() {}, writeTo() {}, showLog() {}, close() {} });
    const [from, to] = [partyOf(name), partyOf(body)];
    const question = { messageId: "q", from, to, askedAt: 0, blocking: true, preview: body, waitingOn: [name] };
    const sessions = [sessionOf(name), sessionOf(body, "other"), sessionOf(name, "self")];
    list.update({
      selfId: "self",
      sessions: new Map(sessions.map((row) => [row.id, row])),
      questions: [],
      openQuestions: [{ ...question, messageId: "open", state: "waiting" }],
      attention: {
        mail: [{ messageId: "m", kind: "ask", from, at: 0, preview: body }],
        stalled: [{ ...question, state: "unanswered" }],
        paused: [{ session: from, peers: [body] }],
        dialogs: [{ session: from, since: 0 }],
      },
      problem: body,
    });
    return list;
  },
  "the composer": async (name, body) => {
    const outcome = { to: name, delivery: "failed" as const, reason: body, peerCompaction: compactionOf(name) };
    const exchanges = [{ ...loggedOf(name, body), message: mailOf(body).message }];
    const view = { recipients: [sessionOf(name)], questions: batchOf(name, body).slice(0, 1), exchanges };
    const actions = { send: async () => [outcome], withdraw: async () => [], dismiss() {}, leave() {} };
    const composer = new Composer(tui, screen, view, actions);
    composer.enter();
    for (const key of ["漢字 👩‍👩‍👧 draft", KEY.enter]) composer.handleInput(key);
    return composer;
  },
  "the log": (name, body) => {
    const entry = loggedOf(name, body);
    const source = { entries: [entry], period: "last day", problem: body, read: () => entry, textOf: () => body };
    return new LogView(screen, { ...source, setFilter() {}, nextPeriod() {} }, () => {});
  },
};

function faultsOf(lines: string[], width: number): string[] {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: the styles, links and cursor that Pi itself draws
  const OWN = /\x1b\[(?!8m)[\d;]*m|\x1b\]8;;(?!x\x1b)[^\p{Cc}]*\x1b\\/gu;
  const cursors = lines.filter((line) => line.includes(CURSOR_MARKER));
  return lines.filter((line) => {
    const rest = (line === cursors[0] && line.includes("│") ? line.replace(CURSOR_MARKER, "") : line).replace(OWN, "");
    return visibleWidth(line) > width || /[\p{Cc}\u2028\u202a-\u202e\u2066-\u2069]|parley cannot/u.test(rest);
  });
}

test.each(Object.keys(RENDERERS))("%s fits, and passes on no control, whatever the text", async (renderer) => {
  const width = fc.oneof(fc.integer({ min: 1, max: 200 }), fc.integer({ min: 1, max: 32 }));
  const property = fc.property(text, text, fc.boolean(), width, async (name, body, expanded, width) => {
    const component = await RENDERERS[renderer](name, body, expanded);
    expect(faultsOf(component.render(width), width)).toEqual([]);
  });
  await fc.assert(property, { seed: 5, numRuns: 150 });
});

test.each(Object.keys(RENDERERS))("%s fits at every width from 1 to 200", async (renderer) => {
  const hard = [...SEQUENCES, ...SHAPES, ...CONTROLS, ...MARKUP].join("x");
  const component = await RENDERERS[renderer](hard, hard, true);
  for (let width = 1; width <= 200; width++) expect(faultsOf(component.render(width), width)).toEqual([]);
});

test("the quick measure of a line agrees with Pi's", () => {
  for (let code = 0x20; code < 0x2800; code++) {
    const line = theme.fg("accent", `a${String.fromCharCode(code)}`);
    expect(widthOf(line)).toBe(visibleWidth(line));
  }
});

test("a tool row still fits inside Pi's own box", async () => {
  const property = fc.property(text, fc.integer({ min: 3, max: 200 }), (body, width) => {
    const row = toolRow({ action: body, message: body }, { text: body });
    expect(faultsOf(row.render(width), width)).toEqual([]);
  });
  await fc.assert(property, { seed: 5, numRuns: 150 });
});

test.each([
  ["quotations", `${"> ".repeat(3000)}deep`],
  ["quotations in lists", `${"- > ".repeat(1500)}deep`],
  ["lists", `${"- ".repeat(3000)}deep`],
  ["indented lists", Array.from({ length: 100 }, (_, depth) => `${"  ".repeat(depth)}- deep`).join("\n")],
])("%s nested without end take no more lines than their text", (_what, body) => {
  const lines = shown(inline([mailOf(body)], { expanded: true }), 30);
  expect(lines).toContain("deep");
  expect(lines.split("\n").length).toBeLessThan(body.length / 10);
});

test.each(["[a](", "*a ", "_a ", "a("])("a flood of %j is shown as written, and never parsed", (mark) => {
  const lines = (count: number) => shown(inline([mailOf(`\`code\` ${mark.repeat(count)}`)], { expanded: true }));
  expect(lines(10)).not.toContain("`code`");
  expect(lines(2500)).toContain("`code`");
});
