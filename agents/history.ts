/** What another agent's own history proves. A host may accept mail and still lose it, so nothing else counts. */
import type { HostState } from "../conversation/host.ts";
import type { Incoming } from "../types.ts";

const STAMP = /\[parley ([\w%.~!*'() -]+) at [\d:.]+\]/;

type Response = NonNullable<HostState["lastResponse"]>;

/**
 * Puts the IDs of the mail that a text carries on its first line, ahead of anything that a peer wrote. The time makes
 * each try differ, because Claude Code drops a text that it has just had.
 */
export function stamped(text: string, mail: Incoming[]): string {
  if (mail.length === 0) return text;
  const ids = mail.map(({ message }) => encodeURIComponent(message.id)).join(" ");
  return `[parley ${ids} at ${new Date().toISOString().slice(11, -1)}]\n${text}`;
}

/** An adapter replays its host's records into this, oldest first. */
export class AgentHistory {
  lastResponse: Response | undefined;
  /** A turn has begun, and its end is not recorded. */
  isInTurn = false;
  model: string | undefined;
  tokens: number | undefined;
  window: number | undefined;
  /** The tool that was called last, until something follows its call. */
  tool: string | undefined;
  /** How many prompts the person has typed, and how many calls went to tools other than parley. */
  readonly counts = { prompts: 0, otherTools: 0 };
  lastCompaction: string | undefined;
  // These sets hold IDs as the stamp spells them.
  private readonly unread = new Set<string>();
  private readonly context = new Set<string>();
  private readonly read = new Set<string>();

  get hasUnread(): boolean {
    return this.unread.size > 0;
  }

  inContext(messageId: string): boolean {
    return this.context.has(encodeURIComponent(messageId));
  }

  hasRead(messageId: string): boolean {
    return this.read.has(encodeURIComponent(messageId));
  }

  /** A peer's message or a tool's result has entered the context. Only its first stamp counts. */
  entered(text: string): void {
    this.tool = undefined;
    for (const id of STAMP.exec(text)?.[1]?.split(" ") ?? []) {
      this.unread.add(id);
      this.context.add(id);
    }
  }

  /** The model has answered a request that held all that has entered. */
  answered(id: string): void {
    for (const each of this.unread) this.read.add(each);
    this.unread.clear();
    this.lastResponse = { id, end: "unfinished" };
    this.isInTurn = true;
  }

  called(tool: string): void {
    this.tool = tool;
    if (!/(^|_)parley$/.test(tool)) this.counts.otherTools++;
  }

  ended(id: string, end: Response["end"]): void {
    this.lastResponse = { id, end };
    this.isInTurn = false;
    this.tool = undefined;
  }

  /** The conversation goes on from before the unread mail. */
  rewound(): void {
    for (const id of this.unread) this.context.delete(id);
    this.unread.clear();
  }

  compacted(id: string): void {
    this.unread.clear();
    this.context.clear();
    this.tokens = undefined;
    this.lastCompaction = id;
  }
}
