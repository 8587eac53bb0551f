import type { Theme, ThemeColor } from "@mariozechner/pi-coding-agent";
import type { Component } from "@mariozechner/pi-tui";
import { isFromPerson, partyText, remarksOn } from "../log/text.ts";
import { readTypedRecord } from "../log/typed-record.ts";
import type { Attachment, Incoming, MessageKind } from "../types.ts";
import {
  clip,
  compactionText,
  counted,
  dotted,
  expandHint,
  type Fold,
  fill,
  folded,
  label,
  MAX_SHOWN,
  markdown,
  plain,
  view,
} from "./lines.ts";

/** How many of each are shown while collapsed. */
const BODY_LINES = 8;
const MESSAGES = 8;
const ATTACHMENTS = 3;

const KIND_WORDS: Record<MessageKind, string> = {
  note: "note from",
  ask: "question from",
  answer: "answer from",
  withdrawal: "withdrawn by",
  expiry: "expired message to",
  notice: "parley notice about",
};

export const KIND_COLOURS: Record<MessageKind, ThemeColor> = {
  note: "customMessageLabel",
  ask: "warning",
  answer: "success",
  withdrawal: "muted",
  expiry: "error",
  notice: "muted",
};

export interface InlineOptions {
  expanded: boolean;
  /** Whether to say how this question can be answered. Asked at every redraw. */
  invitesReply(messageId: string): boolean;
  /** The start of an earlier message, if this session still knows it. */
  previewOf(messageId: string): string | undefined;
}

/** One batch of mail in the transcript. */
export function inlineMessage(mail: Incoming[], options: InlineOptions, theme: Theme): Component {
  const asks = mail.filter(({ message }) => message.kind === "ask");
  const draw = (width: number): string[] => {
    const { expanded } = options;
    const shown = expanded || mail.length <= MESSAGES + 1 ? mail : mail.slice(0, MESSAGES);
    const texts = mail.reduce((sum, { message }) => sum + 1 + (message.content.attachments?.length ?? 0), 0);
    const fold = { theme, expanded, width: width - 2, characters: Math.max(2000, Math.floor(MAX_SHOWN / texts)) };
    const lines = shown.flatMap((incoming) => ["", ...messageLines(incoming, options, fold)]);
    if (shown !== mail) lines.push("", expandHint(theme, counted(mail.length - shown.length, "more message")));
    return [...lines, ""].map((line) => theme.bg("customMessageBg", fill(` ${clip(line, width - 2)}`, width)));
  };
  return view(draw, () => asks.reduce((open, { message }) => open + Number(options.invitesReply(message.id)), 0));
}

function messageLines(incoming: Incoming, { invitesReply, previewOf }: InlineOptions, fold: Fold): string[] {
  const { theme, width, expanded } = fold;
  const { message, peerCompaction } = incoming;
  const { kind, replyTo, supersedes, retryOf } = message;
  const typed = readTypedRecord(message);
  const aside = (text: string | false | undefined, tone: ThemeColor = "muted"): string[] =>
    text ? plain(text, width).map((line) => theme.fg(tone, line)) : [];
  const thread = (relation: string, id: string | undefined): string[] =>
    id === undefined || (typed && !previewOf(id))
      ? []
      : [theme.fg("muted", clip(`↳ ${relation} ${label(previewOf(id) ?? id)}`, width))];

  const isParleys = !typed && (kind === "notice" || kind === "expiry");
  // A notice's first line is parley's, and any others quote a message.
  const noticeLines = (): string[] => {
    const [sentence = "", ...quotation] = message.content.text.split("\n");
    const unquoted = quotation.map((line) => line.replace(/^> /, "")).join("\n");
    return [...aside(label(sentence, 1000)), ...folded(unquoted, markdown, BODY_LINES, fold)];
  };
  const body = isParleys ? noticeLines() : bodyLines(incoming, fold, typed?.text);
  return [
    typed ? typedHeading(incoming, typed, theme) : mailHeading(incoming, theme),
    ...thread(kind === "withdrawal" || kind === "expiry" ? "was:" : "re:", replyTo),
    ...thread("replaces:", supersedes),
    ...thread("retry of:", retryOf),
    ...(kind === "withdrawal" ? [] : body),
    ...aside(incoming.possibleRepeat && "An earlier session may have seen this."),
    ...aside(peerCompaction && compactionText(peerCompaction), "warning"),
    ...aside(kind === "ask" && invitesReply(message.id) && "The agent can reply, or you can with alt+m."),
    ...aside(expanded && !incoming.local && particulars(incoming), "dim"),
  ];
}

/** A message's text and attachments. */
export function bodyLines({ message: { content } }: Incoming, fold: Fold, text = content.text): string[] {
  return [...folded(text, markdown, BODY_LINES, fold), ...attachmentLines(content.attachments ?? [], fold)];
}

export function attachmentLines(attachments: Attachment[], fold: Fold): string[] {
  const { theme, width, expanded, characters = MAX_SHOWN / (attachments.length + 1) } = fold;
  const listed = expanded ? attachments : attachments.slice(0, ATTACHMENTS);
  const lines = listed.flatMap(({ type, name, language, content }) => {
    const size = counted(content.trimEnd().split("\n").length, "line");
    const facts = theme.fg("muted", dotted([label(type), language && label(language, 40), size]));
    const text = expanded ? folded(content, plain, 0, { ...fold, width: width - 2, characters }) : [];
    return [`${theme.fg("accent", `+ ${label(name)}`)} ${facts}`, ...text.map((line) => `  ${line}`)];
  });
  const more = attachments.length - listed.length;
  return more > 0 ? [...lines, expandHint(theme, counted(more, "more attachment"))] : lines;
}

/** The kind of a message, who sent it, and how. */
export function mailHeading(incoming: Incoming, theme: Theme): string {
  const { kind } = incoming.message;
  const sender = isFromPerson(incoming) ? "you" : partyText(incoming.from);
  const remarks = remarksOn(incoming).map((remark) => theme.fg(remark === "interrupt" ? "error" : "muted", remark));
  return dotted([`${theme.fg(KIND_COLOURS[kind], KIND_WORDS[kind])} ${theme.bold(sender)}`, ...remarks]);
}

/** Heads the record of what the person sent from this session. Its `from` is the first recipient. */
function typedHeading(
  { from, message }: Incoming,
  { messageIds, isTyped }: { messageIds: string[]; isTyped: boolean },
  theme: Theme,
): string {
  const action = !isTyped ? "/parley sent to" : message.replyTo ? "you answered" : "you wrote to";
  const others = messageIds.length > 1 ? ` and ${counted(messageIds.length - 1, "other")}` : "";
  return `${theme.fg("accent", action)} ${theme.bold(partyText(from))}${others}`;
}

function particulars({ from, message }: Incoming): string {
  const sent = new Date(message.timestamp);
  return dotted([`${sent.toDateString()} ${sent.toTimeString().slice(0, 5)}`, label(from.cwd), label(message.id)]);
}
