/** The roster as a person reads it. Every field is a session's own word, so each is kept to its line. */

import type { OverviewRow } from "../broker/protocol/types.ts";
import { duration, oneLine } from "../lib/text.ts";
import { table } from "./table.ts";

const MAX_STATUS = 40;

export function sessionLines(rows: OverviewRow[]): string[] {
  const hasFocus = rows.some(({ description }) => description);
  const cells = rows.map((row) => [
    nameOf(row),
    oneLine(row.shortId ?? row.id),
    statusOf(row),
    oneLine(row.federation ? `${row.federation.originLabel ?? "remote"}:${row.cwd}` : row.cwd, 200),
    oneLine(row.description ?? ""),
  ]);
  return table([["NAME", "ID", "STATUS", "DIRECTORY", hasFocus ? "FOCUS" : ""], ...cells]);
}

/** What is stuck comes first, longest first, so that a short window still shows it. */
export function watchLines(rows: OverviewRow[], now: number): string[] {
  const byId = new Map(rows.map((row) => [row.id, row]));
  const waits = rows
    .flatMap((asker) => (asker.waitingOn ?? []).map((wait) => ({ asker, ...wait })))
    .sort((a, b) => a.since - b.since)
    .map(({ asker, id, since }) => {
      const asked = byId.get(id);
      return [nameOf(asker), asked ? nameOf(asked) : oneLine(id), duration(now - since), asked ? statusOf(asked) : ""];
    });
  const queues = rows
    .flatMap((row) => (row.mail ? { row, ...row.mail } : []))
    .sort((a, b) => a.oldestAt - b.oldestAt)
    .map(({ row, count, oldestAt }) => [nameOf(row), `${count}`, duration(now - oldestAt), statusOf(row)]);
  const sessions = rows.filter(({ role }) => role !== "transient");
  return [
    ...(waits.length > 0 ? table([["WAITING", "ON", "FOR", "WHICH IS"], ...waits]) : ["Nobody is waiting."]),
    "",
    ...(queues.length > 0 ? table([["MAIL FOR", "COUNT", "OLDEST", "WHICH IS"], ...queues]) : ["No mail is queued."]),
    "",
    ...(sessions.length > 0 ? sessionLines(sessions) : ["No session is connected."]),
  ];
}

function nameOf({ name, id }: OverviewRow): string {
  return oneLine(name ?? id);
}

function statusOf({ role, online, status }: OverviewRow): string {
  if (role === "mailbox") return online ? "mailbox, in use" : "mailbox";
  return online ? oneLine(status ?? "online", MAX_STATUS) : "offline";
}
