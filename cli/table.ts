/** Characters that take two cells of a terminal, near enough to keep columns straight. */
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}]/gu;

/** Lines of aligned columns. */
export function table(rows: string[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, width(cell));
  const padded = (cell: string, at: number): string => cell + " ".repeat((widths[at] as number) - width(cell));
  return rows.map((row) => row.map(padded).join("  ").trimEnd());
}

function width(text: string): number {
  return text.replace(WIDE, "..").replace(/\p{M}/gu, "").length;
}
