import type { Incoming, Message, Party } from "../types.ts";

type Hops = Pick<Message, "hops" | "askHops">;

/** A pair makes two hops in each round. */
const NOTE_HOPS_PER_ROUND = 2;
const ASK_HOPS_PER_ROUND = 25;

/**
 * Brings loops of any shape to rest, as mail relays do. A message counts the notes (`hops`) and the other messages
 * (`askHops`) that led to it with no work in between. Past the limit it is shown, but starts no turn.
 */
export class LoopGuard {
  /** The senders whose mail has been kept from starting a turn, since the last real work. */
  readonly paused = new Map<string, Party>();
  /** What this participant's next message carries. Empty after real work. */
  private next: Hops = {};
  /** Work that no message has followed yet. Mail that joins the run does not make its report a courtesy. */
  private hasUnreportedWork = false;

  /** A `courtesyLimit` of 0 turns the guard off. */
  constructor(private readonly courtesyLimit: number) {}

  stops({ message: { kind, hops = 0, askHops = 0 } }: Incoming): boolean {
    if (kind === "note") return this.isOver(hops, NOTE_HOPS_PER_ROUND);
    return kind === "ask" && this.isOver(askHops, ASK_HOPS_PER_ROUND);
  }

  /** True once this participant has kept asking past the limit. A stall then ends its turn, and starts no other. */
  get isSpent(): boolean {
    return this.isOver((this.next.askHops ?? 0) - NOTE_HOPS_PER_ROUND, ASK_HOPS_PER_ROUND);
  }

  /** The counts for a message that is leaving. */
  stamp(): Hops {
    this.hasUnreportedWork = false;
    return this.next;
  }

  /** Call when mail starts a run or joins one. The longest chain goes on, unless any of the mail reports real work. */
  promptedBy(mail: Incoming[]): void {
    if (this.hasUnreportedWork) return;
    const longest = { hops: 0, askHops: 0 };
    const has = { note: false, other: false, written: false, fresh: false };
    for (const incoming of mail) {
      if (this.stops(incoming)) continue;
      const { kind, hops = 0, askHops = 0 } = incoming.message;
      has[kind === "note" ? "note" : "other"] = true;
      if (kind !== "note" && kind !== "ask" && kind !== "answer") continue;
      has.written = true;
      has.fresh ||= hops + askHops === 0;
      longest.hops = Math.max(longest.hops, hops);
      longest.askHops = Math.max(longest.askHops, askHops);
    }
    // A notice of parley's own carries no counts, and continues this participant's chain.
    const { hops = 0, askHops = 0 }: Hops = has.fresh ? {} : has.written ? longest : this.next;
    this.next = { hops: hops + Number(has.note) || undefined, askHops: askHops + Number(has.other) || undefined };
  }

  /** A person spoke, or a tool other than parley ran. */
  worked(): void {
    this.next = {};
    this.hasUnreportedWork = true;
    this.paused.clear();
  }

  runEnded(): void {
    this.hasUnreportedWork = false;
  }

  private isOver(count: number, hopsPerRound: number): boolean {
    return this.courtesyLimit > 0 && count >= this.courtesyLimit * hopsPerRound;
  }
}
