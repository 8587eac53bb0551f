import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { dialer } from "../broker/client/dial.ts";
import type { Config } from "../config.ts";
import { Conversation, type Handover } from "../conversation/conversation.ts";
import { FileHistory } from "../conversation/file-history.ts";
import { type CallOptions, failure, ParleyTool } from "../conversation/tool/tool.ts";
import { systemClock } from "../lib/clock.ts";
import { digest } from "../lib/ids.ts";
import { removeFile } from "../lib/replace-file.ts";
import { stamped } from "./history.ts";
import { AgentHost } from "./host.ts";
import { problemsDir, writeRecord } from "./records.ts";
import type { AgentSession } from "./session.ts";
import { checkedArguments } from "./tool.ts";

/** How often the agent's state is looked at. Mail does not wait for this. */
const FOLLOW_MS = 250;

export interface CallResult {
  text: string;
  isError: boolean;
}

export function refusal(error: unknown): CallResult {
  return { text: failure(error).text, isError: true };
}

/** One session of another agent, joined to the broker until `close`. */
export class Participant {
  private readonly host: AgentHost;
  private readonly conversation: Conversation;
  private readonly tool: ParleyTool;
  private readonly timer: NodeJS.Timeout;
  private readonly problemFile: string;
  /** What the engine and `doctor` have been told. */
  private told: { prompts: number; otherTools: number; lastCompaction?: string; problem?: string };

  constructor(
    config: Config,
    readonly session: AgentSession,
    predecessor?: Handover,
  ) {
    const { paths, scope } = config;
    const author = (): { name: string; cwd: string } => ({ name: this.conversation.presence.name, cwd: session.cwd });
    this.host = new AgentHost(session, new FileHistory({ paths, scope, id: session.id, author }));
    this.conversation = new Conversation({
      host: this.host,
      config,
      clock: systemClock,
      dial: dialer(config.paths, config),
      identity: {
        id: session.id,
        endpointEpoch: randomUUID(),
        pid: process.pid,
        startedAt: Date.now(),
        role: "session",
        guest: session.isHeadless || undefined,
      },
      predecessor,
    });
    this.tool = new ParleyTool(this.conversation);
    this.problemFile = join(problemsDir(config.paths), `${digest(session.id)}.json`);
    const { counts, lastCompaction } = this.host.view().history;
    this.told = { ...counts, lastCompaction };
    this.conversation.start();
    this.timer = setInterval(() => this.follow(), FOLLOW_MS).unref();
  }

  /** Runs the parley tool. Never rejects. */
  async call(raw: unknown, options: CallOptions): Promise<CallResult> {
    const { host, conversation } = this;
    host.calls++;
    try {
      await host.catchUp();
      this.follow();
      const { text, details, mail } = await this.tool.call(checkedArguments(raw), options);
      const takesMail = host.view().mailInResults && !options.signal?.aborted;
      const batch = takesMail ? conversation.takeMail() : undefined;
      return {
        text: stamped(batch ? `${text}\n\n${batch.text}` : text, [...mail, ...(batch?.mail ?? [])]),
        isError: details.error === true,
      };
    } catch (error) {
      return refusal(error);
    } finally {
      host.calls--;
    }
  }

  /** Tells the engine what has happened in the agent. Never throws. */
  follow(): void {
    const { conversation, told, session } = this;
    if (conversation.isClosed) return;
    conversation.guard(() => {
      const { history, problem } = this.host.view();
      const { counts, lastCompaction } = history;
      this.told = { ...counts, lastCompaction, problem };
      if (counts.prompts > told.prompts) conversation.personSpoke();
      if (counts.otherTools > told.otherTools) conversation.worked();
      if (lastCompaction && lastCompaction !== told.lastCompaction) conversation.compacted(lastCompaction);
      conversation.hostChanged();
      if (problem === told.problem) return;
      if (!problem) removeFile(this.problemFile);
      else writeRecord(this.problemFile, { agent: session.agent, cwd: session.cwd, pid: process.pid, problem });
    });
  }

  /** What the session that takes this one's place in the same terminal needs. */
  handover(): Handover {
    return this.conversation.handover();
  }

  async close(): Promise<void> {
    this.follow();
    clearInterval(this.timer);
    this.host.close();
    this.conversation.guard(() => removeFile(this.problemFile));
    await this.conversation.close();
  }
}

/** Throws unless the configuration lets sessions join. */
export function checkEnabled({ enabled, problems, paths }: Config): void {
  if (!enabled)
    throw new Error(`Parley is turned off. ${problems.join(" ") || `${paths.config} has "enabled": false.`}`);
}
