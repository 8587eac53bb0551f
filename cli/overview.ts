import { setTimeout as sleep } from "node:timers/promises";
import type { OverviewRow } from "../broker/protocol/types.ts";
import type { Conversation } from "../conversation/conversation.ts";
import { findRepository } from "../conversation/repository.ts";
import { unlessAborted, within } from "../lib/async.ts";
import { errorText, inert } from "../lib/text.ts";
import { type Call, remark, write } from "./call.ts";
import { type Overview, pendingLines, type Screen, sessionLines, watchLines } from "./overview-lines.ts";
import { participate } from "./participant.ts";

const REFRESH_MS = 500;
const STALE_AFTER_MS = 2000;
/** The alternate screen, with no cursor and no wrapping. */
const ENTER_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE_SCREEN = "\x1b[?7h\x1b[?25h\x1b[?1049l";

type Source = Pick<Conversation, "client" | "clock">;

export function list(call: Call): Promise<void> {
  return participate(call, { consumes: "nothing" }, async ({ conversation }) => {
    const rows = ordered(await conversation.reachable());
    if (rows.length > 0 || call.options.json) await call.print(rows, sessionLines(rows, screen()).join("\n"));
    else remark(`No session is connected${scopeNote(call)}.`);
  });
}

export function pending(call: Call): Promise<void> {
  return participate(call, { consumes: "nothing" }, async ({ conversation }) => {
    const questions = (await conversation.client.request("questions", {})).sort((a, b) => a.askedAt - b.askedAt);
    if (questions.length > 0 || call.options.json)
      await call.print(questions, pendingLines(questions, screen()).join("\n"));
    else remark(`No question is open${scopeNote(call)}.`);
  });
}

export function watch(call: Call): Promise<void> {
  return participate(call, { consumes: "nothing" }, async ({ conversation }) => {
    const print = (view: Overview): Promise<void> => call.print(watchJson(view), watchLines(view, screen()).join("\n"));
    if (call.options.once) return print(await fetchOverview(conversation, true));
    if (process.stdout.isTTY && !call.options.json) return watchOnScreen(call, conversation);
    let last: string | undefined;
    for await (const view of views(conversation, call.signal)) {
      const shown = typeof view === "string" ? view : watchJson(view);
      const state = JSON.stringify(shown, (key, value) => (key === "lastActivity" ? undefined : value));
      if (state === last) continue;
      if (typeof view === "string") remark(view);
      else {
        if (!call.options.json) await write(`${last ? "\n" : ""}--- ${new Date().toTimeString().slice(0, 8)}\n`);
        await print(view);
      }
      last = state;
    }
  });
}

async function fetchOverview({ client }: Source, settled: boolean): Promise<Overview> {
  const [rows, questions, attention] = await Promise.all([
    client.request("overview", { settled }),
    client.request("questions", {}),
    client.request("attention", {}),
  ]);
  return { rows: ordered(rows.filter(({ role, mail }) => role !== "person" || mail)), questions, attention };
}

/** Each row gains the questions that it has asked, without their text. An asker that has left gets a row for them. */
function watchJson({ rows, questions }: Overview): object[] {
  const byId = new Map<string, { questions?: object[] } & Partial<OverviewRow>>(
    rows.map((row) => [row.id, { ...row }]),
  );
  for (const { from, preview: _, ...question } of questions) {
    const row = byId.get(from.id) ?? { role: "session", ...from, online: false };
    byId.set(from.id, { ...row, questions: [...(row.questions ?? []), question] });
  }
  return [...byId.values()];
}

function screen(): Screen {
  return { now: Date.now(), columns: process.stdout.columns };
}

async function watchOnScreen(call: Call, source: Source): Promise<void> {
  const { signal } = call;
  await write(ENTER_SCREEN);
  try {
    for await (const view of views(source, signal)) {
      const body = typeof view === "string" ? inert(view).split("\n") : watchLines(view, screen());
      const lines = [`pi-parley watch${scopeNote(call)}  (Ctrl+C to quit)`, "", ...body];
      const height = process.stdout.rows || lines.length;
      if (lines.length > height) lines.splice(height - 1, lines.length, `… ${lines.length - height + 1} more lines`);
      await write(`\x1b[H${lines.map((line) => `\x1b[K${line}`).join("\n")}\x1b[J`);
    }
  } finally {
    await write(LEAVE_SCREEN);
  }
}

/** The overview, or why there is none, until the signal. Polled, because no event announces a mailbox's count. */
async function* views(source: Source, signal: AbortSignal): AsyncGenerator<Overview | string> {
  while (!signal.aborted) {
    const asking = fetchOverview(source, false).catch(errorText);
    let view = await unlessAborted(signal, within(source.clock, STALE_AFTER_MS, asking));
    if (view === undefined && !signal.aborted) {
      yield "Waiting for the broker to answer.";
      view = await unlessAborted(signal, asking);
    }
    if (view !== undefined) yield view;
    await sleep(REFRESH_MS, undefined, { signal }).catch(() => {});
  }
}

/** The caller's repository first, then by name. The first call of `localeCompare` would cost more than a whole `list`. */
function ordered(rows: OverviewRow[]): OverviewRow[] {
  const here = findRepository(process.cwd())?.commonDir;
  const key = ({ name = "", id, repo, federation }: OverviewRow): string =>
    `${here && repo === here && !federation ? 0 : 1} ${name.toLowerCase()} ${id}`;
  return rows.sort((a, b) => (key(a) < key(b) ? -1 : 1));
}

function scopeNote({ config: { scope } }: Call): string {
  return scope === undefined ? "" : ` in scope ${inert(JSON.stringify(scope))}`;
}
