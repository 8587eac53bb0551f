import type { ExtensionUIContext } from "@mariozechner/pi-coding-agent";
import { isStalled } from "../../broker/protocol/question-status.ts";
import type { Attention } from "../../broker/protocol/types.ts";
import type { OpenAsk } from "../../conversation/asks.ts";
import type { Conversation } from "../../conversation/conversation.ts";
import { questionState } from "../../conversation/text/question-state.ts";
import { Alarm } from "../../lib/clock.ts";
import { duration } from "../../lib/text.ts";
import { partyText } from "../../log/text.ts";
import { counted, dotted, label } from "../../ui/lines.ts";
import { isToPerson, recipientName } from "../../ui/receipts.ts";
import { countOf, type PersonQueue } from "./person-queue.ts";

/** Changes are shown after this delay, so that what passes at once never flickers in the footer. */
const DELAY_MS = 500;
/** Ages are shown from one minute on, and looked at this often. */
const AGE_MS = 10_000;
const MAX_ASKS = 2;

export type FooterSource = Pick<
  Conversation,
  "client" | "config" | "pending" | "inbox" | "asks" | "loopGuard" | "clock"
>;

/** Keeps parley's line in Pi's footer up to date, until the conversation closes. */
export function keepFooter(
  conversation: FooterSource & Pick<Conversation, "onChange" | "guard" | "signal">,
  queue: Pick<PersonQueue, "current" | "onChange">,
  ui: Pick<ExtensionUIContext, "theme" | "setStatus">,
): void {
  const { client, clock, signal } = conversation;
  let shown: string | undefined;
  let hasConnected = false;
  const update = (): void => {
    const text = footerText(conversation, hasConnected, queue.current);
    if (text) ageing.set(AGE_MS);
    if (text === shown) return;
    const tone = countOf(queue.current) > 0 ? "warning" : "muted";
    ui.setStatus("parley", text && `${ui.theme.fg("warning", "●")} ${ui.theme.fg(tone, text)}`);
    shown = text;
  };
  const soon = new Alarm(clock, () => conversation.guard(update));
  const ageing = new Alarm(clock, () => conversation.guard(update));
  const changed = (): void => {
    hasConnected ||= client.connected;
    if (!signal.aborted) soon.set(DELAY_MS);
  };
  conversation.onChange.listen(changed);
  queue.onChange.listen(changed);
  signal.addEventListener("abort", () => {
    soon.clear();
    ageing.clear();
  });
  update();
}

/** Undefined while there is nothing to say. Pi cuts the line at its end, so the most pressing part is first. */
export function footerText(source: FooterSource, hasConnected: boolean, attention?: Attention): string | undefined {
  const { client, config, pending, inbox, asks, loopGuard, clock } = source;
  const age = (since: number): string => (clock.now() - since < 60_000 ? "" : `, ${duration(clock.now() - since)}`);
  const faults = dotted([
    !client.connected && (hasConnected || client.refusal !== undefined) && "not connected",
    config.problems.length > 0 && "config problem",
    client.brokerProblems.length > 0 && "storage problem",
  ]);
  const needed = attention ? countOf(attention) : 0;
  const [oldest] = pending;
  const stall = attention?.stalled.find(({ to }) => to.id === client.id);
  const owed = oldest && `${counted(pending.length, "open question")}${age(oldest.message.timestamp)}`;
  const asked = asks.open
    .filter(({ delivery }) => delivery)
    .sort((a, b) => Number(isStalled(b)) - Number(isStalled(a)));
  const askText = (ask: OpenAsk): string =>
    isToPerson(ask)
      ? `asked you${age(ask.sentAt)}`
      : `asked ${recipientName(ask)}${age(ask.sentAt)}: ${label(questionState(ask))}`;
  const held = inbox.waiting.filter(({ local }) => !local).length;
  const [paused, ...alsoPaused] = loopGuard.paused.values();
  const text = dotted([
    faults && `${faults} (/parley doctor)`,
    needed > 0 && `${needed} ${needed === 1 ? "needs" : "need"} you (alt+m)`,
    owed && `${owed}${stall ? `: ${label(questionState(stall))}` : ""}${needed > 0 ? "" : " (alt+m)"}`,
    ...asked.slice(0, MAX_ASKS).map(askText),
    asked.length > MAX_ASKS && `${asked.length - MAX_ASKS} more asked`,
    held > 0 && `${counted(held, "message")} held`,
    paused && `not waking for ${alsoPaused.length > 0 ? counted(alsoPaused.length + 1, "session") : partyText(paused)}`,
  ]);
  return text === "" ? undefined : `parley: ${text}`;
}
