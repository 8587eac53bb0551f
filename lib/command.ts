/** Starting programs by name, and quoting words for a shell, on POSIX and on Windows. */
import { statSync } from "node:fs";
import { delimiter, extname, isAbsolute, join } from "node:path";

const IS_WINDOWS = process.platform === "win32";

/** What `spawn` and `execFile` need. Spread `options` into theirs. */
export interface Command {
  file: string;
  args: string[];
  options: { env: NodeJS.ProcessEnv; windowsVerbatimArguments?: boolean };
}

/** The file that a command name means. The working directory is never searched, nor a relative entry of PATH. */
export function findOnPath(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const extensions = IS_WINDOWS ? (variable(env, "PATHEXT") ?? ".COM;.EXE;.BAT;.CMD").toLowerCase().split(";") : [""];
  const names = extensions.includes(extname(name).toLowerCase()) ? [name] : extensions.map((end) => name + end);
  const paths = isAbsolute(name) ? names : pathEntries(env).flatMap((dir) => names.map((file) => join(dir, file)));
  return paths.find(isFile);
}

/** `env`, changed so that neither a shell nor what it starts looks for programs in the working directory. */
export function withoutWorkingDirectorySearch(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // An empty PATH would mean the working directory.
  const safe = { ...env, [variableName(env, "PATH")]: pathEntries(env).join(delimiter) || undefined };
  return IS_WINDOWS ? { ...safe, NoDefaultCurrentDirectoryInExePath: "1" } : safe;
}

/** The system's shell, by its full path. */
export function systemShell(): string {
  return IS_WINDOWS ? join(process.env.SystemRoot ?? "C:\\Windows", "System32", "cmd.exe") : "/bin/sh";
}

/**
 * How to start a program with exactly these arguments. On Windows, commands such as `npm` are batch files, which only
 * cmd.exe can run. It gets each word through a variable, so that it expands nothing inside one.
 */
export function commandFor(name: string, args: string[], env: NodeJS.ProcessEnv): Command {
  const file = (IS_WINDOWS && findOnPath(name, env)) || name;
  if (!IS_WINDOWS || !/\.(cmd|bat)$/i.test(file)) return { file, args, options: { env } };
  const words = [file, ...args].map((word, index) => [
    `PI_PARLEY_WORD_${index}`,
    `"${word.replace(/(\\*)("|$)/g, "$1$1$2$2")}"`,
  ]);
  return {
    file: systemShell(),
    args: ["/d", "/s", "/c", `"${words.map(([key]) => `%${key}%`).join(" ")}"`],
    options: { env: { ...env, ...Object.fromEntries(words) }, windowsVerbatimArguments: true },
  };
}

/**
 * One word of a command that is shown for somebody to run. On Windows it has to suit cmd.exe, PowerShell and Git Bash,
 * and text that they share no quoting for gives `placeholder`.
 */
export function shellWord(text: string, placeholder: string, platform = process.platform): string {
  if (/^[\w.:-]+$/.test(text)) return text;
  if (platform !== "win32") return `'${text.replaceAll("'", "'\\''")}'`;
  return /["“”„%!$`\p{Cc}]|\\\\|\\$/u.test(text) ? placeholder : `"${text}"`;
}

function pathEntries(env: NodeJS.ProcessEnv): string[] {
  const entries = (variable(env, "PATH") ?? "").split(delimiter);
  return entries.map((entry) => (IS_WINDOWS ? entry.replaceAll('"', "") : entry)).filter(isAbsolute);
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function variable(env: NodeJS.ProcessEnv, name: string): string | undefined {
  return env[variableName(env, name)];
}

/** Windows ignores the case of a variable's name, and a copy of `process.env` does not. */
function variableName(env: NodeJS.ProcessEnv, name: string): string {
  return (IS_WINDOWS && !(name in env) && Object.keys(env).find((key) => key.toUpperCase() === name)) || name;
}
