import { Emitter } from "../../lib/emitter.ts";
import type { AskUpdate } from "../protocol/types.ts";
import type { Member, Wait } from "./member.ts";
import type { MessageStore } from "./message-store.ts";
import type { StoredMessage } from "./stored-message.ts";

/** One member waits for another. Without `wait` it is not blocked, but has stopped until `question` is answered. */
export interface Edge {
  waiter: Member;
  targetId: string;
  since: number;
  question?: StoredMessage;
  wait?: Wait;
}

/** The edge that was chosen to break a deadlock, and the question that its waiter has to answer. */
export interface Deadlock {
  edge: Edge;
  owed: AskUpdate["owed"];
}

export function targetOf({ question, watch }: Wait): string {
  return question?.record.to ?? (watch?.targetId as string);
}

/** Who waits for whom. It finds the cycles in that graph, and breaks each at one edge. */
export class Waits {
  /** A member has begun or ended a blocking wait. */
  readonly onChange = new Emitter<Member>();
  readonly onDeadlock = new Emitter<Deadlock>();

  constructor(private readonly messages: MessageStore) {}

  begin(waiter: Member, wait: Wait): void {
    // A guest's wait does not block the session that it runs beside.
    if (wait.connection.isGuest) return;
    waiter.waits.set((wait.question ?? wait.watch) as object, wait);
    this.breakDeadlocks(waiter);
    this.onChange.emit(waiter);
  }

  /** `key` is the wait's question or watch. */
  end(waiter: Member, key: object): void {
    if (waiter.waits.delete(key)) this.onChange.emit(waiter);
  }

  /** Call when a member has begun to wait, or has come to owe an answer. */
  breakDeadlocks(member: Member): void {
    for (let cycle = this.findCycle(member); cycle; cycle = this.findCycle(member)) {
      // The cycle starts with the newest edge, which must lose a tie.
      const order = [...cycle.slice(1), cycle[0] as Edge];
      const blocking = order.filter((edge) => edge.wait);
      const earliest = (blocking.length > 0 ? blocking : order).reduce((a, b) => (b.since < a.since ? b : a));
      this.release(earliest, cycle.at(cycle.indexOf(earliest) - 1)?.question);
    }
  }

  /** Takes an edge out of the graph, so that its waiter can answer `owed`. */
  release(edge: Edge, owed: StoredMessage | undefined): void {
    const from = owed && this.messages.registry.get(owed.record.from)?.party();
    if (edge.question && !edge.wait) edge.question.deadlockReported = true;
    this.onDeadlock.emit({ edge, owed: from && { messageId: owed.record.id, from } });
    if (edge.wait) this.end(edge.waiter, (edge.question ?? edge.wait.watch) as object);
  }

  /** The questions to remote sessions that keep a member from answering `owed`, each with what its own asker owes. */
  *remoteEdgesBehind(
    memberId: string,
    owed: StoredMessage | undefined,
    seen = new Set<Member>(),
  ): Generator<{ edge: Edge; question: StoredMessage; owed: StoredMessage | undefined }> {
    const member = this.messages.registry.get(memberId);
    if (!member || seen.has(member)) return;
    seen.add(member);
    for (const edge of this.edgesOf(member)) {
      const { question } = edge;
      if (question?.record.remote) yield { edge, question, owed };
      else yield* this.remoteEdgesBehind(edge.targetId, question, seen);
    }
  }

  private edgesOf(waiter: Member): Edge[] {
    const edges: Edge[] = [];
    for (const wait of waiter.waits.values())
      edges.push({ waiter, targetId: targetOf(wait), since: wait.since, question: wait.question, wait });
    const asked = this.messages.askedBy(waiter.id);
    if (asked.size === 0 || !this.waitsForColleagues(waiter)) return edges;
    for (const question of asked) {
      if (waiter.waits.has(question) || question.deadlockReported) continue;
      edges.push({ waiter, targetId: question.record.to, since: question.record.acceptedAt, question });
    }
    return edges;
  }

  /** It has reported that it cannot answer until its own questions are answered. A remote one is its broker's concern. */
  private waitsForColleagues(member: Member): boolean {
    if (member.remote || !member.online) return false;
    for (const { progress } of this.messages.owedBy(member.id))
      if (progress?.state === "waiting" && progress.waitingFor === "colleague") return true;
    return false;
  }

  /** A path of edges from `start` back to it. */
  private findCycle(start: Member, from = start, seen = new Set<Member>()): Edge[] | undefined {
    for (const edge of this.edgesOf(from)) {
      const target = this.messages.registry.get(edge.targetId);
      if (target === start) return [edge];
      if (!target || seen.has(target)) continue;
      const rest = this.findCycle(start, target, seen.add(target));
      if (rest) return [edge, ...rest];
    }
    return undefined;
  }
}
