import { setTimeout as sleep } from "node:timers/promises";
import type { OverviewRow } from "../broker/protocol/types.ts";
import type { Conversation } from "../conversation/conversation.ts";
import { unlessAborted, within } from "../lib/async.ts";
import { errorText, inert } from "../lib/text.ts";
import { type Call, remark, write } from "./call.ts";
import { sessionLines, watchLines } from "./overview-lines.ts";
import { participate } from "./participant.ts";

const REFRESH_MS = 500;
const STALE_AFTER_MS = 2000;
/** The alternate screen, with no cursor and no wrapping. */
const ENTER_SCREEN = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE_SCREEN = "\x1b[?7h\x1b[?25h\x1b[?1049l";

export function list(call: Call): Promise<void> {
  return participate(call, async (conversation) => {
    const rows = byName(await conversation.reachable());
    if (rows.length > 0 || call.options.json) await call.print(rows, sessionLines(rows).join("\n"));
    else remark(`No session is connected${scopeNote(call)}.`);
  });
}

export function watch(call: Call): Promise<void> {
  return participate(call, async (conversation) => {
    const print = (rows: OverviewRow[]): Promise<void> => call.print(rows, watchLines(rows, Date.now()).join("\n"));
    if (call.options.once) return print(byName(await conversation.client.request("overview", { settled: true })));
    if (process.stdout.isTTY && !call.options.json) return watchOnScreen(call, conversation);
    let last: string | undefined;
    for await (const view of views(conversation, call.signal)) {
      const state = JSON.stringify(view, (key, value) => (key === "lastActivity" ? undefined : value));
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

async function watchOnScreen(call: Call, conversation: Conversation): Promise<void> {
  const { signal } = call;
  await write(ENTER_SCREEN);
  try {
    for await (const view of views(conversation, signal)) {
      const body = typeof view === "string" ? inert(view).split("\n") : watchLines(view, Date.now());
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
async function* views({ client, clock }: Conversation, signal: AbortSignal): AsyncGenerator<OverviewRow[] | string> {
  while (!signal.aborted) {
    const asking = client.request("overview", {}).then(byName, errorText);
    let view = await unlessAborted(signal, within(clock, STALE_AFTER_MS, asking));
    if (view === undefined && !signal.aborted) {
      yield "Waiting for the broker to answer.";
      view = await unlessAborted(signal, asking);
    }
    if (view !== undefined) yield view;
    await sleep(REFRESH_MS, undefined, { signal }).catch(() => {});
  }
}

/** Not `localeCompare`, whose first call costs more than the rest of a `list`. */
function byName(rows: OverviewRow[]): OverviewRow[] {
  const key = ({ name = "", id }: OverviewRow): string => `${name.toLowerCase()} ${id}`;
  return rows.sort((a, b) => (key(a) < key(b) ? -1 : 1));
}

function scopeNote({ config: { scope } }: Call): string {
  return scope === undefined ? "" : ` in scope ${inert(JSON.stringify(scope))}`;
}
