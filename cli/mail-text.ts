import { envelope } from "../conversation/text/envelope.ts";
import type { Incoming } from "../types.ts";

/** A message as `--json` gives it. */
export function mailJson({ message: { content, ...message }, ...incoming }: Incoming): object {
  return { ...message, ...content, ...incoming };
}

/** The frame that a Pi session's model gets, since the reader may well be another agent. */
export function mailText(incoming: Incoming): string {
  return envelope(incoming, { now: Date.now(), replyHint: false });
}

/** One word of a POSIX shell command. */
export function shellWord(text: string): string {
  return /^[\w.:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
