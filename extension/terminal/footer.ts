import type { Conversation } from "../../conversation/conversation.ts";
import { Alarm } from "../../lib/clock.ts";
import { counted, dotted, nameOf } from "../../ui/lines.ts";
import { hasTerminal } from "../compat/releases.ts";
import type { ParleySession } from "../session.ts";

/** What mends itself within this time is never marked in the footer. */
const FOOTER_DELAY_MS = 500;

export function keepFooter(session: ParleySession): void {
  const { ctx, conversation, signal } = session;
  if (!hasTerminal(ctx)) return;
  let shown: string | undefined;
  let hasConnected = false;
  const update = (): void => {
    const text = footerText(conversation, hasConnected);
    if (text === shown) return;
    const { theme } = ctx.ui;
    ctx.ui.setStatus("parley", text && `${theme.fg("warning", "●")} ${theme.fg("muted", text)}`);
    shown = text;
  };
  const soon = new Alarm(conversation.clock, () => session.guard(update));
  session.onChange.listen(() => {
    hasConnected ||= conversation.client.connected;
    if (!signal.aborted) soon.set(FOOTER_DELAY_MS);
  });
  signal.addEventListener("abort", () => soon.clear());
  update();
}

/** Undefined while nothing needs the person. */
export function footerText(conversation: Conversation, hasConnected: boolean): string | undefined {
  const { client, config, pending, inbox, loopGuard } = conversation;
  const held = inbox.waiting.filter(({ local }) => !local).length;
  const [resting, ...alsoResting] = loopGuard.paused.values();
  const faults = dotted([
    !client.connected && (hasConnected || client.refusal !== undefined) && "not connected",
    config.problems.length > 0 && "config problem",
    client.brokerProblems.length > 0 && "storage problem",
  ]);
  const text = dotted([
    faults && `${faults} (/parley doctor)`,
    pending.length > 0 && `${counted(pending.length, "open question")} (alt+m)`,
    held > 0 && `${counted(held, "message")} held`,
    resting &&
      `not waking for ${alsoResting.length > 0 ? counted(alsoResting.length + 1, "session") : nameOf(resting)}`,
  ]);
  return text === "" ? undefined : `parley: ${text}`;
}
