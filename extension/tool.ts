import type { AgentToolResult, AgentToolUpdateCallback } from "@mariozechner/pi-coding-agent";
import { pendingSummary } from "../conversation/text/overview-text.ts";
import { unlessAborted } from "../lib/async.ts";
import { ASK_STATE_WORDS, type Result } from "../message-results.ts";
import { refusalOf } from "../types.ts";
import type { ToolArguments } from "./definitions.ts";
import { applyProfile } from "./identity.ts";
import type { ParleySession } from "./session.ts";
import { type CallControls, perform } from "./tool-actions.ts";

type Details = Result["details"];

/** These say everything that is pending themselves. */
const OVERVIEWS = new Set(["pending", "status"]);
/** These send nothing, so Esc may simply abandon them. */
const QUERIES = new Set(["list", "list-cwd", "status"]);

export async function execute(
  session: ParleySession,
  args: unknown,
  signal: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<unknown> | undefined,
): Promise<AgentToolResult<Details>> {
  return toolResult(await call(session, args as ToolArguments, callControls(session, signal, onUpdate)));
}

/** Shows the state of a question in its tool row, as `details.ask`, while the call waits. */
export function callControls(
  { presence }: ParleySession,
  signal: AbortSignal | undefined,
  onUpdate: AgentToolUpdateCallback<unknown> | undefined,
): CallControls {
  return {
    signal,
    onAskChange(ask) {
      const text = `Waiting for an answer: ${ASK_STATE_WORDS[ask.state ?? "sending"]}.`;
      onUpdate?.(toolResult({ text, details: { ask, senderIdentity: presence.name } }));
    },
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
