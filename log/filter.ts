import { PERSON } from "../broker/protocol/names.ts";
import { isNamed, type LogEntry } from "./entry.ts";
import { isFromPerson } from "./text.ts";

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** The time that `90m`, `2d`, `2027-01-04` or `2027-01-04 09:30` stands for. Dates are local. NaN for anything else. */
export function parseSince(given: string, now: number): number {
  const text = given.trim();
  const [, amount, unit] = /^(\d*\.?\d+) ?([smhdw]?)$/.exec(text.toLowerCase()) ?? [];
  if (amount) return Math.max(0, now - Number(amount) * UNIT_MS[(unit || "s") as keyof typeof UNIT_MS]);
  const [, day, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d.*))?$/i.exec(text) ?? [];
  // Date.parse reads 30 February as a day in March.
  const exists = day !== undefined && new Date(day).toJSON()?.startsWith(day);
  return exists ? Date.parse(`${day}T${time}`) : Number.NaN;
}

/**
 * The messages that `who` sent or received. A name stands for every participant that has gone by it, so a session's
 * messages from before a rename are found too.
 */
export function involving(entries: LogEntry[], who: string): LogEntry[] {
  const isPerson = isNamed({ id: PERSON, name: PERSON, cwd: "" }, who);
  if (isPerson) return entries.filter((entry) => isFromPerson(entry) || entry.to.id === PERSON);
  const ids = new Set<string>();
  for (const { from, to } of entries) for (const party of [from, to]) if (isNamed(party, who)) ids.add(party.id);
  return entries.filter(({ from, to }) => ids.has(from.id) || ids.has(to.id));
}
