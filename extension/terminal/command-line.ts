/** What the argument of `/parley` means, and how it completes. */
import type { AutocompleteItem } from "@mariozechner/pi-tui";
import { LIMITS } from "../../broker/protocol/limits.ts";
import { nameKey, PERSON, quoteName } from "../../broker/protocol/names.ts";
import type { Resolution } from "../../broker/protocol/types.ts";
import { ParleyError, type SessionInfo } from "../../types.ts";
import { dotted, label } from "../../ui/lines.ts";
import { directoryOf, type Peer } from "../../ui/peer.ts";

const MAX_COMPLETIONS = 50;

export const SUBCOMMANDS = {
  log: "Show who said what to whom",
  status: "Show this session's connection and open questions",
  doctor: "Check parley's config, install and broker",
  help: "List the commands and keys",
};

export type Command =
  | { action: "pick" }
  | { action: keyof typeof SUBCOMMANDS; rest: string }
  /** With no text, the composer opens. */
  | { action: "write"; peer: Peer; text: string };

/** A name can have spaces, so the broker is asked about each way to split the argument into a name and a text. */
export async function parseCommand(
  argument: string,
  resolve: (names: string[]) => Promise<Resolution[]>,
): Promise<Command> {
  const typed = argument.trim();
  if (typed === "") return { action: "pick" };
  const splits = splitsOf(typed);
  const word = nameKey(typed.split(/\s/, 1)[0] ?? "");
  const subcommand = Object.hasOwn(SUBCOMMANDS, word)
    ? ({ action: word, rest: splits[0]?.text ?? "" } as Command & { rest: string })
    : undefined;
  if (subcommand?.rest === "") return subcommand;

  // The word alone means the subcommand, but a longer name may start with it.
  const candidates = subcommand ? splits.slice(1) : splits;
  const resolutions = await resolve(candidates.map(({ name }) => name)).catch((error) => {
    if (subcommand?.action !== "log") throw error;
    return [];
  });
  const readings = candidates.flatMap((split, index) => {
    const found = resolutions[index];
    return !found || ("code" in found && found.code === "E_TARGET_NOT_FOUND") ? [] : [{ ...split, found }];
  });
  const reading = readings.find(({ text }) => text === "") ?? (readings.length === 1 ? readings[0] : undefined);
  if (reading) return { action: "write", peer: peerOf(reading.found), text: reading.text };
  if (readings.length > 1) {
    const names = readings.map(({ name }) => quoteName({ id: name })).join(" or ");
    throw new ParleyError(
      "E_AMBIGUOUS_TARGET",
      `Nothing was sent: that could be for ${names}. Put the name in quotes.`,
    );
  }
  if (subcommand?.action === "log") return subcommand;
  if (subcommand) {
    const reason = `/parley ${word} takes nothing more. For a session with that name, put it in quotes: /parley "${word}".`;
    throw new ParleyError("E_INVALID_REQUEST", reason);
  }
  return { action: "write", peer: peerOf(resolutions[0]), text: "" };
}

function splitsOf(typed: string): { name: string; text: string }[] {
  const [, , quotedName, afterQuote = ""] = /^(["'])(.+?)\1(?:\s+(.*))?$/s.exec(typed) ?? [];
  if (quotedName !== undefined) return [{ name: quotedName, text: afterQuote }];
  const splits: { name: string; text: string }[] = [];
  for (const { index } of typed.matchAll(/\s+|$/g)) {
    if (splits.length > 0 && (index > LIMITS.nameLength || splits.length === LIMITS.targets)) break;
    splits.push({ name: typed.slice(0, Math.min(index, LIMITS.addressLength)), text: typed.slice(index).trimStart() });
  }
  return splits;
}

function peerOf(found: Resolution | undefined): Peer {
  if (!found) throw new ParleyError("E_PROTOCOL", "The broker did not say who that is.");
  if ("code" in found) throw new ParleyError(found.code, found.reason);
  return found.online ? found.session : { ...found.session, endpointEpoch: undefined };
}

/** A session is offered by name, or by ID where its name would mean something else. */
export function completionsFor(prefix: string, sessions: SessionInfo[], selfId: string): AutocompleteItem[] | null {
  const typed = nameKey(prefix);
  const uses = new Map([...Object.keys(SUBCOMMANDS), PERSON].map((word) => [word, 1]));
  const keyed = sessions.map((session) => ({ session, key: nameKey(session.name ?? session.id) }));
  for (const { key } of keyed) uses.set(key, (uses.get(key) ?? 0) + 1);
  const items = keyed
    .filter(({ session, key }) => session.id !== selfId && (key.includes(typed) || session.id.startsWith(typed)))
    .sort((a, b) => Number(b.key.startsWith(typed)) - Number(a.key.startsWith(typed)) || (a.key < b.key ? -1 : 1))
    .slice(0, MAX_COMPLETIONS)
    .map(({ session, key }) => {
      const name = label(session.name ?? session.id);
      const isPlain = uses.get(key) === 1 && !/^["']/.test(key);
      const id = label(session.shortId ?? session.id, 2048);
      const description = dotted([!isPlain && id, directoryOf(session), label(session.description ?? "")]);
      return { value: isPlain ? name : id, label: name, description };
    });
  for (const [word, description] of Object.entries(SUBCOMMANDS))
    if (word.startsWith(typed)) items.push({ value: word, label: word, description });
  // While Pi shows a list, Enter picks from it and does not run the command.
  return items.length === 0 || items.some(({ value }) => nameKey(value) === typed) ? null : items;
}
