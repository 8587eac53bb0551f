import type { RosterEvent } from "../../broker/protocol/types.ts";
import type { Conversation } from "../../conversation/conversation.ts";
import { Alarm } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import type { SessionInfo } from "../../types.ts";

/** A newcomer can lengthen the short IDs of others, and only a new list says so. */
const RELIST_MS = 1000;

/** The roster, kept up to date until `stop`. */
export class LiveRoster {
  sessions: Map<string, SessionInfo> | undefined;
  private failure: string | undefined;
  /** What has happened since a list was asked for. Its answer may be handled after newer events. */
  private meanwhile: RosterEvent[] | undefined;
  private readonly relist: Alarm;
  private stops: (() => void)[];

  constructor(
    private readonly conversation: Conversation,
    private readonly changed: () => void,
  ) {
    const { client, clock } = conversation;
    this.relist = new Alarm(clock, () => void this.list());
    this.stops = [
      client.watchRoster((event) => {
        this.meanwhile?.push(event);
        this.apply(event);
        if (event.type === "session_joined") this.relist.set(RELIST_MS);
        changed();
      }),
      client.onConnection.listen(() => {
        if (client.connected) void this.list();
        changed();
      }),
      () => this.relist.clear(),
    ];
    void this.list();
  }

  get problem(): string | undefined {
    const { connected, refusal } = this.conversation.client;
    if (connected) return this.failure;
    const reason = refusal?.reason ?? this.failure ?? (this.sessions && "Reconnecting…");
    return reason && `Not connected. ${reason}`;
  }

  stop(): void {
    for (const stop of this.stops.splice(0)) stop();
  }

  private async list(): Promise<void> {
    const meanwhile: RosterEvent[] = [];
    this.meanwhile = meanwhile;
    const answer = await this.conversation.client.request("list", {}).catch(errorText);
    if (this.meanwhile !== meanwhile || this.stops.length === 0) return;
    this.meanwhile = undefined;
    if (typeof answer === "string") this.failure = answer;
    else {
      this.failure = undefined;
      this.sessions = new Map(answer.map((session) => [session.id, session]));
      for (const event of meanwhile) this.apply(event);
    }
    this.changed();
  }

  private apply(event: RosterEvent): void {
    if (event.type === "session_left") this.sessions?.delete(event.sessionId);
    else this.sessions?.set(event.session.id, event.session);
  }
}
