import { quoteName } from "../broker/protocol/names.ts";
import type { Clock } from "../lib/clock.ts";
import type { Incoming } from "../types.ts";
import type { Asks } from "./asks.ts";
import type { Host } from "./host.ts";
import type { Acknowledger, Held, Inbox } from "./inbox.ts";
import type { LoopGuard } from "./loop-guard.ts";
import type { WakePolicy } from "./wake-policy.ts";

/** Mail that the terminal's previous session left unread, by ID. */
export type PassedOn = Map<string, Pick<Held, "incoming" | "wakesLeft">>;

export interface ReceptionParts {
  clock: Clock;
  client: Acknowledger;
  host: Pick<Host, "state" | "interrupt" | "notify">;
  inbox: Pick<Inbox, "receive" | "get" | "hush" | "onArrival">;
  asks: Pick<Asks, "claim">;
  policy: Pick<WakePolicy, "refusal" | "interrupts">;
  loopGuard: Pick<LoopGuard, "paused">;
  passedOn: PassedOn;
}

/** Acknowledges mail from the broker, and gives it to the call that waits for it or else to the presenter. */
export function receive(parts: ReceptionParts, incoming: Incoming): void {
  const { clock, client, host, inbox, asks, policy, passedOn } = parts;
  const { id } = incoming.message;
  const { cannotWake, lastResponse } = host.state();
  const refusal = policy.refusal(incoming) ?? cannotWake;
  const interrupts = !refusal && host.interrupt !== undefined && policy.interrupts(incoming, clock.now());
  const notWaking = refusal === "loop_paused" ? "resting" : "quiet";
  client.acknowledge(interrupts ? "interrupted" : refusal ? notWaking : "received", id);

  const earlier = passedOn.get(id);
  passedOn.delete(id);
  // The broker knows only that the previous session was offered this. Here it is known to be unread.
  if (earlier) incoming.possibleRepeat = earlier.incoming.possibleRepeat;
  const isNew = inbox.receive(incoming);
  const held = inbox.get(id);
  if (!held) return;
  // Mail that the person stopped with Esc stays quiet after a restart or a change of session too.
  if (earlier?.wakesLeft === 0 || (held.stage === "stored" && lastResponse?.end === "aborted")) inbox.hush([held]);
  else if (isNew) held.interrupts = interrupts;
  if (!isNew || asks.claim(incoming)) return;
  if (refusal === "loop_paused") reportPause(parts, incoming);
  inbox.onArrival.emit(incoming);
}

function reportPause({ host, loopGuard }: ReceptionParts, { from, message }: Incoming): void {
  if (loopGuard.paused.has(from.id)) return;
  loopGuard.paused.set(from.id, from);
  const what = message.kind === "ask" ? "questions" : "notes";
  host.notify?.(
    `Messages from ${quoteName(from)} have gone round with no work in between, so its ${what} no longer start a turn. They are still shown. Type anything to resume.`,
    "info",
  );
}
