import { keyHint, type Theme, type ToolDefinition } from "@mariozechner/pi-coding-agent";
import type { OpenAsk } from "../conversation/asks.ts";
import type { Outcome } from "../conversation/intent.ts";
import { questionState } from "../conversation/text/question-state.ts";
import type { Attachment, Incoming } from "../types.ts";
import { attachmentLines, author, bodyLines } from "./inline-message.ts";
import { compactionText, dotted, type Fold, folded, label, markdown, nameOf, plain, view } from "./lines.ts";

const CALL_LINES = 3;
const RESULT_LINES = 5;

interface Details extends Partial<Outcome> {
  senderIdentity?: string;
  /** While the call waits. */
  ask?: OpenAsk;
  answer?: Incoming;
  sessionCount?: number;
  nonBlocking?: boolean;
  cancellation?: string;
  openedProjectPane?: boolean;
}

/** Whatever the model has written so far: Pi draws a call before it is complete or checked. */
type Arguments = Record<string, unknown>;

/** How a call of `parley` or `contact_supervisor`, and its result, look in the transcript. */
export const TOOL_ROWS: Required<Pick<ToolDefinition, "renderCall" | "renderResult">> = {
  renderCall: (given, theme, { expanded, state }) =>
    view((width) => {
      const args = (given ?? {}) as Arguments;
      const fold = { theme, width, expanded };
      const attachments = Array.isArray(args.attachments) ? args.attachments.filter(isAttachment) : [];
      return [
        callHeading(args, state.details ?? {}, theme),
        ...folded(typeof args.message === "string" ? args.message : "", markdown, CALL_LINES, fold),
        ...attachmentLines(attachments, fold),
      ];
    }),

  renderResult(result, { expanded }, theme, { args, state, isError }) {
    const details: Details = result.details ?? {};
    // Pi makes both components before it draws either, so the heading can say who was reached, and as whom.
    state.details = details;
    return view((width) => {
      const fold = { theme, width, expanded };
      const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
      if (details.sessionCount && String((args as Arguments).action).startsWith("list") && !expanded) {
        const [count = ""] = text.split("\n", 1);
        return [`${theme.fg("toolOutput", label(count))} ${keyHint("app.tools.expand", "to expand")}`];
      }
      const coloured: typeof plain = (...args) =>
        plain(...args).map((line) => theme.fg(isError ? "error" : "toolOutput", line));
      return (isError ? undefined : summary(details, fold)) ?? folded(text, coloured, RESULT_LINES, fold);
    });
  },
};

function callHeading(args: Arguments, { senderIdentity, recipient, ask }: Details, theme: Theme): string {
  const word = (value: unknown): string => (typeof value === "string" ? label(value) : "");
  const toSupervisor = args.action === undefined && args.reason !== undefined;
  const reached = recipient ?? ask?.recipient;
  const group = Array.isArray(args.targets) ? args.targets.slice(0, 32).map(word).join(", ") : "";
  const named = args.action === "broadcast" ? "everyone" : toSupervisor ? "supervisor" : group || word(args.to);
  const to = reached ? nameOf(reached) : named;
  const subject = word(args.cwd) || word(args.messageId) || word(args.name);
  return [
    theme.fg("toolTitle", theme.bold("parley")),
    toSupervisor ? word(args.reason).replaceAll("_", " ") : word(args.action),
    to && senderIdentity && theme.fg("muted", label(senderIdentity, 40)),
    to ? `${theme.fg("muted", "→")} ${theme.fg("accent", to)}` : subject && theme.fg("accent", subject),
  ]
    .filter(Boolean)
    .join(" ");
}

/** The usual outcomes in a few words. Any other is shown as the model read it. */
function summary(details: Details, fold: Fold): string[] | undefined {
  const { theme, width, expanded } = fold;
  const { ask, answer, delivery, queuedBecause } = details;
  const say = (colour: "muted" | "success" | "warning", text: string): string[] =>
    plain(text, width).map((line) => theme.fg(colour, line));
  if (ask) {
    const colour = ask.state === "unanswered" || ask.state === "queued" ? "warning" : "muted";
    return say(colour, `… waiting for an answer; the question is ${questionState(ask)}`);
  }
  const compaction = answer?.peerCompaction ?? details.peerCompaction;
  const notice = compaction ? say("warning", compactionText(compaction)) : [];
  if (answer) {
    const heading = dotted([`✓ answer from ${nameOf(answer.from)}`, author(answer)]);
    return [...say("success", heading), ...bodyLines(answer, fold), ...notice];
  }
  if (expanded || details.cancellation || details.openedProjectPane || details.resting) return undefined;
  const later = details.nonBlocking && "the answer will come as a message";
  if (delivery === "delivered") return [...say("success", dotted(["✓ delivered", later])), ...notice];
  if (delivery !== "queued") return undefined;
  const why = queuedBecause === "silent" ? "not responding" : "offline";
  return [...say("warning", dotted([`○ queued: the session is ${why}`, later])), ...notice];
}

function isAttachment(value: Partial<Attachment> | null): value is Attachment {
  const { type, name, content, language } = value ?? {};
  return [type, name, content, language ?? ""].every((field) => typeof field === "string");
}
