/** What the picker lists, and in which order. */
import { nameKey, PERSON } from "../broker/protocol/names.ts";
import type { Attention, OpenQuestion } from "../broker/protocol/types.ts";
import { remoteLabel } from "../conversation/text/overview-text.ts";
import type { Incoming, Party, SessionInfo } from "../types.ts";
import { directoryOf, type Peer } from "./peer.ts";

export interface RosterView {
  selfId: string;
  /** Undefined until the broker has answered. */
  sessions: ReadonlyMap<string, SessionInfo> | undefined;
  /** The questions that this session has not answered. */
  questions: Incoming[];
  attention?: Attention;
  /** Every open question that this session may see. */
  openQuestions?: OpenQuestion[];
  /** Why the list is missing, or may be out of date. */
  problem?: string;
}

/** `key` stays the same while the item is listed. `peer` is whom the person would write to about it. */
export type Item = { key: string; peer: Peer } & (
  | { type: "mail"; mail: Attention["mail"][number] }
  | { type: "stalled" | "question"; question: OpenQuestion }
  | { type: "paused"; peers: string[] }
  | { type: "dialog"; since: number }
  /** `owed` counts its questions that this session has not answered. */
  | { type: "session"; owed: number }
);

export const SECTIONS = ["Needs you", "Sessions", "Open questions"] as const;

export function sectionOf({ type }: Item): number {
  return type === "session" ? 1 : type === "question" ? 2 : 0;
}

export function itemsOf(view: RosterView): Item[] {
  const { selfId, sessions, attention, openQuestions = [] } = view;
  const { mail = [], stalled = [], paused = [], dialogs = [] } = attention ?? {};
  const known = (party: Party): Peer => sessions?.get(party.id) ?? party;
  const questionItem = (type: "stalled" | "question", question: OpenQuestion): Item => {
    const { messageId, from, to } = question;
    return { type, key: `question ${messageId}`, peer: known(to.id === selfId ? from : to), question };
  };
  const listed = new Set(stalled.map(({ messageId }) => messageId));
  return [
    ...mail
      .toSorted((a, b) => Number(b.kind === "ask") - Number(a.kind === "ask"))
      .map((one): Item => ({ type: "mail", key: `mail ${one.messageId}`, peer: known(one.from), mail: one })),
    ...stalled.map((question) => questionItem("stalled", question)),
    ...paused.map(({ session, peers }): Item => {
      return { type: "paused", key: `paused ${session.id}`, peer: known(session), peers };
    }),
    ...dialogs.map(({ session, since }): Item => {
      return { type: "dialog", key: `dialog ${session.id}`, peer: known(session), since };
    }),
    ...sessionItems(view),
    ...openQuestions
      .filter(({ messageId, to }) => !listed.has(messageId) && to.id !== PERSON)
      .sort((a, b) => a.askedAt - b.askedAt)
      .map((question) => questionItem("question", question)),
  ];
}

/** Those with a question for this session, then its directory, its repository, this machine, and the rest. */
function sessionItems({ selfId, sessions, questions }: RosterView): Item[] {
  const self = sessions?.get(selfId);
  const items = new Map<string, Item & { type: "session" }>();
  const add = (peer: Peer, owed: number): unknown =>
    items.set(peer.id, { type: "session", key: `session ${peer.id}`, peer, owed });
  for (const peer of sessions?.values() ?? []) if (peer.id !== selfId) add(peer, 0);
  for (const { from } of questions) add(items.get(from.id)?.peer ?? from, (items.get(from.id)?.owed ?? 0) + 1);

  const rank = ({ peer, owed }: Item & { type: "session" }): number => {
    if (owed > 0) return 0;
    if (peer.federation) return 4;
    return peer.cwd === self?.cwd ? 1 : peer.repo !== undefined && peer.repo === self?.repo ? 2 : 3;
  };
  const { compare } = new Intl.Collator("en", { numeric: true });
  return [...items.values()]
    .map((item) => ({ item, rank: rank(item), name: item.peer.name ?? item.peer.id }))
    .sort((a, b) => a.rank - b.rank || compare(a.name, b.name) || compare(a.item.key, b.item.key))
    .map(({ item }) => item);
}

export interface SearchText {
  name: string;
  all: string;
}

/** What the filter looks in, folded as names are. */
export function searchText(item: Item): SearchText {
  const { id, name = id, shortId = id, description, model, status, federation, branch, agent } = item.peer;
  const fields: (string | undefined)[] = [name];
  if (item.type === "session") {
    fields.push(shortId, directoryOf(item.peer), description, model, status, branch, agent);
    fields.push(federation && remoteLabel(federation));
  } else if (item.type === "mail") fields.push(item.mail.preview);
  else if ("question" in item) fields.push(item.question.from.name, item.question.to.name, item.question.preview);
  return { name: nameKey(name), all: nameKey(fields.join(" ")) };
}
