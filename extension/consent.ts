import { quoteName } from "../broker/protocol/names.ts";
import type { Intent } from "../conversation/intent.ts";
import { quoted } from "../conversation/text/peer-text.ts";
import { cut, oneLine } from "../lib/text.ts";
import { ParleyError } from "../types.ts";
import type { ParleySession } from "./session.ts";

const MAX_RECIPIENTS_SHOWN = 32;
const MAX_CHARACTERS_SHOWN = 1000;
const MAX_LINES_SHOWN = 12;

/** Asks the person to approve a message. With no UI it refuses. `title` says who wants to send it. */
export function askConsent(
  session: ParleySession,
  { text, attachments = [], signal }: Pick<Intent, "text" | "attachments" | "signal">,
  title = "Send this parley message?",
): NonNullable<Intent["consent"]> {
  return async ({ recipients, launchIn }) => {
    const { ctx } = session;
    if (!ctx.hasUI)
      throw new ParleyError("E_CONFIRMATION_UNAVAILABLE", "confirmSend is on, and this session has nobody to confirm.");
    const named = recipients
      .slice(0, MAX_RECIPIENTS_SHOWN)
      .map((recipient) => `${quoteName(recipient)} (${oneLine(recipient.shortId ?? recipient.id)})`);
    if (recipients.length > named.length) named.push(`${recipients.length - named.length} more`);
    const start = cut(text, MAX_CHARACTERS_SHOWN).split("\n", MAX_LINES_SHOWN).join("\n");
    const lines = [
      launchIn === undefined ? `To ${named.join(", ")}` : `To a new Pi, which will be started in ${oneLine(launchIn)}`,
      quoted(start),
      start.length < text.length && `…and ${text.length - start.length} more characters`,
      attachments.length > 0 &&
        `Attached: ${oneLine(attachments.map(({ name }) => name).join(", "), MAX_CHARACTERS_SHOWN)}`,
    ];
    const stop = AbortSignal.any(signal ? [signal, session.signal] : [session.signal]);
    return session.inTurn(
      async () => !stop.aborted && ctx.ui.confirm(title, lines.filter(Boolean).join("\n"), { signal: stop }),
    );
  };
}
