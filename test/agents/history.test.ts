import { appendFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Transcript } from "../../agents/claude/transcript.ts";
import { Rollout } from "../../agents/codex/rollout.ts";
import { AgentHistory, stamped } from "../../agents/history.ts";
import { historyOf } from "../../agents/opencode/messages.ts";
import { useSandbox } from "../support/index.ts";

const mail = (id: string, text = "Hello") => stamped(text, [{ message: { id } }] as never);
const lines = (...rows: object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

test("a stamp proves its own mail, whatever the ID, and none that its text quotes", () => {
  const history = new AgentHistory();
  history.entered(`A wrapper:\n${mail("odd] id", mail("quoted"))}`);
  expect([history.inContext("odd] id"), history.hasRead("odd] id")]).toEqual([true, false]);
  history.answered("1");
  expect([history.hasRead("odd] id"), history.hasRead("quoted")]).toEqual([true, false]);
});

test("Claude Code has not read mail that was only queued, rewound past, compacted away or given to a subagent", async () => {
  const sandbox = await useSandbox();
  const prompt = (uuid: string, parentUuid: string | null, kind: string, content: string) => ({
    type: "user",
    uuid,
    parentUuid,
    origin: { kind },
    message: { content },
  });
  const response = (uuid: string) => ({ type: "assistant", uuid, message: { model: "m", stop_reason: "end_turn" } });
  const rows = lines(
    { type: "queue-operation", operation: "enqueue", content: mail("queued") },
    prompt("1", null, "peer", mail("rewound")),
    prompt("2", null, "human", "Never mind."),
    { ...prompt("3", "2", "peer", mail("subagent")), isSidechain: true },
    response("4"),
    prompt("5", "4", "peer", mail("compacted")),
    { type: "system", subtype: "compact_boundary", uuid: "6" },
    prompt("7", "6", "peer", mail("retried")),
    { ...response("8"), isApiErrorMessage: true },
  );
  const path = sandbox.write("claude/projects/work/session.jsonl", rows);
  const transcript = new Transcript(sandbox.dir("claude"), "session");
  expect(transcript.read().hasRead("retried")).toBe(false);
  appendFileSync(path, lines(prompt("9", "8", "human", "Again."), response("10")));
  const ids = ["queued", "rewound", "subagent", "compacted", "retried"];
  expect(ids.filter((id) => transcript.read().hasRead(id))).toEqual(["retried"]);
});

test("a row that Codex has half written counts once it is whole", async () => {
  const row = Buffer.from(
    lines({ type: "response_item", payload: { type: "function_call_output", output: mail("a", "é") } }),
  );
  const middle = row.indexOf("é") + 1;
  const path = (await useSandbox()).write("rollout.jsonl", "not JSON\n");
  const rollout = new Rollout(path);
  appendFileSync(path, row.subarray(0, middle));
  expect(rollout.read().inContext("a")).toBe(false);
  appendFileSync(path, row.subarray(middle));
  expect(rollout.read().inContext("a")).toBe(true);
});

test("OpenCode has not read mail that was stored after a request was made, or a result that it cut", () => {
  const prompt = (id: string) => ({
    info: { id, role: "user" as const },
    parts: [{ type: "text", text: mail(id), metadata: { parley: true } }],
  });
  const response = (id: string, parentID: string, ...parts) => ({
    info: { id, role: "assistant" as const, parentID, finish: "stop" },
    parts,
  });
  const cut = {
    type: "tool",
    tool: "parley",
    state: { status: "completed", output: mail("cut"), metadata: { truncated: true } },
  };
  const history = historyOf([prompt("1"), response("2", "1", cut), prompt("3"), response("4", "1")]);
  expect(["1", "3", "cut"].map((id) => [history.inContext(id), history.hasRead(id)])).toEqual([
    [true, true],
    [true, false],
    [false, false],
  ]);
});
