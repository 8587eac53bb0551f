/** What parley registers with Pi: its events, its tool, its commands and its renderer. */
import type { ExtensionContext, ToolDefinition } from "@mariozechner/pi-coding-agent";
import { withoutPadding } from "../conversation/tool/arguments.ts";
import { TOOL_DESCRIPTION, TOOL_PARAMETERS, type ToolArguments } from "../conversation/tool/definition.ts";
import { TOOL_ROWS } from "../ui/tool-rows.ts";
import { ALWAYS_OFFERED, IS_OH_MY_PI, SWITCH_EVENTS } from "./compat/oh-my-pi.ts";
import { MESSAGE_TYPE } from "./entries.ts";
import { requestContext } from "./lifecycle.ts";
import type { Runtime } from "./runtime.ts";
import type { SessionStart } from "./session.ts";
import { drawMail } from "./terminal/terminal.ts";
import { callOptions, toolResult } from "./tool.ts";

const EVENTS = [
  "input",
  "before_agent_start",
  "agent_start",
  "context",
  "agent_end",
  "message_end",
  "tool_call",
  "tool_execution_start",
  "tool_result",
  "tool_execution_end",
  "session_before_compact",
  "session_compact",
  "session_compact_failed",
  "session_info_changed",
  "session_tree",
  "model_select",
  "ui_prompt_start",
  "ui_prompt_end",
] as const;

export function registerSurface(runtime: Runtime): void {
  followEvents(runtime);
  registerTool(runtime);
  registerTerminal(runtime);
}

function followEvents(runtime: Runtime): void {
  const { pi } = runtime;
  pi.on(
    "session_start",
    ({ reason = "startup", previousSessionFile }, ctx) => void runtime.open(ctx, { reason, previousSessionFile }),
  );
  // Older hosts accept a subscription to an event that they never fire.
  const on = pi.on as unknown as (name: string, handler: (event: never, ctx: ExtensionContext) => unknown) => void;
  for (const name of EVENTS) {
    on(name, (event) => {
      const { session } = runtime;
      // Older hosts let a run make one more request after its session has shut down.
      if (!session && name === "context") return requestContext(event, runtime.trimmedAtClose);
      const result = session?.guard(() => session.lifecycle[name](event));
      session?.conversation.hostChanged();
      return result;
    });
  }
  for (const name of IS_OH_MY_PI ? SWITCH_EVENTS : []) {
    on(name, ({ reason = "fork", previousSessionFile }: Partial<SessionStart>, ctx) =>
      runtime.switchSession(ctx, { reason, previousSessionFile }),
    );
  }
}

function registerTool(runtime: Runtime): void {
  runtime.pi.registerTool({
    name: "parley",
    label: "Parley",
    description: TOOL_DESCRIPTION,
    parameters: TOOL_PARAMETERS as ToolDefinition["parameters"],
    prepareArguments: withoutPadding,
    ...(IS_OH_MY_PI ? ALWAYS_OFFERED : TOOL_ROWS),
    async execute(id, args, signal, onUpdate, ctx) {
      const session = runtime.open(ctx);
      // oh-my-pi does not call `prepareArguments`.
      const prepared = IS_OH_MY_PI ? withoutPadding(args) : args;
      const result = await session.tool.call(prepared as ToolArguments, callOptions(signal, onUpdate));
      if (result.endsTurn) session.lifecycle.endsTurn(id);
      return { ...toolResult(result, session.author), ...(result.endsTurn && { terminate: true }) };
    },
  });
}

function registerTerminal(runtime: Runtime): void {
  const { pi } = runtime;
  const terminalFor = (ctx: ExtensionContext): Runtime["terminal"] => {
    runtime.open(ctx);
    return runtime.terminal;
  };
  const parley = async (argument: string, ctx: ExtensionContext): Promise<void> => terminalFor(ctx)?.parley(argument);
  pi.registerCommand("parley", {
    description: "Message a session: /parley [name] [text], or log, status, doctor, help",
    getArgumentCompletions: async (prefix) => runtime.terminal?.completions(prefix) ?? null,
    handler: parley,
  });
  pi.registerCommand("alias", {
    description: "Name this session, for Pi and for parley",
    handler: async (name, ctx) => terminalFor(ctx)?.alias(name),
  });
  if (IS_OH_MY_PI) return;
  pi.registerShortcut("alt+m", {
    description: "See what needs you, and message other sessions",
    handler: (ctx) => parley("", ctx),
  });
  pi.registerMessageRenderer(MESSAGE_TYPE, ({ details }, { expanded }, theme) =>
    drawMail(runtime, details, expanded, theme),
  );
}
