/** Claude Code starts one MCP server for each terminal. Mail goes in through that terminal's inbox socket. */
import { once } from "node:events";
import { connect } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Config } from "../../config.ts";
import type { Presentation } from "../../conversation/host.ts";
import type { JsonObject } from "../../lib/json.ts";
import { stringAt } from "../json-lines.ts";
import type { McpAdapter } from "../mcp/server.ts";
import { Participant, refusal } from "../participant.ts";
import { readJsonFile } from "../records.ts";
import type { AgentSession } from "../session.ts";
import { Transcript } from "./transcript.ts";

/** A terminal moves a call to the background after 120 s. */
const MAX_WAIT_MS = 110_000;
/** A result above 25,000 tokens is replaced by the path of a file. */
const MAX_TEXT_BYTES = 24_000;
const FOLLOW_MS = 250;

export function claudeAdapter(config: Config, env: NodeJS.ProcessEnv): McpAdapter {
  const terminal = new ClaudeTerminal(env);
  let participant: Participant | undefined;
  let timer: NodeJS.Timeout | undefined;

  /** `/clear` and `/resume` change the session and keep this process. */
  const current = (): Participant => {
    const id = terminal.sessionId();
    if (participant?.session.id === id) return participant;
    const session = terminal.session(id);
    const isNew = session.view(false).history.lastResponse === undefined;
    const predecessor = isNew ? participant?.handover() : undefined;
    void participant?.close();
    participant = new Participant(config, session, predecessor);
    return participant;
  };
  const follow = (): void => {
    try {
      current();
    } catch {
      // The next call of the tool reports it.
    }
  };

  return {
    start() {
      timer ??= setInterval(follow, FOLLOW_MS).unref();
      follow();
    },
    async call(call) {
      if (call.name !== "parley") return undefined;
      try {
        return await current().call(call.args, call);
      } catch (error) {
        return refusal(error);
      }
    },
    async close() {
      clearInterval(timer);
      await participant?.close();
    },
  };
}

/** The Claude Code process that started this one. */
class ClaudeTerminal {
  private readonly configDir: string;
  private readonly cwd: string;
  private lastRecord: JsonObject | undefined;

  constructor(private readonly env: NodeJS.ProcessEnv) {
    this.configDir = env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude");
    this.cwd = env.CLAUDE_PROJECT_DIR || process.cwd();
  }

  sessionId(): string {
    const id = stringAt(this.record(), "sessionId") ?? this.env.CLAUDE_CODE_SESSION_ID;
    if (!id) throw new Error('Claude Code gave no session ID. For any other client, use "pi-parley mcp" alone.');
    return id;
  }

  session(id: string): AgentSession {
    const transcript = new Transcript(this.configDir, id);
    const isHeadless = this.env.CLAUDE_CODE_ENTRYPOINT?.startsWith("sdk");
    const ways: Presentation[] = isHeadless ? ["steer"] : ["wake", "steer"];
    return {
      agent: "claude",
      isHeadless,
      id,
      cwd: this.cwd,
      maxWaitMs: MAX_WAIT_MS,
      maxTextBytes: MAX_TEXT_BYTES,
      view: (isCalling) => {
        const record = this.record();
        const problem = this.inboxProblem(record);
        const isBusy = record?.status === "busy" || (isCalling && !record?.status);
        return {
          status: record?.status === "waiting" ? "dialog" : isBusy ? "busy" : "idle",
          history: transcript.read(),
          name: record?.nameSource === "user" ? stringAt(record, "name") : undefined,
          // The inbox belongs to whichever session the terminal is in now.
          accepts: problem || record?.sessionId !== id ? [] : ways,
          problem,
        };
      },
      post: (text) => this.post(text),
    };
  }

  /** What `claude agents` lists for this terminal. Unlike a hook, it is right after Esc. It may be caught half written. */
  private record(): JsonObject | undefined {
    this.lastRecord = readJsonFile(join(this.configDir, "sessions", `${process.ppid}.json`)) ?? this.lastRecord;
    return this.lastRecord;
  }

  private inboxProblem(record: JsonObject | undefined): string | undefined {
    if (!this.env.CLAUDE_CODE_MESSAGING_SOCKET) return "It has no inbox for other sessions, so its mail is held.";
    if (!record) return "It has not recorded its state in a form that parley knows, so its mail is held.";
    const settings = [
      join(this.configDir, "settings.json"),
      join(this.cwd, ".claude", "settings.json"),
      join(this.cwd, ".claude", "settings.local.json"),
    ];
    const closing = settings.find((path) => (readJsonFile(path)?.crossSessionInbound ?? "accept") !== "accept");
    return closing && `"crossSessionInbound" in ${closing} keeps other sessions out, so its mail is held.`;
  }

  private async post(content: string): Promise<void> {
    const lines = [
      { type: "auth", token: this.env.CLAUDE_CODE_MESSAGING_TOKEN },
      { type: "user", message: { role: "user", content } },
    ];
    const socket = connect(this.env.CLAUDE_CODE_MESSAGING_SOCKET as string).resume();
    socket.on("error", () => {}).end(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    await once(socket, "finish");
  }
}
