import { quoteName } from "../../broker/protocol/names.ts";
import { cut, inert, oneLine } from "../../lib/text.ts";
import type { MessageKind, Party, PeerCompaction } from "../../types.ts";

export const MAX_LISTED = 8;
const PREVIEW_LENGTH = 80;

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

/** `item` without its compaction notice, if `told` shows that the same notice has been given. */
export function withNewCompaction<T extends { peerCompaction?: PeerCompaction }>(item: T, told: Set<string>): T {
  if (!item.peerCompaction) return item;
  const key = `${item.peerCompaction.generation} ${item.peerCompaction.peerSessionId}`;
  if (told.has(key)) return { ...item, peerCompaction: undefined };
  told.add(key);
  return item;
}
