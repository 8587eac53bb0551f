import type { HostState } from "../../conversation/host.ts";
import type { HistoryEvent, HistoryStore } from "../../conversation-history.ts";
import type { Incoming } from "../../types.ts";
import type { Machine } from "./machine.ts";
import type { Process } from "./process.ts";
import type { Stage } from "./stage.ts";

/** One message of a model's context. */
export interface Entry {
  mail: Incoming[];
  tokens: number;
  /** The questions of which a tool result says that the broker no longer has them. */
  closed?: string[];
}

/** What a Pi session file holds. Until there is a file, it ends with its process. */
export interface History {
  id: string;
  events: { event: HistoryEvent; self: string }[];
  /** What the model's next request would hold. */
  context: Entry[];
  /** The IDs of the mail that was in an answered request. */
  read: Set<string>;
  lastResponse?: HostState["lastResponse"];
  /** Since the latest answered request, the host has lost a batch. */
  mayLeaveUnread?: boolean;
  /** Mail that was copied when another process forked this history. It stays its original's unless the broker moves it. */
  copiedMail?: Set<string>;
  hasFile: boolean;
  /** It had no file when its process ended. */
  lost?: boolean;
}

export interface Seat {
  machine: Machine;
  scope?: string;
  name: string;
  id: string;
}

/** A session or a script, over all its processes. */
export interface Participant {
  readonly seat: Seat;
  readonly role: "session" | "mailbox" | "transient";
  readonly label: string;
  readonly history: History;
}

export function newHistory(id: string, hasFile: boolean, copied?: History): History {
  const { events = [], context = [], read, lastResponse, mayLeaveUnread, copiedMail } = copied ?? {};
  return {
    id,
    events: [...events],
    context: [...context],
    read: new Set(read),
    lastResponse,
    mayLeaveUnread,
    copiedMail,
    hasFile,
  };
}

/** One process's access to a history. A fault can strike on either side of each write. */
export class HistoryWriter implements HistoryStore {
  readonly history: History;

  constructor(
    private readonly stage: Stage,
    private readonly owner: Participant,
    private readonly process: Process,
    private readonly onEvent: (event: HistoryEvent) => void,
  ) {
    this.history = owner.history;
  }

  past() {
    return this.history.events;
  }

  append(event: HistoryEvent): void {
    const { calm, options, random } = this.stage;
    if (!calm && !options.only && random.chance(0.01)) throw new Error("The session file cannot be written.");
    this.record(event);
  }

  keeps(): boolean {
    return this.history.hasFile;
  }

  record(event: HistoryEvent): void {
    const text = JSON.stringify(event);
    this.write(text, () => {
      this.history.events.push({ event: JSON.parse(text), self: this.owner.seat.id });
      this.onEvent(event);
    });
  }

  write(what: string, change: () => void): void {
    if (!this.process.survives("before a history write")) return;
    this.stage.log(this.owner.label, `writes ${what.slice(0, 600)}`);
    change();
    this.process.survives("after a history write");
  }
}
