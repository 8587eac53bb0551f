import type { Presentation } from "../../conversation/host.ts";
import { errorText } from "../../lib/text.ts";
import { AgentHistory } from "../history.ts";
import type { AgentSession, SessionView } from "../session.ts";
import { historyOf, type StoredMessage } from "./messages.ts";

/** OpenCode puts no limit on a plugin's tool. */
const MAX_WAIT_MS = Number.POSITIVE_INFINITY;
/** A result above 50 KB is replaced by the path of a file. */
const MAX_TEXT_BYTES = 40_000;
/** How many of the newest messages are fetched again when something changes. */
const RECENT_MESSAGES = 20;

type Call<Data> = (options: object) => Promise<{ data: Data }>;

/** The calls of OpenCode's SDK that parley makes. */
export interface OpenCodeClient {
  session: {
    get: Call<{ directory: string; parentID?: string }>;
    status: Call<Record<string, { type: string } | undefined>>;
    messages: Call<StoredMessage[]>;
    promptAsync: Call<unknown>;
  };
  config: {
    providers: Call<{ providers: { id: string; models: Record<string, { limit?: { context?: number } }> }[] }>;
  };
}

/** What the terminal shows. */
export interface Screen {
  sessionId?: string;
  hasDialog?: boolean;
  /** When the person last used a key that changes the agent. A plugin cannot see which one they chose. */
  switchedAgentAt?: number;
}

/** One OpenCode session. Its SDK is asynchronous, so `view` gives what `refresh` last fetched. */
export class OpenCodeSession implements AgentSession {
  readonly agent = "opencode";
  readonly maxWaitMs = MAX_WAIT_MS;
  readonly maxTextBytes = MAX_TEXT_BYTES;
  isBusy = false;
  private messages: StoredMessage[] = [];
  private history = new AgentHistory();
  private problem: string | undefined;
  private readonly windows = new Map<string, number | undefined>();
  private running: Promise<void> = Promise.resolve();
  private queued: Promise<void> | undefined;

  constructor(
    readonly id: string,
    readonly cwd: string,
    private readonly client: OpenCodeClient,
    private readonly screen: () => Screen,
  ) {}

  get isHeadless(): boolean {
    return this.screen().sessionId !== this.id;
  }

  /** Fetches once more after the fetch that is under way. Never rejects. */
  refresh(): Promise<void> {
    this.queued ??= this.running.then(() => {
      this.queued = undefined;
      this.running = this.fetch().catch((error) => {
        this.problem = `Its messages cannot be read, so its mail is held: ${errorText(error)}`;
      });
      return this.running;
    });
    return this.queued;
  }

  view(): SessionView {
    const { history, problem, isBusy } = this;
    const { sessionId, hasDialog, switchedAgentAt = 0 } = this.screen();
    const prompt = this.lastPrompt();
    // Only a prompt shows which agent the person has chosen. Without one, mail could run as `build` while they are in `plan`.
    const knowsAgent = prompt?.agent !== undefined && (prompt.time?.created ?? 0) >= switchedAgentAt;
    const isOpen = sessionId === this.id && knowsAgent && !problem;
    return {
      status: isBusy ? (sessionId === this.id && hasDialog ? "dialog" : "busy") : "idle",
      history,
      model: prompt?.model?.modelID,
      accepts: isOpen ? ["wake", "steer", "quiet"] : [],
      mailInResults: !isOpen && !problem,
      problem,
    };
  }

  /** Mail keeps the agent and the model of the latest prompt, so it never takes a session out of `plan`. */
  async post(text: string, how: Presentation): Promise<void> {
    await this.refresh();
    const { agent, model } = this.lastPrompt() ?? {};
    if (!this.view().accepts.includes(how)) throw new Error("The session is no longer on the screen.");
    const parts = [{ type: "text", text, metadata: { parley: true } }];
    const body = { agent, model, variant: model?.variant, noReply: how === "quiet", parts };
    await this.client.session.promptAsync({ path: { id: this.id }, body, throwOnError: true });
  }

  private lastPrompt(): StoredMessage["info"] | undefined {
    return this.messages.findLast(({ info }) => info.role === "user")?.info;
  }

  private async fetch(): Promise<void> {
    // The status comes first, so that the messages of an idle session are complete.
    const { data: statuses } = await this.client.session.status({ throwOnError: true });
    const recent = await this.fetchMessages(RECENT_MESSAGES);
    const overlap = this.messages.findIndex(({ info }) => info.id === recent[0]?.info.id);
    const older = overlap < 0 ? undefined : this.messages.slice(0, overlap);
    this.messages =
      older || recent.length < RECENT_MESSAGES ? [...(older ?? []), ...recent] : await this.fetchMessages();
    const window = await this.window();
    this.history = Object.assign(historyOf(this.messages), { window });
    this.isBusy = (statuses[this.id]?.type ?? "idle") !== "idle";
    this.problem = undefined;
  }

  private async fetchMessages(limit?: number): Promise<StoredMessage[]> {
    return (await this.client.session.messages({ path: { id: this.id }, query: { limit }, throwOnError: true })).data;
  }

  private async window(): Promise<number | undefined> {
    const { providerID, modelID = "" } = this.lastPrompt()?.model ?? {};
    const key = `${providerID}/${modelID}`;
    if (!this.windows.has(key)) {
      const { providers } = (await this.client.config.providers({ throwOnError: true })).data;
      this.windows.set(key, providers.find(({ id }) => id === providerID)?.models[modelID]?.limit?.context);
    }
    return this.windows.get(key);
  }
}
