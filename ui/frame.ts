import type { Theme } from "@mariozechner/pi-coding-agent";
import { getKeybindings, type Input, type Keybinding, visibleWidth } from "@mariozechner/pi-tui";
import { clip, fill, fitted, widthOf } from "./lines.ts";

/** Pi's editor needs this width to lay out a wide character. A narrower frame is drawn at this width, and cut. */
const MIN_WIDTH = 16;

/** Parley's own keys. Pi's editor binds none of them, and none needs Alt, which macOS terminals often keep. */
export const KEYS = { log: "ctrl+l", everyone: "ctrl+g", urgency: "shift+tab", withdraw: "ctrl+x" } as const;

/** What a screen needs of its surroundings. */
export interface Screen {
  theme: Theme;
  rows(): number;
  now(): number;
}

export type Hint = [key: string, action: string];

/** A titled box around what `draw` makes for the width inside it. */
export function frame(theme: Theme, title: string, width: number, draw: (inner: number) => string[]): string[] {
  return fitted(width, () => {
    const inner = Math.max(width, MIN_WIDTH) - 4;
    const edge = (text: string): string => theme.fg("border", text);
    const heading = clip(title, inner - 2);
    return [
      `${edge("╭─")} ${heading} ${edge(`${"─".repeat(inner - 1 - visibleWidth(heading))}╮`)}`,
      ...draw(inner).map((line) => `${edge("│")} ${fill(line, inner)} ${edge("│")}`),
      edge(`╰${"─".repeat(inner + 2)}╯`),
    ];
  });
}

/** The first key that the person has bound to an action. */
export function keyFor(action: Keybinding): string {
  return getKeybindings().getKeys(action)[0]?.replace("escape", "esc") ?? "";
}

/** The keys of a screen, on as many lines as they need, with `corner` at the right of the last. */
export function hints(theme: Theme, all: Hint[], width: number, corner = ""): string[] {
  const lines: string[] = [];
  const room = corner ? width - corner.length - 2 : width;
  for (const [key, action] of all) {
    const hint = `${theme.fg("dim", key)} ${theme.fg("muted", action)}`;
    const last = lines.at(-1);
    if (last !== undefined && widthOf(last) + 2 + widthOf(hint) <= room) lines[lines.length - 1] = `${last}  ${hint}`;
    else lines.push(hint);
  }
  return corner ? [...lines.slice(0, -1), spread(lines.at(-1) ?? "", theme.fg("muted", corner), width)] : lines;
}

export function filterLine(theme: Theme, filter: Input, width: number): string {
  const [typed = ""] = filter.render(width);
  return filter.getValue() === "" ? `${typed.trimEnd()}${theme.fg("dim", "type to filter")}` : typed;
}

/** Puts `right` at the end of the line. If both do not fit, `left` is cut first, down to half of the width. */
export function spread(left: string, right: string, width: number): string {
  const shown = clip(right, Math.max(width >> 1, width - visibleWidth(left) - 2));
  return `${fill(left, width - visibleWidth(shown) - 2)}  ${shown}`;
}
