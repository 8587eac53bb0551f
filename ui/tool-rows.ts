import { keyHint, type Theme, type ThemeColor, type ToolDefinition } from "@mariozechner/pi-coding-agent";
import { isStalled } from "../broker/protocol/question-status.ts";
import type { OpenAsk } from "../conversation/asks.ts";
import type { Outcome } from "../conversation/intent.ts";
import { questionState } from "../conversation/text/question-state.ts";
import type { WaitEnd } from "../conversation/waits.ts";
import { isObject } from "../lib/json.ts";
import { partyText } from "../log/text.ts";
import type { AskState, Attachment, Incoming, StopCause, Urgency } from "../types.ts";
import { attachmentLines, bodyLines, mailHeading } from "./inline-message.ts";
import {
  compactionText,
  counted,
  dotted,
  expandHint,
  type Fold,
  folded,
  label,
  MAX_SHOWN,
  markdown,
  plain,
  view,
} from "./lines.ts";
import { effectText, isToPerson, queuedText, receiptLines, recipientName, type StatusLine } from "./receipts.ts";

const CALL_LINES = 3;
const RESULT_LINES = 5;
/** How many of the mail in a result is shown while collapsed. */
const MESSAGES = 8;

/** What became of one message, and of the wait for its answer. */
interface Exchange extends Partial<Outcome> {
  waitEnd?: WaitEnd["end"];
  deliveryState?: AskState;
  cause?: StopCause;
}

interface Details extends Exchange {
  senderIdentity?: string;
  /** While the call waits: the question that changed last, and all of them. */
  ask?: OpenAsk;
  asks?: OpenAsk[];
  answer?: Incoming;
  mail?: Incoming[];
  /** For a group. */
  outcomes?: (Exchange & Outcome & { replyMessageId?: string })[];
  answeredCount?: number;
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
      const attachments = Array.isArray(args.attachments) ? args.attachments : [];
      return [
        callHeading(args, state.details ?? {}, theme),
        ...folded(typeof args.message === "string" ? args.message : "", markdown, CALL_LINES, fold),
        ...attachments.flatMap((attachment) => pathLines(attachment, fold)),
        ...attachmentLines(attachments.filter(isInline), fold),
      ];
    }),

  renderResult(result, { expanded }, theme, { args, state, isError }) {
    const details: Details = result.details ?? {};
    // Pi makes both components before it draws either, so the call's heading can name the sender and the recipient.
    state.details = details;
    return view((width) => {
      const fold = { theme, width, expanded };
      const { action, urgency } = (args ?? {}) as Arguments;
      const text = result.content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
      if (details.sessionCount && String(action).startsWith("list") && !expanded) {
        const [count = ""] = text.split("\n", 1);
        return [`${theme.fg("toolOutput", label(count))} ${keyHint("app.tools.expand", "to expand")}`];
      }
      const mail = [...(details.answer ? [details.answer] : []), ...(details.mail ?? [])];
      const status = statusLines(details, isError, urgency as Urgency | undefined);
      // Expanded, a row shows what the model read, unless that is mail or still to come.
      if (status && (!expanded || mail.length > 0 || details.ask)) {
        const said = status.flatMap(([colour, line]) => plain(line, width).map((part) => theme.fg(colour, part)));
        return [...mailLines(mail, fold), ...said];
      }
      const coloured: typeof plain = (...args) =>
        plain(...args).map((line) => theme.fg(isError ? "error" : "toolOutput", line));
      return folded(text, coloured, RESULT_LINES, fold);
    });
  },
};

function callHeading(args: Arguments, { senderIdentity, recipient, ask, asks = [] }: Details, theme: Theme): string {
  const word = (value: unknown): string => (typeof value === "string" ? label(value) : "");
  const toSupervisor = args.action === undefined && args.reason !== undefined;
  const group = Array.isArray(args.targets) ? args.targets.slice(0, 32).map(word).filter(Boolean).join(", ") : "";
  const reached = recipient ?? (group && (asks.length > 1 || !args.to) ? undefined : ask?.recipient);
  const everyone = ["everyone", word(args.cwd)].filter(Boolean).join(" in ");
  const named = args.action === "broadcast" ? everyone : toSupervisor ? "supervisor" : group || word(args.to);
  const to = reached ? partyText(reached) : named;
  const subject = word(args.cwd) || word(args.messageId) || word(args.name);
  const heading = [
    theme.fg("toolTitle", theme.bold("parley")),
    toSupervisor ? word(args.reason).replaceAll("_", " ") : word(args.action),
    to && senderIdentity && theme.fg("muted", label(senderIdentity, 40)),
    to ? `${theme.fg("muted", "→")} ${theme.fg("accent", to)}` : subject && theme.fg("accent", subject),
  ];
  return dotted([
    heading.filter(Boolean).join(" "),
    args.urgency === "interrupt" && theme.fg("error", args.urgency),
    args.urgency === "quiet" && theme.fg("muted", args.urgency),
    typeof args.timeout === "number" && args.timeout > 0 && theme.fg("muted", `up to ${args.timeout} s`),
  ]);
}

/** A path is never folded or cut, because it says which file leaves this session. */
function pathLines(attachment: unknown, { theme, width }: Fold): string[] {
  if (!isObject(attachment) || typeof attachment.path !== "string" || attachment.path.trim() === "") return [];
  return plain(`+ ${attachment.path.replaceAll("\n", "\\n")}`, width).map((line) => theme.fg("accent", line));
}

function isInline(value: Partial<Attachment> | null): value is Attachment {
  const { type, name, content, language } = value ?? {};
  const isPadding = content === "" && Boolean((value as Arguments).path);
  return !isPadding && [type, name, content, language ?? ""].every((field) => typeof field === "string");
}

function mailLines(mail: Incoming[], fold: Fold): string[] {
  const { theme, expanded } = fold;
  const shown = expanded ? mail : mail.slice(0, MESSAGES);
  const share = mail.length > 1 ? { ...fold, characters: Math.max(2000, Math.floor(MAX_SHOWN / mail.length)) } : fold;
  const lines = shown.flatMap((incoming) => [
    `${incoming.message.kind === "answer" ? theme.fg("success", "✓ ") : ""}${mailHeading(incoming, theme)}`,
    ...bodyLines(incoming, share),
  ]);
  const more = mail.length - shown.length;
  return more > 0 ? [...lines, expandHint(theme, counted(more, "more message"))] : lines;
}

/** The usual outcomes in a few words. Undefined for any other, which is shown as the model read it. */
function statusLines(details: Details, isError: boolean, urgency: Urgency | undefined): StatusLine[] | undefined {
  const { ask, asks, answer, outcomes, delivery } = details;
  if (ask) return waitingLines(asks ?? [ask]);
  if (details.cancellation || details.openedProjectPane) return undefined;
  if (outcomes) return isError ? undefined : groupLines(outcomes, details.answeredCount, urgency);
  const compaction = answer?.peerCompaction ?? details.peerCompaction;
  const notice: StatusLine[] = compaction ? [["warning", compactionText(compaction)]] : [];
  const ending = endingOf(details);
  if (ending) return [ending, ...notice];
  if (isError) return undefined;
  if (answer) return notice;
  const later = details.nonBlocking && "the answer will come as a message";
  if (isToPerson(details) && (delivery === "delivered" || delivery === "queued"))
    return [["success", dotted(["✓ left for you (alt+m)", later])]];
  if (delivery === "delivered")
    return [["success", dotted(["✓ delivered", effectText(details, urgency), later])], ...notice];
  const party = details.recipient?.role === "mailbox" ? "script" : "session";
  if (delivery === "queued")
    return [["warning", dotted([`○ queued: the ${party} ${queuedText(details)}`, later])], ...notice];
  return undefined;
}

function waitingLines(asks: OpenAsk[]): StatusLine[] {
  return asks.map((ask): StatusLine => {
    if (isToPerson(ask)) return ["warning", "… waiting for your answer (alt+m)"];
    const from = asks.length > 1 ? recipientName(ask) : "an answer";
    return [
      isStalled(ask) || ask.state === "queued" ? "warning" : "muted",
      `… waiting for ${from}: ${questionState(ask)}`,
    ];
  });
}

/** How a wait ended without an answer. */
function endingOf({ waitEnd, deliveryState: state, cause, messageId }: Exchange): [ThemeColor, string] | undefined {
  switch (waitEnd) {
    case "idle":
    case "gone":
      return ["success", `✓ it is ${waitEnd}`];
    case "stalled":
    case "away":
      return ["warning", `✗ no answer: ${questionState({ state, cause })}`];
    case "timeout":
      return ["warning", messageId ? `✗ no answer in time: ${questionState({ state, cause })}` : "✗ not idle in time"];
    case "yielded":
      return ["muted", `○ the wait gave way${messageId ? "; the question stays open" : ""}`];
    default:
      return undefined;
  }
}

function groupLines(
  outcomes: NonNullable<Details["outcomes"]>,
  answered: number | undefined,
  urgency: Urgency | undefined,
): StatusLine[] {
  if (answered === undefined) return receiptLines(outcomes, urgency);
  const missing = outcomes
    .filter(({ replyMessageId }) => !replyMessageId)
    .flatMap((outcome): StatusLine[] => {
      if (!outcome.waitEnd) return receiptLines([outcome]);
      const [colour, text] = endingOf(outcome) ?? [
        "warning",
        `✗ no answer (${outcome.waitEnd.replace("ring", "deadlock")})`,
      ];
      return [[colour, `${recipientName(outcome)} ${text}`]];
    });
  return [...missing, ["muted", `${answered} of ${outcomes.length} answered`]];
}
