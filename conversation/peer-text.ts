import { oneLine, quoteName } from "../broker/names.ts";
import type { MessageKind, Party, PeerCompaction } from "../types.ts";

export const MAX_LISTED = 8;
const PREVIEW_LENGTH = 80;
const LINE_BREAK = /\r\n?|[\v\f\x85\u2028\u2029]/g;
/** Controls other than tab and line feed, and the marks that reorder text on a screen. */
const ACTIVE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text that does nothing on a terminal, with one kind of line break. A control shows as its escape. */
export function inert(text: string): string {
  return text.replace(LINE_BREAK, "\n").replace(ACTIVE, escaped);
}

export function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Every line is marked, so no line of a peer's can pass for one of parley's or the user's. */
export function quoted(text: string): string {
  return `> ${inert(text).replaceAll("\n", "\n> ")}`;
}

export function preview(text: string): string {
  const line = oneLine(text.slice(0, 4 * PREVIEW_LENGTH));
  return line.length > PREVIEW_LENGTH ? `${cut(line, PREVIEW_LENGTH - 1)}…` : line;
}

/** Messages to choose from, a line each. */
export function mailList(mail: { id: string; kind: MessageKind; from: Party; preview: string }[]): string {
  const lines = mail.slice(0, MAX_LISTED).map(({ id, kind, from, preview: text }) => {
    return `- ${id}, ${kind === "ask" ? "question" : kind} from ${quoteName(from)}: ${JSON.stringify(preview(text))}`;
  });
  return [...lines, ...(mail.length > MAX_LISTED ? [`- ${mail.length - MAX_LISTED} more`] : [])].join("\n");
}

/** `peer` is the session's name, as its reader should see it. */
export function hasCompacted(peer: string, { contextPct }: PeerCompaction): string {
  const usage = contextPct === undefined ? "" : ` (now ${Math.round(contextPct)}% full)`;
  return `${peer} has compacted its context${usage} since your last contact.`;
}

/** The start of `text`, never ending in half a character: providers refuse a request that holds one. */
export function cut(text: string, length: number): string {
  return text.slice(0, length).replace(/[\ud800-\udbff]$/, "");
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
