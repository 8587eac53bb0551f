import type { ThemeColor } from "@mariozechner/pi-coding-agent";
import { fuzzyFilter, getKeybindings, Input, matchesKey } from "@mariozechner/pi-tui";
import { LIMITS } from "../broker/protocol/limits.ts";
import { nameKey } from "../broker/protocol/names.ts";
import { filterLine, frame, type Hint, hints, KEYS, keyFor, type Screen } from "./frame.ts";
import { dotted, label, plain } from "./lines.ts";
import type { Peer } from "./peer.ts";
import {
  type Item,
  itemsOf,
  type RosterView,
  SECTIONS,
  type SearchText,
  searchText,
  sectionOf,
} from "./picker-items.ts";
import { rowLines } from "./picker-rows.ts";

const MAX_VISIBLE = 10;
/** The frame, the filter and the space around the list. */
const OTHER_LINES = 7;
const ALONE =
  "No other session is here.\nStart pi in another terminal, and it will appear in this list. Name it there with /alias.";

export interface PickerActions {
  choose(item: Item): void;
  writeTo(recipients: Peer[] | "everyone"): void;
  showLog(): void;
  close(): void;
}

/** The picker: what needs the person, the sessions, and the open questions among them. */
export class SessionList {
  private readonly filter = new Input();
  private view: RosterView = { selfId: "", sessions: undefined, questions: [] };
  private items: Item[] = [];
  private matches: Item[] = [];
  private index = 0;
  private top = 0;
  private pageSize = 1;
  /** The recipients chosen so far, by ID. One that leaves stays chosen, and its receipt says what happened. */
  private readonly marked = new Map<string, Peer>();
  private readonly searchTexts = new WeakMap<object, SearchText>();

  constructor(
    private readonly screen: Screen,
    private readonly actions: PickerActions,
  ) {
    this.filter.focused = true;
  }

  /** The selection stays on its item, wherever that moves. */
  update(view: RosterView): void {
    const selected = this.matches[this.index]?.key;
    this.view = view;
    this.items = itemsOf(view);
    this.matches = this.matching();
    const moved = this.matches.findIndex(({ key }) => key === selected);
    this.select(moved < 0 ? this.index : moved);
  }

  handleInput(data: string): void {
    const keys = getKeybindings();
    const count = this.matches.length;
    const item = this.matches[this.index];
    if (keys.matches(data, "tui.select.cancel")) this.actions.close();
    else if (keys.matches(data, "tui.select.up")) this.select(this.index === 0 ? count - 1 : this.index - 1);
    else if (keys.matches(data, "tui.select.down")) this.select(this.index === count - 1 ? 0 : this.index + 1);
    else if (keys.matches(data, "tui.select.pageUp")) this.select(this.index - this.pageSize);
    else if (keys.matches(data, "tui.select.pageDown")) this.select(this.index + this.pageSize);
    else if (keys.matches(data, "tui.input.tab")) this.toggleMark(item);
    else if (matchesKey(data, KEYS.everyone)) this.actions.writeTo("everyone");
    else if (matchesKey(data, KEYS.log)) this.actions.showLog();
    else if (keys.matches(data, "tui.select.confirm")) {
      if (this.writesToMarked) this.actions.writeTo([...this.marked.values()]);
      else if (item) this.actions.choose(item);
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
    const { sessions, selfId, problem } = this.view;
    const self = sessions?.get(selfId);
    const title = dotted([theme.bold("parley"), self && theme.fg("muted", `you are ${label(self.name ?? self.id)}`)]);
    return frame(theme, title, width, (inner) => {
      const say = (colour: ThemeColor, text: string): string[] =>
        plain(text, inner).map((line) => theme.fg(colour, line));
      const warning = problem ? say("warning", label(problem, 400)) : [];
      const always: Hint[] = [
        [KEYS.log, "log"],
        [keyFor("tui.select.cancel"), "close"],
      ];
      if (this.items.length === 0 && this.filter.getValue() === "") {
        const reason = problem ? warning : sessions ? say("text", ALONE) : say("muted", "Looking for sessions…");
        return ["", ...reason, "", ...hints(theme, always, inner)];
      }
      const position = this.matches.length > 0 ? `${this.index + 1}/${this.matches.length}` : "";
      const below = [...warning, ...hints(theme, [...this.itemHints(), ...always], inner, position)];
      const list = this.listLines(inner, below.length);
      return [
        filterLine(theme, this.filter, inner),
        "",
        ...(list.length > 0 ? list : say("muted", "No session matches.")),
        "",
        ...below,
      ];
    });
  }

  /** Enter on anything but a session still opens that item. */
  private get writesToMarked(): boolean {
    return this.marked.size > 0 && (this.matches[this.index]?.type ?? "session") === "session";
  }

  private itemHints(): Hint[] {
    const item = this.matches[this.index];
    const opens = item?.type === "mail" ? (item.mail.kind === "ask" ? "answer" : "read") : "write";
    return [
      ["↑↓", "move"],
      [keyFor("tui.select.confirm"), this.writesToMarked ? `write to ${this.marked.size}` : opens],
      ...(item?.type === "session" ? [[keyFor("tui.input.tab"), "mark"] satisfies Hint] : []),
      [KEYS.everyone, "everyone"],
    ];
  }

  private toggleMark(item: Item | undefined): void {
    if (item?.type !== "session") return;
    if (!this.marked.delete(item.peer.id) && this.marked.size < LIMITS.targets)
      this.marked.set(item.peer.id, item.peer);
    this.select(this.index + 1);
  }

  private select(index: number): void {
    this.index = Math.max(0, Math.min(index, this.matches.length - 1));
  }

  /** As many items as fit, scrolled no further than it takes to show the selected one. */
  private listLines(width: number, linesTaken: number): string[] {
    const { theme } = this.screen;
    const { matches, index } = this;
    const sizes = SECTIONS.map((_, section) => matches.filter((item) => sectionOf(item) === section).length);
    const shared = { theme, view: this.view, now: this.screen.now(), width };
    const drawn = new Map<Item, string[]>();
    const linesOf = (item: Item, previous: Item | undefined): string[] => {
      const section = sectionOf(item);
      const isMarked = item.type === "session" && this.marked.has(item.peer.id);
      const lines = drawn.get(item) ?? rowLines(item, { ...shared, isSelected: item === matches[index], isMarked });
      drawn.set(item, lines);
      if (sizes[1] === matches.length || (previous && sectionOf(previous) === section)) return lines;
      const heading = theme.fg(section === 0 ? "warning" : "muted", `${SECTIONS[section]} (${sizes[section]})`);
      return [...(previous ? [""] : []), theme.bold(heading), ...lines];
    };
    const page = (from: number, to: number): string[] =>
      matches.slice(from, to).flatMap((item, at, items) => linesOf(item, items[at - 1]));
    const room = this.screen.rows() - OTHER_LINES - linesTaken;
    const fits = (from: number, to: number): boolean => to - from <= MAX_VISIBLE && page(from, to).length <= room;

    this.top = Math.max(Math.min(this.top, index), index + 1 - MAX_VISIBLE);
    while (this.top < index && !fits(this.top, index + 1)) this.top++;
    let end = index + 1;
    while (end < matches.length && fits(this.top, end + 1)) end++;
    while (this.top > 0 && fits(this.top - 1, end)) this.top--;
    this.pageSize = end - this.top;
    return page(this.top, end);
  }

  /** Items that hold every word, best names first. If there are none, sessions whose names hold the letters in order. */
  private matching(): Item[] {
    const query = nameKey(this.filter.getValue());
    if (query === "") return this.items;
    const words = query.split(" ");
    const found = this.items.filter((item) => words.every((word) => this.textOf(item).all.includes(word)));
    if (found.length === 0) {
      const sessions = this.items.filter(({ type }) => type === "session");
      return fuzzyFilter(sessions, query, (item) => this.textOf(item).name);
    }
    const distance = (item: Item): number => {
      const { name } = this.textOf(item);
      return name === query ? 0 : name.startsWith(query) ? 1 : name.includes(query) ? 2 : 3;
    };
    return found.sort((a, b) => sectionOf(a) - sectionOf(b) || distance(a) - distance(b));
  }

  /** Items are made anew at each update, but a session's record lasts until the session changes. */
  private textOf(item: Item): SearchText {
    const source = item.type === "session" ? item.peer : item;
    const text = this.searchTexts.get(source) ?? searchText(item);
    this.searchTexts.set(source, text);
    return text;
  }
}
