import type { ParleyClient } from "../../broker/client.ts";
import type { OpenQuestion, RosterEvent } from "../../broker/protocol/types.ts";
import { Alarm, type Clock } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import type { SessionInfo } from "../../types.ts";

/** The list is fetched again this long after a session joins, because that can lengthen the short IDs of others. */
const RELIST_MS = 1000;
/** The broker sends no event for the questions of others, so they are polled. That also keeps their ages current. */
const QUESTIONS_MS = 1000;

type Client = Pick<ParleyClient, "watchRoster" | "onConnection" | "connected" | "refusal" | "request">;

/** The sessions and their open questions, kept up to date until `stop`. */
export class LiveRoster {
  sessions: Map<string, SessionInfo> | undefined;
  questions: OpenQuestion[] = [];
  private failure: string | undefined;
  /** The events since a list was requested. They are applied again, because its answer may be handled after them. */
  private meanwhile: RosterEvent[] | undefined;
  private readonly relist: Alarm;
  private readonly poll: Alarm;
  private readonly stops: (() => void)[];

  constructor(
    private readonly client: Client,
    clock: Clock,
    private readonly changed: () => void,
  ) {
    this.relist = new Alarm(clock, () => void this.list());
    this.poll = new Alarm(clock, () => void this.fetchQuestions());
    this.stops = [
      client.watchRoster((event) => {
        this.meanwhile?.push(event);
        this.apply(event);
        if (event.type === "session_joined") this.relist.set(RELIST_MS);
        changed();
      }),
      client.onConnection.listen(() => {
        if (client.connected) void Promise.all([this.list(), this.fetchQuestions()]);
        changed();
      }),
      () => this.relist.clear(),
      () => this.poll.clear(),
    ];
    void this.list();
    void this.fetchQuestions();
  }

  get problem(): string | undefined {
    const { connected, refusal } = this.client;
    if (connected) return this.failure;
    const reason = refusal?.reason ?? this.failure ?? (this.sessions && "Reconnecting…");
    return reason && `Not connected. ${reason}`;
  }

  stop(): void {
    for (const stop of this.stops.splice(0)) stop();
  }

  private get isStopped(): boolean {
    return this.stops.length === 0;
  }

  private async list(): Promise<void> {
    const meanwhile: RosterEvent[] = [];
    this.meanwhile = meanwhile;
    const answer = await this.client.request("list", {}).catch(errorText);
    if (this.meanwhile !== meanwhile || this.isStopped) return;
    this.meanwhile = undefined;
    if (typeof answer === "string") this.failure = answer;
    else {
      this.failure = undefined;
      this.sessions = new Map(answer.map((session) => [session.id, session]));
      for (const event of meanwhile) this.apply(event);
    }
    this.changed();
  }

  /** A failure means that the connection is down, which `problem` reports. Polling resumes with the next one. */
  private async fetchQuestions(): Promise<void> {
    const questions = await this.client.request("questions", {}).catch(() => this.questions);
    if (this.isStopped) return;
    this.questions = questions;
    if (this.client.connected) this.poll.set(QUESTIONS_MS);
    this.changed();
  }

  private apply(event: RosterEvent): void {
    if (event.type === "session_left") this.sessions?.delete(event.sessionId);
    else this.sessions?.set(event.session.id, event.session);
  }
}
