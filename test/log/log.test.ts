import { appendFileSync, copyFileSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runtimePaths } from "../../broker/process/paths.ts";
import { FileHistory } from "../../conversation/file-history.ts";
import { involving, parseSince } from "../../log/filter.ts";
import { Log, type LogOptions } from "../../log/log.ts";
import { rememberSessionDir } from "../../log/session-dirs.ts";
import { partyText } from "../../log/text.ts";
import { typedRecordText } from "../../log/typed-record.ts";
import { SessionFile } from "./sessions.ts";

const HOUR = 3_600_000;
const USER = { id: "user", name: "user", cwd: "" };

function team() {
  const dir = mkdtempSync(join(tmpdir(), "parley-log-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const paths = runtimePaths(dir);
  const session = (name: string, options = {}) => new SessionFile(dir, name, options);
  const open = async (options: Partial<LogOptions> = {}) => {
    const log = new Log({ paths, ...options });
    await log.refresh();
    return log;
  };
  const read = async (options: Partial<LogOptions> = {}) => linesOf(await open(options));
  return { dir, paths, session, open, read, a: session("a"), b: session("b") };
}

function linesOf(log: Log): string[] {
  return log.entries().map((entry) => {
    const { from, to, message, outcome, partial } = log.read(entry) ?? expect.unreachable();
    return `${from.name}>${to.name} ${message.content.text} [${outcome}${partial ? ", partial" : ""}]`;
  });
}

test("each message is there once and in order, wherever and however often it is stored", async () => {
  const { a, b, read } = team();
  const question = a.tell(b, "q", "Which port?", { kind: "ask" });
  b.received(a.party, question);
  const answer = b.message("r", "8443", { kind: "answer", replyTo: "q" });
  const [one, two, three] = ["one", "two", "three"].map((text) => b.message(text, text));
  a.result({ answer: { from: b.party, message: answer }, mail: [{ from: b.party, message: one }] });
  a.received(b.party, three, two);
  copyFileSync(a.path, a.path.replace("a.jsonl", "fork.jsonl"));
  expect(await read()).toEqual([
    "a>b Which port? [answered]",
    "b>a 8443 [delivered]",
    "b>a one [delivered]",
    "b>a two [delivered]",
    "b>a three [delivered]",
  ]);
});

test("deleting a session removes its part, and the log stores nothing", async () => {
  const { dir, a, b, read } = team();
  const text = "A long message. ".repeat(20);
  a.tell(b, "m", text);
  b.received({ id: "s", name: "script", cwd: "/" }, b.message("s", "only b has this"));
  expect(await read()).toHaveLength(2);
  rmSync(b.path);
  expect(await read()).toEqual([`a>b ${text} [delivered]`]);
  rmSync(a.path);
  expect(await read()).toEqual([]);
  expect(readdirSync(dir)).toEqual(["sessions"]);
});

test("a sender's body comes from its own call, even among calls that start alike", async () => {
  const { a, b, read } = team();
  const start = "x".repeat(100);
  a.calls({ to: "b", message: `${start} for b` }, { to: "user", message: `${start} for user` });
  a.sent(USER, a.message("1", `${start} for user`, { kind: "ask" }), "queued");
  a.sent(b.party, a.message("2", `${start} for b`), "queued");
  a.sent(b.party, a.message("3", `${start} from an extension`), null);
  a.calls({ to: "b", message: "See this", attachments: [{ type: "file", path: "a.diff" }] });
  a.sent(b.party, a.message("4", "See this"), "failed");
  const typed = a.message("5", `${start}\n> typed`, { provenance: { type: "person", typedIn: "composer" } });
  a.sent(b.party, typed, "queued");
  const record = typedRecordText({
    text: typed.content.text,
    copies: [{ to: b.party, messageId: "5" }],
    isTyped: true,
  });
  a.received(b.party, a.message("5.typed", record, { kind: "notice", provenance: { type: "person" } }));
  expect(await read()).toEqual([
    `a>user ${start} for user [open]`,
    `a>b ${start} for b [queued]`,
    `a>b ${"x".repeat(79)}… [unknown, partial]`,
    "a>b See this [failed, partial]",
    `a>b ${start}\n> typed [queued]`,
  ]);
});

test("withdrawals, expiries and replacements are outcomes, and notices are left out", async () => {
  const { a, b, read } = team();
  for (const id of ["cancelled", "withdrawn", "expired", "replaced", "kept"]) a.tell(b, id, id, { kind: "ask" });
  a.event({ type: "cancelled", messageId: "cancelled", cancellation: "withdrawal_requested" });
  b.received(a.party, a.message("w", "", { kind: "withdrawal", replyTo: "withdrawn" }));
  a.received(b.party, a.message("e", "", { kind: "expiry", replyTo: "expired" }));
  a.received(b.party, a.message("n", "a reminder", { kind: "notice", replyTo: "kept" }));
  a.tell(b, "new", "new", { supersedes: "replaced" });
  b.sent(a.party, b.message("lost", "lost", { kind: "answer", replyTo: "kept" }), "failed");
  expect((await read()).map((line) => line.slice(4))).toEqual([
    "cancelled [withdrawn]",
    "withdrawn [withdrawn]",
    "expired [expired]",
    "replaced [replaced]",
    "kept [open]",
    "new [delivered]",
    "lost [failed, partial]",
  ]);
});

test("it keeps to a scope, and shows entries that record none only when asked", async () => {
  const { a, b, session, open, read } = team();
  a.tell(b, "1", "unscoped");
  session("c", { scope: "web" }).tell(session("d", { scope: "web" }), "2", "in web");
  session("e", { old: true }).tell(session("f", { old: true }), "3", "old");
  expect(await read()).toEqual(["a>b unscoped [delivered]"]);
  expect(await read({ scope: "web" })).toEqual(["c>d in web [delivered]"]);
  expect((await open()).skippedUnknownScope).toBe(true);
  expect(await read({ scope: "api", unknownScope: true })).toEqual(["e>f old [delivered]"]);
});

test("since finds its place in a long file with long lines", async () => {
  const { a, b, read } = team();
  const end = Date.now();
  for (let hour = 40; hour > 0; hour--) {
    a.now = b.now = end - hour * HOUR;
    b.append({ type: "message", message: { role: "user", content: "é".repeat(hour % 7 ? 3000 : 400_000) } });
    a.tell(b, `m${hour}`, `${hour}`);
  }
  rmSync(a.path);
  for (const hours of [0, 1, 6, 7, 24, 40]) expect(await read({ since: end - hours * HOUR })).toHaveLength(hours);
});

test("it follows a file through half-written, torn and foreign lines", async () => {
  const { dir, a, b, open } = team();
  writeFileSync(join(dir, "sessions/--work--/other.jsonl"), '{"parley":1}\n');
  writeFileSync(join(dir, "sessions/stray"), "");
  const log = await open();
  const details = { version: 1, name: "b", from: a.party, message: a.message("1", "whole") };
  const line = b.line({ type: "custom_message", customType: "parley_message", details });
  appendFileSync(b.path, line.slice(0, 90));
  expect(await log.refresh()).toBe(false);
  appendFileSync(b.path, `${line.slice(90)}${line.slice(0, 90)}${line}`);
  for (const message of [null, { id: 1 }, { id: "x", timestamp: 1e99, content: { text: "" } }])
    b.received(a.party, message as never);
  b.event({ type: "sent", messages: [null, {}] });
  b.event({ type: "outcome", verdicts: "none" });
  a.tell(b, "2", "later");
  expect(await log.refresh()).toBe(true);
  expect(linesOf(log)).toEqual(["a>b whole [delivered]", "a>b later [delivered]"]);
  expect(log.problems.size).toBe(0);
});

test("a session directory elsewhere is found through a pointer, which goes when it does", async () => {
  const { dir, paths, a, session, read } = team();
  const far = session("far", { dir: join(dir, "elsewhere") });
  far.received(a.party, a.message("1", "hello"));
  expect(await read()).toEqual([]);
  for (const { path } of [a, far, far]) rememberSessionDir(paths, path);
  expect(readdirSync(join(paths.dir, "session-dirs"))).toHaveLength(1);
  expect(await read()).toEqual(["a>far hello [delivered]"]);
  rmSync(join(dir, "elsewhere"), { recursive: true });
  expect(await read()).toEqual([]);
  expect(readdirSync(join(paths.dir, "session-dirs"))).toEqual([]);
});

test("the histories of scripts and other agents are read too, each in its scope", async () => {
  const { paths, a, read } = team();
  for (const scope of [undefined, "web"]) {
    const history = new FileHistory({ paths, scope, id: "mailbox", author: () => ({ name: "ci" }) });
    const question = a.message(`q-${scope}`, `Green in ${scope}?`, { kind: "ask" });
    const sent = { messageId: `r-${scope}`, kind: "answer" as const, to: "a", sentAt: a.now++, preview: "Yes" };
    history.append({ type: "received", mail: [{ from: a.party, message: question }] });
    history.append({ type: "sent", messages: [{ ...sent, replyTo: question.id }], content: { text: "Yes, all." } });
    history.append({ type: "outcome", verdicts: [{ messageId: sent.messageId, delivery: "queued" }] });
    history.append({ type: "sent", messages: [{ ...sent, messageId: "restated" }] });
  }
  expect(await read({ scope: "web" })).toEqual(["a>ci Green in web? [answered]", "ci>a Yes, all. [queued]"]);
  expect(await read()).toHaveLength(2);
});

test("a name finds a session's messages from before a rename, and user finds the person's", async () => {
  const { a, b, session, open } = team();
  a.tell(b, "before", "");
  b.received({ ...a.party, name: "Planner" }, b.message("after", ""));
  b.tell(session("c"), "other", "");
  b.tell(a, "typed", "", { provenance: { type: "person", typedIn: "composer" } });
  b.sent(USER, b.message("asked", ""));
  const entries = (await open()).entries();
  const ids = (who: string) => involving(entries, who).map(({ message }) => message.id);
  expect(ids("planner")).toEqual(["before", "after", "typed"]);
  expect(ids("id-of-c")).toEqual(["other"]);
  expect(ids("USER")).toEqual(["typed", "asked"]);
  expect(partyText({ id: "x", name: "User" })).toBe("User (a session)");
});

test("since takes an age or a local date", () => {
  const now = 100 * HOUR;
  expect(["90", "30m", " 2H", "1.5d"].map((text) => now - parseSince(text, now))).toEqual([
    90_000,
    HOUR / 2,
    2 * HOUR,
    36 * HOUR,
  ]);
  expect(parseSince("2027-01-04", now)).toBe(new Date(2027, 0, 4).getTime());
  expect(parseSince("2027-01-04 09:30", now)).toBe(new Date(2027, 0, 4, 9, 30).getTime());
  for (const text of ["", "yesterday", "-1h", "2027-02-30", "2027-01-04 25:00"])
    expect(parseSince(text, now)).toBeNaN();
});
