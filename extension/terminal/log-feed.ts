import { Alarm, type Clock } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import { holdsText, type LogEntry, type LoggedMessage } from "../../log/entry.ts";
import { Log } from "../../log/log.ts";
import { kindText, outcomeText, partyText, senderText } from "../../log/text.ts";
import { TimeSlice } from "../../log/time-slice.ts";
import { counted } from "../../ui/lines.ts";
import type { LogSource } from "../../ui/log-view.ts";
import type { OwnHistory } from "./own-history.ts";

const POLL_MS = 1000;
const DAY_MS = 86_400_000;
const PERIODS = [
  { name: "last day", ms: DAY_MS },
  { name: "last week", ms: 7 * DAY_MS },
  { name: "all time", ms: Number.POSITIVE_INFINITY },
] as const;

/** Reads, follows and searches the log for `/parley log`, until `stop`. It works in slices, so Pi keeps drawing. */
export class LogFeed implements LogSource {
  entries: LogEntry[] | undefined;
  private periodIndex = 0;
  private log!: Log;
  private ownVersion: string | null | undefined;
  private failure: string | undefined;
  private words: string[] = [];
  /** Whether each message's body holds the words that its heading lacks, for the present filter. */
  private found = new Map<string, boolean>();
  private reading = new AbortController();
  private searching = new AbortController();
  private readonly poll: Alarm;

  constructor(
    private readonly own: Pick<OwnHistory, "options" | "version" | "addTo">,
    private readonly clock: Clock,
    private readonly changed: () => void,
  ) {
    this.poll = new Alarm(clock, () => this.attempt(this.refresh()));
    this.start();
  }

  get period(): string {
    return this.currentPeriod.name;
  }

  get problem(): string | undefined {
    const { problems, skippedUnknownScope } = this.log;
    if (this.failure) return this.failure;
    if (problems.size > 0)
      return `${counted(problems.size, "history file")} could not be read. pi-parley log says why.`;
    return skippedUnknownScope ? "For messages stored by parley 0.1: pi-parley log --unknown-scope" : undefined;
  }

  read(entry: LogEntry): LoggedMessage | undefined {
    return this.log.read(entry);
  }

  textOf(messageId: string): string | undefined {
    return this.log.textOf(messageId);
  }

  setFilter(text: string): void {
    this.words = text.split(/\s+/).filter(Boolean);
    this.found = new Map();
    if (this.ownVersion !== undefined) this.attempt(this.search());
  }

  nextPeriod(): void {
    this.stop();
    this.periodIndex = (this.periodIndex + 1) % PERIODS.length;
    this.start();
  }

  stop(): void {
    this.reading.abort();
    this.searching.abort();
    this.poll.clear();
  }

  private get currentPeriod(): (typeof PERIODS)[number] {
    return PERIODS[this.periodIndex] ?? PERIODS[0];
  }

  private start(): void {
    this.log = new Log({ ...this.own.options, since: Math.max(0, this.clock.now() - this.currentPeriod.ms) });
    this.reading = new AbortController();
    this.entries = undefined;
    this.ownVersion = undefined;
    this.failure = undefined;
    this.attempt(this.refresh());
  }

  private async refresh(): Promise<void> {
    const { signal } = this.reading;
    const hasNews = await this.log.refresh(signal);
    if (signal.aborted) return;
    this.poll.set(POLL_MS);
    const { version } = this.own;
    if (version !== this.ownVersion) this.own.addTo(this.log);
    else if (!hasNews) return;
    this.ownVersion = version;
    await this.search();
  }

  private async search(): Promise<void> {
    this.searching.abort();
    this.searching = new AbortController();
    const { signal } = this.searching;
    const slice = new TimeSlice();
    const matches: LogEntry[] = [];
    for (const entry of this.log.entries()) {
      if (this.matches(entry)) matches.push(entry);
      if (slice.isOver) await slice.next();
      if (signal.aborted) return;
    }
    this.entries = matches;
    this.changed();
  }

  /** Every word must be in the heading or in the body. */
  private matches(entry: LogEntry): boolean {
    if (this.words.length === 0) return true;
    const { to, message, outcome } = entry;
    const text = [senderText(entry), partyText(to), kindText(message.kind), outcomeText(outcome)].join(" ");
    const rest = this.words.filter((word) => !holdsText({ text }, word));
    if (rest.length === 0) return true;
    const key = `${message.id} ${outcome}`;
    if (!this.found.has(key)) {
      const content = this.log.read(entry)?.message.content;
      this.found.set(key, content !== undefined && rest.every((word) => holdsText(content, word)));
    }
    return this.found.get(key) === true;
  }

  /** Pi exits on an unhandled rejection. */
  private attempt(work: Promise<void>): void {
    work.catch((error) => {
      this.failure = `The log cannot be read: ${errorText(error)}`;
      this.changed();
    });
  }
}
