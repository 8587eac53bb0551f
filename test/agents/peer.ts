import type { SessionInfo } from "../../types.ts";
import { Caller } from "../support/client.ts";
import { until } from "../support/wait.ts";

/** The other end of a conversation with an agent. */
export class Peer extends Caller {
  static override async join(...args: ConstructorParameters<typeof Caller>): Promise<Peer> {
    const peer = new Peer(...args);
    await peer.list();
    return peer;
  }

  /** Waits until a listed session matches. */
  finds(matches: (row: SessionInfo) => unknown): Promise<SessionInfo> {
    let rows: SessionInfo[] = [];
    const find = async () => {
      rows = await this.list();
      return rows.find(matches);
    };
    return until(find, () => `${matches} among ${JSON.stringify(rows)}`);
  }

  idle(agent: string): Promise<SessionInfo> {
    return this.finds((row) => row.agent === agent && row.status === "idle" && row.wakeable !== false);
  }

  /** Sends a note, and returns its ID. */
  async tell({ id }: SessionInfo, text: string, urgency?: "quiet"): Promise<string> {
    const { outcomes } = await this.conversation.deliver({ kind: "note", to: { to: id }, text, urgency });
    return outcomes[0]?.messageId as string;
  }

  async progress(messageId: string): Promise<string | undefined> {
    return (await this.client.request("lookup", { messageId, sentAt: Date.now() })).progress;
  }

  reaches(messageId: string, progress: "stored" | "read"): Promise<unknown> {
    return until(async () => (await this.progress(messageId)) === progress, `${messageId} to be ${progress}`);
  }
}
