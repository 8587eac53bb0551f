import { quoteName } from "../broker/protocol/names.ts";
import { cut, oneLine } from "../lib/text.ts";
import { ParleyError } from "../types.ts";
import type { Host } from "./host.ts";
import type { Intent } from "./intent.ts";
import { quoted } from "./text/peer-text.ts";

const MAX_RECIPIENTS_SHOWN = 32;
const MAX_CHARACTERS_SHOWN = 1000;
const MAX_LINES_SHOWN = 12;

export interface ConsentRequest {
  text: string;
  /** The path of each attached file, or else its name. */
  attached?: string[];
  /** Says who wants to send it. */
  title?: string;
  signal: AbortSignal;
}

/** Asks the person to approve a message. With nobody to ask, it refuses. */
export function askConsent(host: Pick<Host, "confirm">, request: ConsentRequest): NonNullable<Intent["consent"]> {
  const { text, attached = [], title = "Send this parley message?", signal } = request;
  return async ({ recipients, launchIn }) => {
    if (!host.confirm)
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
      attached.length > 0 && `Attached: ${oneLine(attached.join(", "))}`,
    ];
    return host.confirm(title, lines.filter(Boolean).join("\n"), signal);
  };
}
