import type { AgentToolResult, AgentToolUpdateCallback, ToolDefinition } from "@mariozechner/pi-coding-agent";
import { pendingSummary } from "../conversation/overview-text.ts";
import { unlessAborted } from "../conversation/patience.ts";
import { ASK_STATE_WORDS, type Result } from "../message-results.ts";
import { type Incoming, refusalOf } from "../types.ts";
import { TOOL_ROWS } from "../ui/tool-rows.ts";
import { applyProfile } from "./identity.ts";
import { ANSWERING_TOOLS } from "./pi-history.ts";
import type { Runtime } from "./runtime.ts";
import type { ParleySession } from "./session.ts";
import { type CallControls, perform } from "./tool-actions.ts";
import { withoutPadding } from "./tool-arguments.ts";
import { TOOL_DESCRIPTION, TOOL_PARAMETERS, type ToolArguments } from "./tool-schema.ts";

type Details = Result["details"];

/** These say everything that is pending themselves. */
const OVERVIEWS = new Set(["pending", "status"]);
/** These send nothing, so Esc may simply abandon them. */
const QUERIES = new Set(["list", "list-cwd", "status"]);

export function registerTool(runtime: Runtime): void {
  const { pi } = runtime;
  pi.registerTool({
    name: "parley",
    label: "Parley",
    description: TOOL_DESCRIPTION,
    parameters: TOOL_PARAMETERS as ToolDefinition["parameters"],
    prepareArguments: withoutPadding,
    ...TOOL_ROWS,
    execute: async (_id, args, signal, onUpdate, ctx) =>
      toolResult(await call(runtime.open(ctx), args as ToolArguments, callControls(signal, onUpdate))),
  });

  // Throwing would lose the details, and most hosts ignore `isError` in a tool's own result.
  pi.on("tool_result", (event) => {
    const details = ANSWERING_TOOLS.has(event.toolName) ? (event.details as Details | undefined) : undefined;
    // Pi does not store the result of a call that a script made, so its answer needs an entry of its own.
    if (details?.answer && "parentToolCallId" in event && event.parentToolCallId) {
      runtime.session?.guard(() =>
        runtime.session?.store.append({ type: "received", mail: [details.answer as Incoming] }),
      );
    }
    return details?.error === true ? { isError: true } : undefined;
  });
}

/** Shows the state of a question in its tool row, as `details.ask`, while the call waits. */
export function callControls(
  signal: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<unknown> | undefined,
): CallControls {
  return {
    signal,
    onAskChange: (ask) =>
      onUpdate?.(
        toolResult({ text: `Waiting for an answer: ${ASK_STATE_WORDS[ask.state ?? "sending"]}.`, details: { ask } }),
      ),
  };
}

export function toolResult({ text, details }: Result): AgentToolResult<Details> {
  // Newer hosts accept JSON values only, and undefined is not one.
  return { content: [{ type: "text", text }], details: JSON.parse(JSON.stringify(details)) };
}

export function failure(error: unknown): Result {
  const refusal = refusalOf(error, "E_INVALID_REQUEST");
  return { text: refusal.reason, details: { error: true, ...refusal } };
}

async function call(session: ParleySession, args: ToolArguments, controls: CallControls): Promise<Result> {
  const { conversation, presence, transcript } = session;
  const request = args.clearFocus ? { ...args.profile, description: null } : args.profile;
  const changesSelf = request !== undefined || args.action === "rename" || args.action === "advertise";
  let refused: string[] = [];
  let result: Result;
  try {
    transcript.confirm();
    if (request) refused = applyProfile(session, request);
    const performing = perform(session, args, controls);
    result =
      (await unlessAborted(QUERIES.has(args.action) ? controls.signal : undefined, performing)) ??
      failure("The call was interrupted.");
  } catch (error) {
    result = failure(error);
  }
  if (conversation.isClosed) return result;

  const published = changesSelf
    ? (await unlessAborted(controls.signal, presence.confirm())) === true
    : conversation.client.connected;
  if (conversation.isClosed) return result;
  const { description } = conversation.history.profile;
  const selfProfile = {
    name: presence.piName,
    description,
    parleyName: published ? presence.name : undefined,
    descriptionPublished: published && description !== undefined,
  };
  const lines = [
    result.text,
    ...refused,
    (changesSelf || args.action === "status") && selfText(selfProfile),
    !OVERVIEWS.has(args.action) && pendingSummary(conversation, result.details.messageId),
  ];
  session.guard(() => session.onChange.emit());
  return { text: lines.filter(Boolean).join("\n"), details: { ...result.details, selfProfile } };
}

function selfText({
  name,
  parleyName,
  description,
}: {
  name?: string;
  parleyName?: string;
  description?: string;
}): string {
  const piName =
    name === undefined ? "This Pi session has no name" : `This Pi session is named ${JSON.stringify(name)}`;
  const seen =
    parleyName === undefined
      ? "the broker has not confirmed what others see"
      : `others see ${JSON.stringify(parleyName)}`;
  return `${piName}; ${seen}. Focus: ${description === undefined ? "none" : JSON.stringify(description)}.`;
}
