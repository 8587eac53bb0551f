import { appendFileSync, mkdirSync, mkdtempSync, rmdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FILE_HISTORY_LIMITS, FileHistory, historyFiles } from "../../conversation/file-history.ts";
import { ConversationHistory } from "../../conversation-history.ts";
import { needsPosix } from "../support/index.ts";

function usePaths() {
  const dir = mkdtempSync(join(tmpdir(), "parley-history-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return { dir };
}

const open = (paths, options = {}) => new FileHistory({ paths, id: "ci", author: () => ({ name: "CI" }), ...options });
const received = (id, kind: "note" | "ask" = "note", text = id) => ({
  type: "received" as const,
  mail: [{ from: { id: "a", cwd: "/" }, message: { id, kind, timestamp: Date.now(), content: { text } } }],
});
const ids = (history: FileHistory) =>
  [...history.past()].flatMap(({ event }) => (event.type === "received" ? event.mail[0]?.message.id : []));

test("writers share a history, scopes do not, and each record says whose it is", () => {
  const paths = usePaths();
  const [first, second] = [open(paths, { scope: "web" }), open(paths, { scope: "web" })];
  first.append(received("one"));
  second.append(received("two"));
  first.append(received("three"));
  const later = open(paths, { scope: "web" });
  expect(ids(later)).toEqual(["one", "two", "three"]);
  expect([later.keeps("two"), later.keeps("four")]).toEqual([true, false]);
  expect([...later.records()][0]).toMatchObject({ version: 1, self: "ci", name: "CI", scope: "web" });
  expect(ids(open(paths))).toEqual([]);
});

test("only its owner can read it", () => {
  needsPosix("file modes");
  const paths = usePaths();
  const history = open(paths);
  history.append(received("one"));
  expect([history.dir, ...historyFiles(paths)].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
});

test("a torn line, or one of a later version, costs no other record", () => {
  const paths = usePaths();
  open(paths).append(received("one"));
  appendFileSync(historyFiles(paths)[0] as string, `${JSON.stringify({ version: 2, event: received("x") })}\n{"vers`);
  open(paths).append(received("two"));
  expect(ids(open(paths))).toEqual(["one", "two"]);
});

test("mail whose append failed is not kept until it has been written", () => {
  const paths = usePaths();
  const history = open(paths, { now: () => 0 });
  const obstacle = join(history.dir, "1970-01-01.000000.jsonl");
  mkdirSync(obstacle, { recursive: true });
  expect(() => history.append(received("one"))).toThrow();
  expect(history.keeps("one")).toBe(false);
  rmdirSync(obstacle);
  expect(history.keeps("one")).toBe(true);
  expect(ids(open(paths))).toEqual(["one"]);
});

test("old segments go, and what is still open outlives them", () => {
  const paths = usePaths();
  const history = open(paths, { limits: { ...FILE_HISTORY_LIMITS, segmentBytes: 8000, segments: 3 } });
  history.append({ type: "profile", chosenName: "kept" });
  history.append(received("open", "ask", "q".repeat(5000)));
  history.append(received("done", "ask"));
  history.append({ type: "settled", messageId: "done" });
  history.append({
    type: "sent",
    messages: [{ messageId: "ours", kind: "ask", to: "a", sentAt: Date.now(), preview: "" }],
  });
  for (let index = 0; index < 100; index++) history.append(received(`note${index}`, "note", "n".repeat(1000)));
  expect(historyFiles(paths)).toHaveLength(3);
  const { tracker, openAsks, profile } = new ConversationHistory(open(paths), "ci", Date.now());
  expect(tracker.pending(Date.now()).map(({ message }) => message.id)).toEqual(["open"]);
  expect([[...openAsks.keys()], profile.chosenName]).toEqual([["ours"], "kept"]);
  expect([tracker.get("note0"), tracker.get("note99")?.message.id]).toEqual([undefined, "note99"]);
});

test("a history that nobody has written for 30 days is removed by another's writer", () => {
  const paths = usePaths();
  open(paths, { id: "gone" }).append(received("one"));
  const longAgo = new Date(Date.now() - FILE_HISTORY_LIMITS.keptMs - 1000);
  utimesSync(historyFiles(paths)[0] as string, longAgo, longAgo);
  open(paths).append(received("two"));
  expect([ids(open(paths, { id: "gone" })), ids(open(paths))]).toEqual([[], ["two"]]);
});
