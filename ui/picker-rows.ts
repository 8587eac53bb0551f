/** Draws one item of the picker. */
import type { Theme, ThemeColor } from "@mariozechner/pi-coding-agent";
import { PERSON } from "../broker/protocol/names.ts";
import type { OpenQuestion } from "../broker/protocol/types.ts";
import { questionState } from "../conversation/text/question-state.ts";
import { duration } from "../lib/text.ts";
import { partyText } from "../log/text.ts";
import type { Party } from "../types.ts";
import { spread } from "./frame.ts";
import { counted, dotted, fill, label, widthOf } from "./lines.ts";
import { directoryOf, factsOf, someOf } from "./peer.ts";
import type { Item, RosterView } from "./picker-items.ts";

/** From this width the two lines under a row's heading share one. */
const WIDE = 88;
const INDENT = "    ";

export interface RowContext {
  theme: Theme;
  view: RosterView;
  now: number;
  width: number;
  isSelected: boolean;
  /** It is one of several recipients. */
  isMarked: boolean;
}

interface Row {
  heading: string;
  status: [ThemeColor, string];
  /** Muted, and cut to `room` columns where it can choose what to leave out. */
  facts(room: number): string;
  text: string;
}

export function rowLines(item: Item, context: RowContext): string[] {
  const { theme, width, isSelected, isMarked } = context;
  const { heading, status, facts, text } = rowOf(item, context);
  const inner = width - INDENT.length;
  const sharesLine = text !== "" && width >= WIDE;
  const shownFacts = facts(sharesLine ? Math.max(inner >> 1, inner - widthOf(text) - 2) : inner);
  const below = [shownFacts && theme.fg("muted", shownFacts), text].filter(Boolean);
  const marked = isMarked ? `${theme.fg("success", "✓")} ${heading}` : heading;
  const lines = [
    `${isSelected ? theme.fg("accent", "→") : " "} ${spread(marked, theme.fg(...status), width - 2)}`,
    ...(sharesLine ? [below.join("  ")] : below).map((line) => INDENT + line),
  ];
  return isSelected ? lines.map((line) => theme.bg("selectedBg", fill(line, width))) : lines;
}

function rowOf(item: Item, { theme, view, now, isSelected }: RowContext): Row {
  const { peer } = item;
  const strong = (name: string): string => (isSelected ? theme.fg("accent", theme.bold(name)) : theme.bold(name));
  const named = (party: Party): string => strong(partyText(party));
  const age = (since: number): string => duration(now - since);
  switch (item.type) {
    case "session":
      return {
        heading: `${strong(label(peer.name ?? peer.id))} ${theme.fg("dim", label(peer.shortId ?? peer.id))}`,
        status: activityOf(item, view),
        facts: (room) => factsOf(peer, room),
        text: label(peer.description ?? ""),
      };
    case "mail": {
      const { kind, from, at, preview } = item.mail;
      return {
        heading: `${named(from)} ${kind === "ask" ? "asks you" : "left you a note"}`,
        status: [kind === "ask" ? "warning" : "muted", age(at)],
        facts: () => "",
        text: label(preview),
      };
    }
    case "stalled":
    case "question": {
      const { question } = item;
      const isStalled = item.type === "stalled";
      return {
        heading: `${named(question.from)} asked ${named(question.to)}`,
        status: [
          isStalled ? "warning" : "muted",
          dotted([isStalled ? "stalled" : blocking(question), age(question.askedAt)]),
        ],
        facts: () => label(questionState(question)),
        text: label(question.preview ?? ""),
      };
    }
    case "paused":
      return {
        heading: `${named(peer)} is not waking for ${someOf(item.peers)}`,
        status: ["warning", "paused"],
        facts: () => "They looped with no work. Write to it to resume.",
        text: "",
      };
    case "dialog":
      return {
        heading: `${named(peer)} has a dialog open`,
        status: ["warning", age(item.since)],
        facts: () =>
          dotted(["Answer in its terminal", peer.tmuxPane && `tmux ${label(peer.tmuxPane)}`, directoryOf(peer)]),
        text: "",
      };
  }
}

function blocking(question: OpenQuestion): string | false {
  return question.blocking && "blocking";
}

function activityOf({ peer, owed }: Item & { type: "session" }, view: RosterView): [ThemeColor, string] {
  const { selfId, sessions } = view;
  const { waitingOn = [], waitingFor } = peer;
  const status = label(peer.status ?? "");
  const questions = counted(owed, "question");
  if (waitingOn.some(({ id }) => id === selfId)) return ["warning", dotted(["waiting on you", owed > 1 && questions])];
  if (owed > 0) return ["warning", dotted([`${questions} for you`, status])];
  if (waitingOn.some(({ id }) => id === PERSON)) return ["warning", "waiting for your answer"];
  if (waitingOn.length > 0)
    return ["accent", `waiting on ${someOf(waitingOn.map(({ id, name }) => sessions?.get(id)?.name ?? name ?? id))}`];
  if (waitingFor) return [waitingFor === "person" ? "warning" : "accent", `waiting for a ${label(waitingFor)}`];
  if (sessions?.get(selfId)?.waitingOn?.some(({ id }) => id === peer.id))
    return ["accent", dotted(["you wait on it", status])];
  return [status.startsWith("idle") ? "muted" : "success", status];
}
