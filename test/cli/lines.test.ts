import { expect, test } from "vitest";
import type { OpenQuestion, OverviewRow } from "../../broker/protocol/types.ts";
import { pendingLines, watchLines } from "../../cli/overview-lines.ts";
import { width } from "../../cli/table.ts";

const party = (name: string) => ({ id: `id-${name}`, name, cwd: `/projects/${"deep/".repeat(15)}${name}` });
const row: OverviewRow = {
  ...party("世界\x1b[2J"),
  ...{ model: "m", pid: 1, startedAt: 0, lastActivity: 0, role: "session", online: true },
  ...{ agent: "codex", branch: "topic", description: "two\nlines", waitingFor: "person" },
};
const question: OpenQuestion = {
  ...{ messageId: "m1", from: party("planner"), to: row, askedAt: 0, blocking: false },
  ...{ state: "unanswered", cause: "loop_paused", preview: "x".repeat(80) },
};
const attention = {
  mail: [],
  stalled: [question],
  paused: [{ session: row, peers: ["planner"] }],
  dialogs: [{ session: row, since: 0 }],
};

test.each([60, 160])("watch and pending fit %i columns, and lose no fact", (columns) => {
  const screen = { now: 120_000, columns };
  const watch = watchLines({ rows: [row], questions: [question], attention }, screen);
  const lines = [...watch, ...pendingLines([question], screen)];
  expect(lines.filter((line) => width(line) > columns || /\p{Cc}/u.test(line))).toEqual([]);
  const text = lines.join(" ").replace(/ +/g, " ");
  for (const fact of ["has a dialog open", "paused in a loop with planner", "in between (not blocking)", "2 min"])
    expect(text).toContain(fact);
  for (const fact of ["waiting for a person", "codex", "topic", "two lines", "x…"]) expect(text).toContain(fact);
  expect(watch.join()).not.toContain("xxx");
});
