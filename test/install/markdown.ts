/** The examples in README.md and docs/. */
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "../support/cache.ts";

export interface Example {
  /** The page and line, as `docs/cli.md:6`. */
  where: string;
  code: string;
}

const PAGES = ["README.md", ...readdirSync(join(CHECKOUT, "docs")).map((name) => `docs/${name}`)];

/** Every fenced block in this language, without the indentation of a list that holds it. */
export function examples(language: RegExp, pages = PAGES.filter((page) => page.endsWith(".md"))): Example[] {
  return pages.flatMap((page) => {
    const text = readFileSync(join(CHECKOUT, page), "utf8");
    return [...text.matchAll(/^( *)```(\w*)\n(.*?)^ *```$/gms)]
      .filter((match) => language.test(match[2]))
      .map(({ 1: indent, 3: body, index }) => ({
        where: `${page}:${text.slice(0, index).split("\n").length}`,
        code: body.replace(new RegExp(`^${indent}`, "gm"), ""),
      }));
  });
}

/** Splits a shell example into its commands. A loop, a here-document or a continued line is one command. */
export function commandsOf({ where, code }: Example): string[] {
  const commands: string[] = [];
  let open = "";
  for (const line of code.trimEnd().split("\n")) {
    open += `${line}\n`;
    if (line.endsWith("\\") || spawnSync("bash", ["-n"], { input: open }).stderr.length > 0) continue;
    if (!/^\s*(#|$)/.test(open)) commands.push(open.trim());
    open = "";
  }
  if (open) throw new Error(`${where} is not valid bash:\n${open}`);
  return commands;
}
