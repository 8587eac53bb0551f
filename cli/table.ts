/** Characters that take two cells of a terminal, near enough to keep columns straight. */
const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}]/gu;
const GAP = "  ";
/** A last column with less room than this is not wrapped. */
const MIN_WRAPPED_WIDTH = 20;

/** Lines of aligned columns. With `columns`, the last one is wrapped to fit a terminal of that width. */
export function table(rows: string[][], columns?: number): string[] {
  const widths: number[] = [];
  for (const row of rows) for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, width(cell));
  const padded = (cell: string, at: number): string => cell + " ".repeat((widths[at] as number) - width(cell));
  return rows.flatMap((row) => {
    const start = row.slice(0, -1).map(padded).concat("").join(GAP);
    const room = (columns ?? 0) - width(start);
    const [first, ...rest] = wrap(row.at(-1) ?? "", room < MIN_WRAPPED_WIDTH ? undefined : room);
    return [(start + first).trimEnd(), ...rest.map((line) => " ".repeat(width(start)) + line)];
  });
}

/** Breaks one line, between words where it can. Each later part starts with `indent`. */
export function wrap(line: string, columns: number | undefined, indent = ""): string[] {
  if (!columns || width(line) <= columns) return [line];
  const lines: string[] = [];
  let current = "";
  const room = columns - width(indent);
  const pieces = (line.match(/\S+|\s+/g) ?? []).flatMap((word) => (width(word) > room ? [...word] : word));
  for (const piece of pieces) {
    if (width(current + piece) <= columns) current += piece;
    else {
      lines.push(current.trimEnd());
      current = indent + piece.trimStart();
    }
  }
  return [...lines, current];
}

export function width(text: string): number {
  return text.replace(WIDE, "..").replace(/\p{M}/gu, "").length;
}
