/**
 * The OpenCode plugin. Its server half has the tool and the sessions. Only its terminal half knows which session the
 * person sees, and it runs in another thread of the same process.
 */
import { loadConfig } from "../../config.ts";
import { TOOL_DESCRIPTION } from "../../conversation/tool/definition.ts";
import { stringAt } from "../json-lines.ts";
import { Participant, refusal } from "../participant.ts";
import { AGENT_TOOL_PARAMETERS } from "../tool.ts";
import { type OpenCodeClient, OpenCodeSession, type Screen } from "./session.ts";

const SCREEN_CHANNEL = "pi-parley-screen";
const SCREEN_EVERY_MS = 200;
/** Every session is fetched this often, in case an event was missed. */
const REFRESH_MS = 2000;
const CHANGES = /^(session\.|message\.(updated|removed|part\.updated))/;

interface TerminalApi {
  route: { current: unknown };
  state: { session: Record<"permission" | "question", (sessionId: string) => readonly unknown[]> };
  keymap: { on(event: "dispatch", listener: (dispatch: { command?: unknown }) => void): () => void };
  lifecycle: { onDispose(dispose: () => void): unknown };
}

interface ServerContext {
  client: OpenCodeClient;
  directory: string;
}

interface Member {
  session: OpenCodeSession;
  participant: Participant;
}

export function tui({ route, state, keymap, lifecycle }: TerminalApi): void {
  const channel = new BroadcastChannel(SCREEN_CHANNEL);
  let switchedAgentAt: number | undefined;
  const report = (): void => {
    const sessionId = stringAt(route.current, "params", "sessionID");
    const dialogs = sessionId ? [...state.session.permission(sessionId), ...state.session.question(sessionId)] : [];
    channel.postMessage({ sessionId, hasDialog: dialogs.length > 0, switchedAgentAt } satisfies Screen);
  };
  const stopListening = keymap.on("dispatch", ({ command }) => {
    if (typeof command !== "string" || !command.startsWith("agent.")) return;
    switchedAgentAt = Date.now();
    report();
  });
  const timer = setInterval(report, SCREEN_EVERY_MS);
  lifecycle.onDispose(() => {
    stopListening();
    clearInterval(timer);
    channel.postMessage({} satisfies Screen);
    channel.close();
  });
}

/** Returns OpenCode's hooks. A session takes part while it is on the screen, or in a turn that has used the tool. */
export function server({ client, directory }: ServerContext, agentDir: string): object {
  const config = loadConfig({ ...process.env, PI_CODING_AGENT_DIR: agentDir });
  if (!config.enabled) return {};
  const members = new Map<string, Promise<Member>>();
  let screen: Screen = {};

  const join = (id: string): Promise<Member> => {
    const session = new OpenCodeSession(id, directory, client, () => screen);
    const member =
      members.get(id) ?? session.refresh().then(() => ({ session, participant: new Participant(config, session) }));
    members.set(id, member);
    member.catch(() => members.delete(id));
    return member;
  };
  const update = async (id: string): Promise<void> => {
    const member = await members.get(id)?.catch(() => undefined);
    if (!member) return;
    await member.session.refresh();
    member.participant.follow();
    if (!member.session.isBusy && screen.sessionId !== id && members.delete(id)) await member.participant.close();
  };
  const joinShown = async (): Promise<void> => {
    const id = screen.sessionId;
    if (!id || members.has(id)) return;
    const { data } = await client.session.get({ path: { id }, throwOnError: true });
    // Each directory has its own instance of the plugin, and a subagent's turns are its parent's to start.
    if (data.directory === directory && !data.parentID) await join(id);
  };
  const updateAll = (): Promise<unknown> => Promise.allSettled([joinShown(), ...[...members.keys()].map(update)]);

  const channel = new BroadcastChannel(SCREEN_CHANNEL);
  channel.onmessage = (event) => {
    const before = screen;
    screen = (event as { data: Screen }).data;
    if (screen.sessionId !== before.sessionId) void updateAll();
  };
  channel.unref();
  const timer = setInterval(updateAll, REFRESH_MS).unref();

  return {
    tool: {
      parley: {
        description: TOOL_DESCRIPTION,
        args: AGENT_TOOL_PARAMETERS.properties,
        async execute(args: unknown, { sessionID, abort }: { sessionID: string; abort: AbortSignal }): Promise<string> {
          const calling = join(sessionID).then(({ participant }) => participant.call(args, { signal: abort }));
          return (await calling.catch(refusal)).text;
        },
      },
    },
    /** OpenCode would make every one of `args` required. */
    async "tool.definition"({ toolID }: { toolID: string }, definition: { jsonSchema?: object }): Promise<void> {
      if (toolID === "parley") definition.jsonSchema = AGENT_TOOL_PARAMETERS;
    },
    async event({ event }: { event: { type: string; properties: unknown } }): Promise<void> {
      const id = stringAt(event.properties, "sessionID");
      if (id && CHANGES.test(event.type)) update(id).catch(() => {});
    },
    async dispose(): Promise<void> {
      clearInterval(timer);
      channel.close();
      await Promise.allSettled([...members.values()].map(async (member) => (await member).participant.close()));
    },
  };
}
