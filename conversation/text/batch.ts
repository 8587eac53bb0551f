/** Fits mail into the room that a context has. What is cut says how to read the rest. */
import { cutBytes } from "../../lib/text.ts";
import type { Incoming } from "../../types.ts";
import { bodyOf, type EnvelopeOptions, envelope } from "./envelope.ts";
import { withNewCompaction } from "./peer-text.ts";

/** The least of a body that is shown. */
const MIN_BODY_BYTES = 80;
/** Covers the line that follows a body that was cut. */
const CUT_LINE_BYTES = 80;
const SEPARATOR_BYTES = 2;

export interface BatchOptions extends EnvelopeOptions {
  /** The batch never has more bytes than this. Mail that cannot even be named within it is left out. */
  limit: number;
  /** Bodies are cut to stay within this, if that is possible. */
  target?: number;
}

interface Part {
  incoming: Incoming;
  body: string;
  bodyBytes: number;
  frameBytes: number;
}

export function fitBatch(mail: Incoming[], options: BatchOptions): { incoming: Incoming; text: string }[] {
  const { limit, target = limit } = options;
  const parts = nameable(mail, options);
  const room = target - parts.reduce((sum, { frameBytes }) => sum + frameBytes, 0);
  const share = fairShare(
    parts.map(({ bodyBytes }) => bodyBytes),
    room,
  );
  const told = new Set<string>();
  return parts.map(({ incoming, body, bodyBytes }) => ({
    incoming,
    text: envelope(
      withNewCompaction(incoming, told),
      options,
      bodyBytes <= share ? body : page(incoming, body, 0, share - CUT_LINE_BYTES),
    ),
  }));
}

/** At most `bytes` of a body from `offset` on, and then how to get the next page. */
export function page({ message: { id } }: Incoming, body: string, offset: number, bytes: number): string {
  const text = cutBytes(body.slice(offset), bytes);
  const end = offset + text.length;
  // A page that starts inside a line is quoted again, so that the rest of the line cannot pass for parley's.
  const start = offset > 0 && body[offset - 1] !== "\n" ? `> ${text.replace(/^[\udc00-\udfff]/, "")}` : text;
  return end < body.length
    ? `${start}\n[cut at ${end} of ${body.length}: parley read, messageId ${id}, offset ${end}]`
    : start;
}

/** The first messages whose shortest forms fit. When not all do, an interrupt goes ahead of the rest. */
function nameable(mail: Incoming[], options: BatchOptions): Part[] {
  const isUrgent = ({ message }: Incoming): number => Number(message.urgency === "interrupt");
  const chosen = new Map<Incoming, Part>();
  let room = options.limit;
  for (const incoming of mail.toSorted((a, b) => isUrgent(b) - isUrgent(a))) {
    const frameBytes = Buffer.byteLength(envelope(incoming, options, "")) + SEPARATOR_BYTES;
    if (frameBytes > room) break;
    const body = ["note", "ask", "answer"].includes(incoming.message.kind) ? bodyOf(incoming.message) : "";
    const bodyBytes = Buffer.byteLength(body);
    room -= frameBytes + Math.min(bodyBytes, MIN_BODY_BYTES + CUT_LINE_BYTES);
    if (room < 0) break;
    chosen.set(incoming, { incoming, body, bodyBytes, frameBytes });
  }
  return mail.flatMap((incoming) => chosen.get(incoming) ?? []);
}

/** The most that one body may take, when the short ones leave what they do not use to the long ones. */
function fairShare(sizes: number[], room: number): number {
  let left = room;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - index));
    if (size > share) return Math.max(share, MIN_BODY_BYTES + CUT_LINE_BYTES);
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}
