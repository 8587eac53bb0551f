/** Merges what each history says about a message into one entry. It holds where a body is, never the body. */
import type { Delivery, Party } from "../types.ts";
import type { Content, Ending, LogEntry, LogOutcome } from "./entry.ts";

export interface Body {
  content: Content;
  partial?: true;
}

/** Reads a body from its history. Undefined if it is no longer there. */
export type BodySource = () => Body | undefined;

/** What one record of a history says about a message. */
export type Fact =
  | ({ type: "received" | "sent"; body: BodySource } & Omit<LogEntry, "outcome">)
  /** A fuller copy of the body than the `sent` fact had. */
  | { type: "body"; messageId: string; body: BodySource }
  | { type: "receipt"; messageId: string; delivery: Delivery; recipient?: Party }
  | { type: "ended"; messageId: string; ending: Ending };

interface Known {
  received?: Fact & { type: "received" | "sent" };
  sent?: Fact & { type: "received" | "sent" };
  body?: BodySource;
  receipt?: Fact & { type: "receipt" };
  ending?: Ending;
}

/** When histories give several endings, the first of these stands. */
const ENDINGS: Ending[] = ["answered", "replaced", "withdrawn", "expired", "closed"];

export class MessageIndex {
  private readonly known = new Map<string, Known>();

  add(fact: Fact): void {
    const known = this.about("message" in fact ? fact.message.id : fact.messageId);
    if (fact.type === "ended") known.ending = strongest(known.ending, fact.ending);
    else if (fact.type === "receipt") {
      // A fork copies early receipts, and files are read in any order.
      if (!known.receipt || known.receipt.delivery === "unknown" || fact.delivery !== "unknown") known.receipt = fact;
    } else if (fact.type === "body") known.body = fact.body;
    else known[fact.type] ??= fact;
  }

  /** Oldest first. */
  entries(): LogEntry[] {
    const all = [...this.known.values()];
    const endedBy = new Map<string, Ending>();
    for (const known of all) {
      const { kind, replyTo, supersedes } = (known.received ?? known.sent)?.message ?? {};
      if (!isAccepted(deliveryOf(known))) continue;
      if (supersedes) endedBy.set(supersedes, strongest(endedBy.get(supersedes), "replaced"));
      if (kind === "answer" && replyTo && (known.received || known.ending !== "withdrawn"))
        endedBy.set(replyTo, "answered");
    }
    return all
      .flatMap((known): LogEntry[] => {
        const copy = known.received ?? known.sent;
        if (!copy) return [];
        const { from, message } = copy;
        const addressed = known.receipt?.recipient;
        // The mail of a session that left can pass to its successor.
        const to = addressed && (!known.received || addressed.id === copy.to.id) ? addressed : copy.to;
        return [{ from, to, message, outcome: outcomeOf(known, message.kind, endedBy.get(message.id)) }];
      })
      .sort((a, b) => a.message.timestamp - b.message.timestamp || answersLast(a, b));
  }

  /** The fullest copy that can still be read. */
  body(messageId: string): Body | undefined {
    const known = this.known.get(messageId);
    return known?.received?.body() ?? known?.body?.() ?? known?.sent?.body();
  }

  private about(messageId: string): Known {
    const known = this.known.get(messageId) ?? {};
    this.known.set(messageId, known);
    return known;
  }
}

function strongest(earlier: Ending | undefined, later: Ending): Ending {
  return earlier && ENDINGS.indexOf(earlier) < ENDINGS.indexOf(later) ? earlier : later;
}

function isAccepted(delivery: Delivery): boolean {
  return delivery === "delivered" || delivery === "queued";
}

function deliveryOf({ received, receipt }: Known): Delivery {
  return received ? "delivered" : (receipt?.delivery ?? "unknown");
}

function outcomeOf(known: Known, kind: string, endedBy: Ending | undefined): LogOutcome {
  const delivery = deliveryOf(known);
  if (delivery === "failed") return delivery;
  const ending = endedBy ? strongest(known.ending, endedBy) : known.ending;
  return ending ?? (kind === "ask" && isAccepted(delivery) ? "open" : delivery);
}

/** A script can answer within the millisecond in which it was asked. */
function answersLast(a: LogEntry, b: LogEntry): number {
  return Number(a.message.replyTo !== undefined) - Number(b.message.replyTo !== undefined);
}
