import type { Outcome } from "../../conversation/intent.ts";
import type { HistoryEvent } from "../../conversation-history.ts";
import type { Incoming, PeerCompaction } from "../../types.ts";
import type { History, Participant } from "./history.ts";
import type { Fate } from "./referee.ts";
import type { Stage } from "./stage.ts";

/** A broker's count of a session's compactions lies between these two. */
interface Count {
  happened: number;
  confirmed: number;
}

/** No notice claims a compaction that did not happen, and none is missing after a contact. */
export class CompactionReferee {
  readonly #counts = new Map<Participant, Count>();
  readonly #whenSent = new Map<Fate, { confirmed: Map<Participant, number>; baselineLosses: number }>();
  /** For an observer and a peer: the most compactions that the observer can be taken to know of. */
  readonly #known = new Map<string, number>();

  constructor(private readonly stage: Stage) {}

  /** A fork reports as its own the compactions that its parent had not yet had confirmed. */
  historyBegan(session: Participant, { events }: History): void {
    const happened = events.filter(({ event }) => event.type === "compaction").length;
    if (!this.#counts.has(session)) this.#counts.set(session, { happened, confirmed: 0 });
  }

  written(session: Participant, { type }: HistoryEvent): void {
    const count = this.#counts.get(session) as Count;
    if (type === "compaction") count.happened++;
    if (type === "compaction_recorded") count.confirmed++;
  }

  sending(fate: Fate): void {
    const confirmed = new Map([...this.#counts].map(([session, count]) => [session, count.confirmed]));
    this.#whenSent.set(fate, { confirmed, baselineLosses: fate.sender.seat.machine.baselineLosses });
  }

  shown(reader: Participant, fate: Fate, { peerCompaction }: Incoming): void {
    this.#contact(reader, fate.sender, fate, peerCompaction);
  }

  accepted(sender: Participant, fate: Fate, { recipient, peerCompaction }: Outcome): void {
    const id = peerCompaction?.peerSessionId ?? recipient?.id;
    const peer = [...this.#counts.keys()].find((other) => other.seat.id === id && areNeighbours(sender, other));
    if (peer) this.#contact(sender, peer, fate, peerCompaction);
  }

  #contact(observer: Participant, peer: Participant, fate: Fate, notice: PeerCompaction | undefined): void {
    const { happened } = this.#counts.get(peer) as Count;
    const isContact = fate.intent.to !== "everyone" && areNeighbours(observer, peer);
    const about = `${observer.label} about ${peer.label}, with ${fate.id}`;
    if (notice) {
      this.stage.count("compaction notice");
      const { generation, previousGeneration, peerSessionId } = notice;
      if (!isContact || peerSessionId !== peer.seat.id || generation > happened || previousGeneration >= generation)
        this.stage.violated("false-notice", `${JSON.stringify(notice)} to ${about}`);
    }
    // Inherited mail was a contact with somebody else.
    const reader = observer === fate.sender ? peer : observer;
    if (!isContact || (!notice && observer.seat.machine.wasInherited(fate.id, reader.seat.id))) return;
    // A first contact that a full disk kept out of the journal is forgotten with its broker.
    const { baselineLosses } = observer.seat.machine;
    const pair = `${observer.label} ${peer.label} ${baselineLosses}`;
    const whenSent = this.#whenSent.get(fate);
    if (whenSent?.baselineLosses !== baselineLosses && !this.#known.has(pair)) return;
    const known = Math.max(this.#known.get(pair) ?? happened, notice?.generation ?? 0);
    this.#known.set(pair, known);
    const due = whenSent?.confirmed.get(peer) ?? 0;
    if (known < due) this.stage.violated("lost-notice", `nothing told ${about}`);
  }
}

function areNeighbours({ seat: a }: Participant, { seat: b }: Participant): boolean {
  return a.machine === b.machine && a.scope === b.scope;
}
