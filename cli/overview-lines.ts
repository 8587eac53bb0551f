/** The roster and the open questions, as a person reads them. Every field is a session's own word, so each is kept to its line. */

import { isStalled } from "../broker/protocol/question-status.ts";
import type { Attention, OpenQuestion, OverviewRow } from "../broker/protocol/types.ts";
import { quoted } from "../conversation/text/peer-text.ts";
import { questionState } from "../conversation/text/question-state.ts";
import { duration, oneLine } from "../lib/text.ts";
import { partyText } from "../log/text.ts";
import { table, width, wrap } from "./table.ts";

const MAX_STATUS = 40;
/** The broker cuts a first line to this length. */
const MAX_PREVIEW = 80;

/** Everything that `watch` shows. */
export interface Overview {
  rows: OverviewRow[];
  questions: OpenQuestion[];
  attention: Attention;
}

/** `columns` is the terminal's width, if there is one. */
export interface Screen {
  now: number;
  columns?: number;
}

/** A column that would be empty is left out. In a narrow terminal, each session takes two lines or more. */
export function sessionLines(rows: OverviewRow[], { columns }: Screen): string[] {
  const fields: Record<string, (row: OverviewRow) => string | undefined> = {
    NAME: ({ name, id }) => name ?? id,
    ID: ({ shortId, id }) => shortId ?? id,
    STATUS: statusOf,
    AGENT: ({ agent }) => agent,
    DIRECTORY: ({ federation, cwd }) => (federation ? `${federation.originLabel ?? "remote"}:${cwd}` : cwd),
    BRANCH: ({ branch }) => branch,
    FOCUS: ({ description }) => description,
  };
  const used = Object.entries(fields).filter(([, cell]) => rows.some(cell));
  const cells = rows.map((row) => used.map(([, cell]) => oneLine(cell(row) ?? "", 200)));
  const lines = table([used.map(([heading]) => heading), ...cells]);
  if (!columns || lines.every((line) => width(line) <= columns)) return lines;
  return cells.flatMap((row) => {
    const details = row.slice(3).filter(Boolean).join(" · ");
    return [row.slice(0, 3).join("  "), `  ${details}`].flatMap((line) => wrap(line, columns, "  "));
  });
}

/** What needs the person comes first, and then what is stuck, so that a short window still shows it. */
export function watchLines(overview: Overview, screen: Screen): string[] {
  const section = (headings: string[], cells: string[][], otherwise: string): string[] =>
    cells.length > 0 ? table([headings, ...cells], screen.columns) : [otherwise];
  const sessions = overview.rows.filter(({ role }) => role === "session" || role === "mailbox");
  return [
    ...needsYouLines(overview.attention, screen),
    ...section(["WAITING", "ON", "FOR", "STATE"], waitCells(overview, screen.now), "Nobody is waiting."),
    "",
    ...section(["MAIL FOR", "COUNT", "OLDEST", "WHICH IS"], queueCells(sessions, screen.now), "No mail is queued."),
    "",
    ...(sessions.length > 0 ? sessionLines(sessions, screen) : ["No session is connected."]),
  ];
}

export function pendingLines(questions: OpenQuestion[], { now, columns }: Screen): string[] {
  return questions.flatMap((question) => {
    const { from, to, askedAt, messageId, preview } = question;
    const heading = `${partyText(from)} → ${partyText(to)}  ${duration(now - askedAt)} ago  ${oneLine(messageId)}`;
    return [
      ...wrap(heading, columns, "  "),
      ...wrap(`  ${stateOf(question)}`, columns, "  "),
      ...(preview
        ? wrap(`  ${quoted(oneLine(preview))}${preview.length < MAX_PREVIEW ? "" : "…"}`, columns, "  > ")
        : []),
    ];
  });
}

function needsYouLines({ mail, stalled, paused, dialogs }: Attention, { now, columns }: Screen): string[] {
  const cells = [
    ...mail.map(({ from, kind, at }) => [
      partyText(from),
      duration(now - at),
      `${kind === "ask" ? "asks you a question" : "left you a note"}: run pi-parley answer`,
    ]),
    ...dialogs.map(({ session, since }) => [partyText(session), duration(now - since), "has a dialog open"]),
    ...stalled.map((question) => [
      partyText(question.to),
      duration(now - question.askedAt),
      `has not answered ${partyText(question.from)}: ${questionState(question)}`,
    ]),
    ...paused.map(({ session, peers }) => [
      partyText(session),
      "",
      `is paused in a loop with ${oneLine(peers.join(", "), 200)}: type anything there to resume`,
    ]),
  ];
  return cells.length > 0 ? [...table([["NEEDS YOU", "FOR", "BECAUSE IT"], ...cells], columns), ""] : [];
}

/** Each open question, and each wait for a session to be idle. The oldest come first. */
function waitCells({ rows, questions }: Overview, now: number): string[][] {
  const byId = new Map(rows.map((row) => [row.id, row]));
  const withStatus = (state: string, id: string): string => {
    const row = byId.get(id);
    return row ? `${state}; ${statusOf(row)}` : state;
  };
  const asks = questions.map((question) => {
    const { from, to, askedAt: since } = question;
    const isExplained = isStalled(question) || question.waitingFor !== undefined;
    return { from, to, since, state: isExplained ? stateOf(question) : withStatus(stateOf(question), to.id) };
  });
  const blocked = new Set(questions.filter(({ blocking }) => blocking).map(({ from, to }) => `${from.id} ${to.id}`));
  const watches = rows.flatMap((from) =>
    (from.waitingOn ?? [])
      .filter((to) => !blocked.has(`${from.id} ${to.id}`))
      .map((to) => ({ from, to, since: to.since, state: withStatus("until it is idle", to.id) })),
  );
  return [...asks, ...watches]
    .sort((a, b) => a.since - b.since)
    .map(({ from, to, since, state }) => [partyText(from), partyText(to), duration(now - since), state]);
}

function queueCells(rows: OverviewRow[], now: number): string[][] {
  return rows
    .flatMap((row) => (row.mail ? { row, ...row.mail } : []))
    .sort((a, b) => a.oldestAt - b.oldestAt)
    .map(({ row, count, oldestAt }) => [partyText(row), `${count}`, duration(now - oldestAt), statusOf(row)]);
}

function stateOf(question: OpenQuestion): string {
  const state = question.to.role === "person" ? "waiting for you" : questionState(question);
  return question.blocking ? state : `${state} (not blocking)`;
}

function statusOf({ role, online, status, waitingFor, wakeable }: OverviewRow): string {
  if (role === "mailbox") return online ? "mailbox, in use" : "mailbox";
  if (!online) return "offline";
  if (waitingFor) return waitingFor === "person" ? "waiting for a person" : "waiting on a subagent";
  return oneLine(status ?? "online", MAX_STATUS) + (wakeable === false ? ", cannot be woken" : "");
}
