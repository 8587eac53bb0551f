import { homedir } from "node:os";
import { sep } from "node:path";
import type { ThemeColor } from "@mariozechner/pi-coding-agent";
import { fuzzyFilter, getKeybindings, Input, visibleWidth } from "@mariozechner/pi-tui";
import { nameKey } from "../broker/protocol/names.ts";
import { remoteLabel } from "../conversation/text/overview-text.ts";
import type { Incoming, Party, SessionInfo } from "../types.ts";
import { frame, hints, keyFor, type Screen, spread } from "./frame.ts";
import { clip, counted, dotted, fill, label, plain } from "./lines.ts";

const MAX_VISIBLE = 10;
/** The frame, the filter, the hints and the space around them. */
const OTHER_LINES = 8;
/** From this width a session's focus shares a line with its directory. */
const WIDE = 88;
const ALONE =
  "No other session is here.\nStart pi in another terminal, and it will appear in this list. Name it there with /alias.";

/** A session of the roster, or the sender of an open question who is not in it. */
export type Peer = Party & Partial<SessionInfo>;

export interface RosterView {
  selfId: string;
  /** Undefined until the broker has answered. */
  sessions: ReadonlyMap<string, SessionInfo> | undefined;
  /** The questions that this session has not answered. */
  questions: Incoming[];
  /** Why the list is missing, or may be out of date. */
  problem?: string;
}

interface Row {
  peer: Peer;
  questions: number;
  /** Questions first, then this session's directory. */
  rank: number;
}

/** The picker. */
export class SessionList {
  private readonly filter = new Input();
  private company: RosterView = { selfId: "", sessions: undefined, questions: [] };
  private rows: Row[] = [];
  private matches: Row[] = [];
  private index = 0;
  private top = 0;
  private pageSize = 1;
  private readonly searchable = new WeakMap<Peer, { name: string; all: string }>();

  constructor(
    private readonly screen: Screen,
    private readonly actions: { choose(peer: Peer): void; close(): void },
  ) {
    this.filter.focused = true;
  }

  /** The selection stays on its session, wherever that moves. */
  update(company: RosterView): void {
    const { selfId, sessions, questions } = company;
    const selected = this.matches[this.index]?.peer.id;
    const here = sessions?.get(selfId)?.cwd;
    const rows = new Map<string, Row>();
    for (const peer of sessions?.values() ?? [])
      if (peer.id !== selfId)
        rows.set(peer.id, { peer, questions: 0, rank: peer.federation ? 3 : peer.cwd === here ? 1 : 2 });
    for (const { from } of questions) {
      const row = rows.get(from.id);
      rows.set(from.id, { peer: row?.peer ?? from, questions: (row?.questions ?? 0) + 1, rank: 0 });
    }
    const { compare } = new Intl.Collator("en", { numeric: true });
    this.company = company;
    this.rows = [...rows.values()].sort(
      (a, b) => a.rank - b.rank || compare(this.textOf(a).name, this.textOf(b).name) || compare(a.peer.id, b.peer.id),
    );
    this.matches = this.matching();
    const moved = this.matches.findIndex(({ peer }) => peer.id === selected);
    this.select(moved < 0 ? this.index : moved);
  }

  handleInput(data: string): void {
    const keys = getKeybindings();
    const count = this.matches.length;
    if (keys.matches(data, "tui.select.cancel")) this.actions.close();
    else if (keys.matches(data, "tui.select.up")) this.select(this.index === 0 ? count - 1 : this.index - 1);
    else if (keys.matches(data, "tui.select.down")) this.select(this.index === count - 1 ? 0 : this.index + 1);
    else if (keys.matches(data, "tui.select.pageUp")) this.select(this.index - this.pageSize);
    else if (keys.matches(data, "tui.select.pageDown")) this.select(this.index + this.pageSize);
    else if (keys.matches(data, "tui.select.confirm")) {
      const row = this.matches[this.index];
      if (row) this.actions.choose(row.peer);
    } else {
      const before = this.filter.getValue();
      this.filter.handleInput(data);
      if (this.filter.getValue() === before) return;
      this.matches = this.matching();
      this.select(0);
    }
  }

  render(width: number): string[] {
    const { theme } = this.screen;
    const { sessions, selfId, problem } = this.company;
    const self = sessions?.get(selfId);
    const title = dotted([theme.bold("parley"), self && theme.fg("muted", `you are ${label(self.name ?? self.id)}`)]);
    return frame(theme, title, width, (inner) => {
      const say = (colour: ThemeColor, text: string): string[] =>
        plain(text, inner).map((line) => theme.fg(colour, line));
      const warning = problem ? say("warning", label(problem, 400)) : [];
      const close: [string, string] = [keyFor("tui.select.cancel"), "close"];
      if (this.rows.length === 0 && this.filter.getValue() === "") {
        const reason = problem ? warning : sessions ? say("text", ALONE) : say("muted", "Looking for sessions…");
        return ["", ...reason, "", hints(theme, [close])];
      }
      const list = this.visible(inner, warning.length).flatMap((row) => this.rowLines(row, inner));
      const keys = hints(theme, [["↑↓", "move"], [keyFor("tui.select.confirm"), "write"], close]);
      const position = this.matches.length > 0 ? `${this.index + 1}/${this.matches.length}` : "";
      const [typed = ""] = this.filter.render(inner);
      return [
        this.filter.getValue() === "" ? `${typed.trimEnd()}${theme.fg("dim", "type to filter")}` : typed,
        "",
        ...(list.length > 0 ? list : say("muted", "No session matches.")),
        "",
        ...warning,
        spread(keys, theme.fg("muted", position), inner),
      ];
    });
  }

  private select(index: number): void {
    this.index = Math.max(0, Math.min(index, this.matches.length - 1));
  }

  private visible(width: number, linesTaken: number): Row[] {
    const room = Math.floor((this.screen.rows() - OTHER_LINES - linesTaken) / (width < WIDE ? 3 : 2));
    this.pageSize = Math.max(1, Math.min(MAX_VISIBLE, room));
    const last = Math.max(0, this.matches.length - this.pageSize);
    this.top = Math.min(Math.max(this.top, this.index - this.pageSize + 1), this.index, last);
    return this.matches.slice(this.top, this.top + this.pageSize);
  }

  /** Rows that hold every word, best names first. Failing that, names that hold its letters in order. */
  private matching(): Row[] {
    const query = nameKey(this.filter.getValue());
    if (query === "") return this.rows;
    const words = query.split(" ");
    const found = this.rows.filter((row) => words.every((word) => this.textOf(row).all.includes(word)));
    if (found.length === 0) return fuzzyFilter(this.rows, query, (row) => this.textOf(row).name);
    const distance = (row: Row): number => {
      const { name } = this.textOf(row);
      return name === query ? 0 : name.startsWith(query) ? 1 : name.includes(query) ? 2 : 3;
    };
    return found.sort((a, b) => distance(a) - distance(b));
  }

  private textOf({ peer }: Row): { name: string; all: string } {
    let text = this.searchable.get(peer);
    if (!text) {
      const { id, name = id, shortId = id, description, model, status, federation } = peer;
      const all = [name, shortId, directoryOf(peer), description, model, status, federation && remoteLabel(federation)];
      text = { name: nameKey(name), all: nameKey(all.join(" ")) };
      this.searchable.set(peer, text);
    }
    return text;
  }

  private rowLines(row: Row, width: number): string[] {
    const { theme } = this.screen;
    const { peer } = row;
    const isSelected = row === this.matches[this.index];
    const inner = width - 4;
    const name = theme.bold(label(peer.name ?? peer.id));
    const who = `${isSelected ? theme.fg("accent", name) : name} ${theme.fg("dim", label(peer.shortId ?? peer.id))}`;
    const focus = label(peer.description ?? "");
    const sharesLine = focus !== "" && width >= WIDE;
    const room = sharesLine ? Math.max(inner >> 1, inner - visibleWidth(focus) - 2) : inner;
    const facts = theme.fg("muted", factsOf(peer, room));
    const below = sharesLine ? [`${facts}  ${focus}`] : focus ? [facts, focus] : [facts];
    const lines = [
      `${isSelected ? theme.fg("accent", "→") : " "} ${spread(who, theme.fg(...this.activity(row)), inner + 2)}`,
      ...below.map((line) => `    ${line}`),
    ];
    return isSelected ? lines.map((line) => theme.bg("selectedBg", fill(line, width))) : lines;
  }

  private activity({ peer, questions }: Row): [ThemeColor, string] {
    const { selfId, sessions } = this.company;
    const awaited = peer.waitingOn?.map(({ id }) => id) ?? [];
    const status = label(peer.status ?? "");
    const owed = questions > 0 && counted(questions, "question");
    if (awaited.includes(selfId)) return ["warning", dotted(["waiting on you", questions > 1 && owed])];
    if (owed) return ["warning", dotted([`${owed} for you`, status])];
    if (awaited.length > 0) {
      const names = awaited.slice(0, 3).map((id) => label(sessions?.get(id)?.name ?? id));
      return ["accent", `waiting on ${names.join(", ")}${awaited.length > 3 ? ` and ${awaited.length - 3} more` : ""}`];
    }
    if (sessions?.get(selfId)?.waitingOn?.some(({ id }) => id === peer.id))
      return ["accent", dotted(["you wait on it", status])];
    return [status.startsWith("idle") ? "muted" : "success", status];
  }
}

/** Where a session is and what it runs. The directory gives way first, from its start. */
export function factsOf(peer: Peer, width: number): string {
  const { federation, isSubagent, model = "", contextPct } = peer;
  const before = dotted([federation && remoteLabel(federation), isSubagent && "subagent"]);
  const after = dotted([label(model), contextPct !== undefined && `${Math.round(contextPct)}% context`]);
  const room = Math.max(12, width - visibleWidth(dotted([before, after])) - 3);
  const parts = directoryOf(peer).split(/(?=[/\\])/);
  let directory = parts.join("");
  for (let from = 1; visibleWidth(directory) > room && from < parts.length; from++)
    directory = `…${parts.slice(from).join("")}`;
  return clip(dotted([before, clip(directory, room), after]), width);
}

export function directoryOf({ cwd, federation }: Party): string {
  const home = homedir();
  const isAtHome = !federation && `${cwd}${sep}`.startsWith(`${home}${sep}`);
  return label((isAtHome ? `~${cwd.slice(home.length)}` : cwd).slice(-200));
}
