/** What parley registers with Pi. Each entry only passes the call on to the parts that load later. */
import type { ExtensionContext, SessionEntry, ToolDefinition } from "@mariozechner/pi-coding-agent";
import { ENTRY_PREFIX, MESSAGE_TYPE, TOOL_DESCRIPTION, TOOL_PARAMETERS } from "./definitions.ts";
import type { Lifecycle } from "./lifecycle.ts";
import type { Runtime } from "./runtime.ts";

/** Each event that parley follows, and whether it is worth opening the session early for. */
const EVENTS: Record<keyof Lifecycle, boolean> = {
  input: true,
  before_agent_start: true,
  agent_start: true,
  agent_end: true,
  message_end: true,
  tool_call: true,
  tool_execution_start: true,
  tool_result: true,
  tool_execution_end: true,
  session_before_compact: true,
  session_compact: true,
  session_compact_failed: false,
  session_info_changed: false,
  session_tree: false,
  model_select: false,
};

export function registerSurface(runtime: Runtime): void {
  followEvents(runtime);
  registerTool(runtime);
  registerTerminal(runtime);
}

function followEvents(runtime: Runtime): void {
  const { pi } = runtime;
  pi.on("session_start", async ({ reason }, ctx) => {
    // With no UI a prompt is about to need the session, and a history with mail in it is about to be drawn.
    if (reason === "startup" && ctx.hasUI && !ctx.sessionManager.getEntries().some(isParleys)) runtime.openSoon(ctx);
    else (await runtime.open(ctx)).transcript.sessionStarted(reason);
  });
  // Older hosts accept a subscription to an event that they never fire.
  const on = pi.on as unknown as (name: string, handler: (event: never) => unknown) => void;
  for (const name of Object.keys(EVENTS) as (keyof Lifecycle)[]) {
    const handle = (event: never): unknown => runtime.session?.guard(() => runtime.session?.lifecycle[name](event));
    on(name, (event) => (runtime.session || !EVENTS[name] ? handle(event) : runtime.hurry().then(() => handle(event))));
  }
}

function registerTool(runtime: Runtime): void {
  // A call comes after a prompt, which has loaded the parts. If it could not, Pi draws the row itself.
  const rows = (): NonNullable<Runtime["parts"]>["TOOL_ROWS"] => {
    if (!runtime.parts) throw new Error("parley has not loaded");
    return runtime.parts.TOOL_ROWS;
  };
  runtime.pi.registerTool({
    name: "parley",
    label: "Parley",
    description: TOOL_DESCRIPTION,
    parameters: TOOL_PARAMETERS as ToolDefinition["parameters"],
    prepareArguments: (raw) => runtime.parts?.withoutPadding(raw) ?? raw,
    renderCall: (...args) => rows().renderCall(...args),
    renderResult: (...args) => rows().renderResult(...args),
    execute: async (_id, args, signal, onUpdate, ctx) =>
      (await runtime.load()).execute(await runtime.open(ctx), args, signal, onUpdate),
  });
}

function registerTerminal(runtime: Runtime): void {
  const { pi } = runtime;
  const parley = async (argument: string, ctx: ExtensionContext): Promise<void> =>
    (await runtime.open(ctx)).terminal.parley(argument);
  pi.registerShortcut("alt+m", { description: "Message another session", handler: (ctx) => parley("", ctx) });
  pi.registerCommand("parley", {
    description: "Message another session: /parley [name], or /parley doctor",
    getArgumentCompletions: async (prefix) => (await runtime.hurry())?.terminal.completions(prefix) ?? null,
    handler: parley,
  });
  pi.registerCommand("alias", {
    description: "Name this session, for Pi and for parley",
    handler: async (name, ctx) => (await runtime.open(ctx)).terminal.alias(name),
  });
  pi.registerMessageRenderer(MESSAGE_TYPE, ({ details }, { expanded }, theme) =>
    runtime.parts?.drawMail(runtime, details, expanded, theme),
  );
}

function isParleys(entry: SessionEntry): boolean {
  if (entry.type === "message") return entry.message.role === "toolResult" && entry.message.toolName === "parley";
  return "customType" in entry && entry.customType.startsWith(ENTRY_PREFIX);
}
