import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import type { LoggedMessage } from "../../log/entry.ts";
import { Log, type LogOptions } from "../../log/log.ts";

const MAX_EXCHANGES = 5;

export type SessionEntries = Pick<ExtensionContext["sessionManager"], "getEntries" | "getLeafId">;

/** This session's part of the log. It is read from memory, because Pi may have written no file yet, or keep none. */
export class OwnHistory {
  private cached: { leaf: string | null; peerId: string; exchanges: LoggedMessage[] } | undefined;

  constructor(
    private readonly entries: SessionEntries,
    private readonly self: { id: string; cwd: string },
    readonly options: Pick<LogOptions, "paths" | "scope">,
  ) {}

  /** Changes whenever the session has a new entry. */
  get version(): string | null {
    return this.entries.getLeafId();
  }

  addTo(log: Log): void {
    log.addSession(this.self, this.entries.getEntries());
  }

  /** The last few messages between this session and one other, oldest first. */
  exchangesWith(peerId: string): LoggedMessage[] {
    const leaf = this.version;
    if (this.cached?.leaf === leaf && this.cached.peerId === peerId) return this.cached.exchanges;
    // Whatever is in this session is its own to see, with or without a recorded scope.
    const log = new Log({ ...this.options, unknownScope: true });
    this.addTo(log);
    const exchanges = log
      .entries()
      .filter(
        ({ from, to, outcome }) => outcome !== "failed" && outcome !== "withdrawn" && [from.id, to.id].includes(peerId),
      )
      .slice(-MAX_EXCHANGES)
      .flatMap((entry) => log.read(entry) ?? []);
    this.cached = { leaf, peerId, exchanges };
    return exchanges;
  }
}
