import { envelope } from "../conversation/text/envelope.ts";
import { oneLine } from "../lib/text.ts";
import type { Incoming } from "../types.ts";

/** A message as `--json` gives it. */
export function mailJson({ message: { content, ...message }, ...incoming }: Incoming): object {
  return { ...message, ...content, ...incoming };
}

/** The frame that a Pi session's model gets, since the reader may well be another agent. */
export function mailText(incoming: Incoming): string {
  return envelope(incoming, { now: Date.now(), replyHint: false });
}

/** The text with no frame, and then its attachments. */
export function bareText({ message: { content } }: Incoming): string {
  const attached = (content.attachments ?? []).map(
    ({ type, name, content }) => `[attached ${type} ${JSON.stringify(oneLine(name, 200))}]\n${content}`,
  );
  return [content.text, ...attached].join("\n");
}
