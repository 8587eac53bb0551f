import type { Theme } from "@mariozechner/pi-coding-agent";
import { getKeybindings, type Keybinding, visibleWidth } from "@mariozechner/pi-tui";
import { clip, fill, fitted } from "./lines.ts";

/** Pi's editor cannot lay a wide character out in less. A narrower frame is drawn at this width, and cut. */
const MIN_WIDTH = 16;

/** What the picker and the composer need of the terminal. */
export interface Screen {
  theme: Theme;
  rows(): number;
}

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

export function hints(theme: Theme, pairs: [key: string, does: string][]): string {
  return pairs.map(([key, does]) => `${theme.fg("dim", key)} ${theme.fg("muted", does)}`).join("  ");
}

/** `left` gives way to `right`, down to half of the width. */
export function spread(left: string, right: string, width: number): string {
  const shown = clip(right, Math.max(width >> 1, width - visibleWidth(left) - 2));
  return `${fill(left, width - visibleWidth(shown) - 2)}  ${shown}`;
}
