import { readFileSync } from "node:fs";
import { agentDirFor, type RuntimePaths, runtimePaths } from "./broker/process/paths.ts";
import { LIMITS } from "./broker/protocol/limits.ts";
import { REMOTE_SESSION_PREFIX } from "./broker/protocol/names.ts";
import { isObject } from "./lib/json.ts";
import { errorText, oneLine } from "./lib/text.ts";

export type InboundTrigger = "always" | "replies" | "never";

/** The keys of `config.json`. */
export interface Settings {
  enabled: boolean;
  brokerCommand: string;
  brokerArgs: string[];
  confirmSend: boolean;
  inboundTrigger: InboundTrigger;
  replyHint: boolean;
  /** How many rounds of mail with no other work may wake a session, in a pair or a longer loop. 0 means no limit. */
  courtesyLimit: number;
  /** Whether a new question for the person rings the terminal's own notification. */
  notify: boolean;
  status?: string;
  stableId?: string;
  projectLauncher?: string;
}

/** The file and the environment together. */
export interface Config extends Settings {
  paths: RuntimePaths;
  scope?: string;
  askTimeoutMs: number;
  liveness: { intervalMs: number; timeoutMs: number };
  /** The command that a project launcher is asked to run. */
  piCommand: string;
  /** Mistakes that change what parley does, each as a sentence for the person. */
  problems: string[];
  /** Keys that were ignored, each as a sentence for the person. */
  warnings: string[];
}

interface ParsedSettings {
  settings: Settings;
  problems: string[];
  /** Present if the file has keys that are not settings and can safely be ignored. */
  unknownKeys?: string[];
}

const DEFAULTS: Settings = {
  enabled: true,
  brokerCommand: "npx",
  brokerArgs: ["--no-install", "tsx"],
  confirmSend: false,
  inboundTrigger: "always",
  replyHint: true,
  courtesyLimit: 8,
  notify: true,
};

/** A broken file may have been meant to restrict parley, so it gets the strictest settings. */
const SAFE: Partial<Settings> = { inboundTrigger: "never", confirmSend: true };
const IGNORED_KEYS = new Set(["toolvisibility", "$schema"]);
/** The keys that restrict parley, each with the other words that a person might use for it. */
const SAFETY_KEYS: [key: keyof Settings, synonyms: RegExp][] = [
  ["enabled", /^(is|parley)?(en|dis)abled?(parley)?$/],
  ["inboundTrigger", /inbound|trigger/],
  ["confirmSend", /confirm/],
];
/** JSON has no comments, so people write a note, or switch a key off, with one of these marks. */
const COMMENT_KEY = /^\s*(\/\/|#|_|\$comment)/;
const MAX_TYPOS = 2;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Returns the value, or undefined if it counts as unset. Throws an error that says what it should have been. */
type Reader<T> = (value: unknown) => T | undefined;

const flag: Reader<boolean> = (value) =>
  typeof value === "boolean" ? value : expected("true or false, without quotes");

function text(maxLength: number): Reader<string> {
  return (value) =>
    typeof value === "string" && value.trim().length <= maxLength
      ? value.trim() || undefined
      : expected(`text of at most ${maxLength} characters`);
}

const READERS: { [K in keyof Settings]-?: Reader<Settings[K]> } = {
  enabled: flag,
  confirmSend: flag,
  replyHint: flag,
  notify: flag,
  brokerCommand: text(LIMITS.pathLength),
  brokerArgs: (value) =>
    Array.isArray(value) && value.every((item) => typeof item === "string") ? value : expected("a list of texts"),
  inboundTrigger: (value) =>
    (["always", "replies", "never"] as const).find(
      (choice) => typeof value === "string" && choice === value.trim().toLowerCase(),
    ) ?? expected('"always", "replies" or "never"'),
  courtesyLimit: (value) =>
    Number.isInteger(value) && (value as number) >= 0 ? (value as number) : expected("a whole number, 0 or more"),
  status: text(LIMITS.nameLength),
  projectLauncher: text(1024),
  stableId: (value) => {
    const id = text(LIMITS.idLength)(value);
    const usable = id === undefined || (id === oneLine(id) && !id.startsWith(REMOTE_SESSION_PREFIX));
    return usable ? id : expected(`one line of plain text that does not start with "${REMOTE_SESSION_PREFIX}"`);
  },
};

const KEYS = new Map(Object.keys(READERS).map((key) => [key.toLowerCase(), key as keyof Settings]));

function expected(what: string): never {
  throw new Error(`must be ${what}`);
}

/** The safety key that an unknown key was probably meant to be, or that was wrongly nested under it. */
function safetyKeyMeant(written: string, value?: unknown): string | undefined {
  if (COMMENT_KEY.test(written)) return undefined;
  const letters = written.toLowerCase().replace(/[^a-z]/g, "");
  const meant = SAFETY_KEYS.find(
    ([key, synonyms]) => synonyms.test(letters) || isWithinEdits(letters, key.toLowerCase(), MAX_TYPOS),
  );
  const nested = isObject(value) ? Object.keys(value).map((key) => safetyKeyMeant(key)) : [];
  return meant?.[0] ?? nested.find(Boolean);
}

/** Whether `edits` insertions, deletions or substitutions can turn `a` into `b`. */
function isWithinEdits(a: string, b: string, edits: number): boolean {
  if (a === "" || b === "") return a.length + b.length <= edits;
  const [restA, restB] = [a.slice(1), b.slice(1)];
  if (a[0] === b[0]) return isWithinEdits(restA, restB, edits);
  if (edits === 0) return false;
  return (
    isWithinEdits(restA, b, edits - 1) || isWithinEdits(a, restB, edits - 1) || isWithinEdits(restA, restB, edits - 1)
  );
}

/** Never throws. With any problem, the valid settings still apply, except for the two in SAFE. */
export function parseSettings(bytes: Uint8Array): ParsedSettings {
  const found: Record<string, unknown> = {};
  const problems: string[] = [];
  const unknownKeys: string[] = [];
  try {
    const file: unknown = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
    if (!isObject(file)) throw new Error("it must hold one object, in braces");
    const seen = new Set<string>();
    for (const [written, value] of Object.entries(file)) {
      const folded = written.trim().toLowerCase();
      const key = KEYS.get(folded);
      try {
        if (IGNORED_KEYS.has(folded)) continue;
        if (!key) {
          const meant = safetyKeyMeant(written, value);
          if (meant) throw new Error(`is not a setting (did you mean "${meant}", at the top level?)`);
          unknownKeys.push(oneLine(written, 60));
          continue;
        }
        if (seen.has(key)) throw new Error("is given twice");
        seen.add(key);
        const read = READERS[key](value);
        if (read !== undefined) found[key] = read;
      } catch (error) {
        problems.push(`"${oneLine(written, 60)}" ${errorText(error)}`);
      }
    }
  } catch (error) {
    problems.push(`it is not valid JSON in UTF-8: ${oneLine(errorText(error), 200)}`);
  }
  const settings = { ...DEFAULTS, ...found, ...(problems.length > 0 ? SAFE : {}) };
  return unknownKeys.length > 0 ? { settings, problems, unknownKeys } : { settings, problems };
}

export function loadConfig(env: NodeJS.ProcessEnv = process.env): Config {
  const paths = runtimePaths(agentDirFor(env));
  const { settings, problems: fileProblems, unknownKeys } = readSettings(paths.config);
  const problems =
    fileProblems.length > 0
      ? [
          `${paths.config}: ${fileProblems.join("; ")}. Until that is fixed and reloaded, messages start no turns and sends need confirming.`,
        ]
      : [];

  function variable<T>(name: string, read: Reader<T>): T | undefined {
    try {
      return env[name]?.trim() ? read(env[name]) : undefined;
    } catch (error) {
      problems.push(`${name} ${errorText(error)}.`);
      return undefined;
    }
  }
  const milliseconds: Reader<number> = (value) => {
    const ms = Number(value);
    return Number.isInteger(ms) && ms > 0 && ms <= MAX_TIMER_MS
      ? ms
      : expected(`a whole number of milliseconds from 1 to ${MAX_TIMER_MS}`);
  };

  const scope = variable("PI_PARLEY_SCOPE_ID", text(LIMITS.labelLength));
  const intervalMs = variable("PI_PARLEY_LIVENESS_INTERVAL_MS", milliseconds) ?? 30_000;
  return {
    ...settings,
    // An invalid scope turns parley off. Falling back to no scope would expose the session.
    enabled: settings.enabled && (scope !== undefined || !env.PI_PARLEY_SCOPE_ID?.trim()),
    paths,
    scope,
    stableId: variable("PI_PARLEY_STABLE_ID", READERS.stableId) ?? settings.stableId,
    projectLauncher: variable("PI_PARLEY_PROJECT_LAUNCHER", READERS.projectLauncher) ?? settings.projectLauncher,
    askTimeoutMs: variable("PI_PARLEY_ASK_TIMEOUT_MS", milliseconds) ?? 600_000,
    liveness: {
      intervalMs,
      timeoutMs: Math.min(intervalMs, variable("PI_PARLEY_LIVENESS_TIMEOUT_MS", milliseconds) ?? 5000),
    },
    piCommand: env.PI_PARLEY_PI_BIN?.trim() || env.PI_BIN?.trim() || "pi",
    problems,
    warnings: unknownKeys ? [unknownKeysWarning(paths.config, unknownKeys)] : [],
  };
}

function unknownKeysWarning(path: string, keys: string[]): string {
  const ignored = oneLine(keys.map((key) => `"${key}"`).join(", "), 200);
  return `${path}: ignored ${ignored}. The settings are ${[...KEYS.values()].join(", ")}.`;
}

function readSettings(path: string): ParsedSettings {
  try {
    return parseSettings(readFileSync(path));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return { settings: DEFAULTS, problems: [] };
    return { settings: { ...DEFAULTS, ...SAFE }, problems: [`it cannot be read: ${errorText(error)}`] };
  }
}
