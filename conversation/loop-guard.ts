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
    const causes = mail.filter((incoming) => !this.stops(incoming)).map(({ message }) => message);
    const written = causes.filter(({ kind }) => kind === "note" || kind === "ask" || kind === "answer");
    if (causes.length === 0) return;
    const fresh = written.filter(({ hops, askHops }) => !hops && !askHops);
    const chains: Hops[] = [fresh, written].find(({ length }) => length > 0) ?? [this.next];
    const notes = written.filter(({ kind }) => kind === "note").length;
    const extend = (count: keyof Hops, isHop: boolean): number | undefined =>
      Math.max(...chains.map((chain) => chain[count] ?? 0)) + Number(isHop) || undefined;
    this.next = { hops: extend("hops", notes > 0), askHops: extend("askHops", notes < causes.length) };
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
