import type { Sandbox } from "../../test/support/sandbox.ts";

/** What the floor and parley can both do, so that one piece of code times either. */
export interface Participant {
  /** Resolves with the receipt. */
  send(to: string, text: string): Promise<unknown>;
  /** Resolves with the answer. Every participant answers a question with its own text. */
  ask(to: string, text: string): Promise<unknown>;
  onNote: () => void;
  close(): unknown;
}

export abstract class Network<P extends Participant = Participant> {
  readonly members = new Set<P>();
  #names = 0;

  constructor(readonly sandbox: Sandbox) {}

  abstract get pid(): number;

  /** Starts the relay or broker if it is not running. */
  protected abstract connect(name: string): Promise<P>;

  async join(): Promise<P & { name: string }> {
    const name = `session${++this.#names}`;
    const member = await this.connect(name);
    this.members.add(member);
    return Object.assign(member, { name });
  }

  joinMany(count: number): Promise<(P & { name: string })[]> {
    return Promise.all(Array.from({ length: count }, () => this.join()));
  }

  async leave(members: Iterable<P> = this.members): Promise<void> {
    await Promise.all([...members].map((member) => this.members.delete(member) && member.close()));
  }

  /** Ends the relay or broker too. */
  abstract stop(): Promise<void>;
}
